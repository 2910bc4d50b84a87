#include "arith/power.h"

#include <algorithm>
#include <array>

#include "kernels/kernel.h"

namespace pqrsa {
namespace {

// A step on the lanes costs the same for any modulus, so GMP wins on short ones.
constexpr u64 kPowerLeastBits = 1536;

constexpr u64 kNumberBits = u64{kPowerDigitBits} * kPowerDigits;
constexpr u64 kNumberLimbs = kNumberBits / kLimbBits + 2;
constexpr i64 kDigitBase = i64{1} << kPowerDigitBits;

const mpz_class& montgomery_radix() {
  static const mpz_class radix = (mpz_class(1) << kNumberBits) + 2;
  return radix;
}

// Writes x, of size at most R/2, as balanced digits `stride` apart. The top digit takes the last carry.
void write_digits(double* out, u64 stride, const mpz_class& x) {
  std::array<u64, kNumberLimbs> limbs{};
  assign(limbs, limbs_of(x));
  const i64 sign = sgn(x);
  i64 carry = 0;
  for (u64 j = 0; j < kPowerDigits; ++j) {
    const u64 bit = j * kPowerDigitBits;
    const u128 window = u128{limbs[bit / 64 + 1]} << 64 | limbs[bit / 64];
    const i64 digit = static_cast<i64>(window >> (bit % 64) & (kDigitBase - 1)) + carry;
    carry = j + 1 < kPowerDigits && digit >= kDigitBase / 2 ? 1 : 0;
    out[j * stride] = static_cast<double>(sign * (digit - carry * kDigitBase));
  }
}

mpz_class read_digits(const double* digits, u64 stride) {
  std::array<u64, kNumberLimbs> limbs{};
  i64 carry = 0;
  for (u64 j = 0; j < kPowerDigits; ++j) {
    carry += static_cast<i64>(digits[j * stride]);
    const u64 bit = j * kPowerDigitBits;
    const u128 window = static_cast<u128>(carry & (kDigitBase - 1)) << (bit % 64);
    limbs[bit / 64] |= static_cast<u64>(window);
    limbs[bit / 64 + 1] |= static_cast<u64>(window >> 64);
    carry >>= kPowerDigitBits;
  }
  return to_mpz(limbs) + (mpz_class(carry) << kNumberBits);
}

// Gathers powers until the lanes are full, then runs them together.
class LaneGroup {
 public:
  explicit LaneGroup(u64 base) : code_(*active_kernel().code), base_(base) {}

  // False if the lanes cannot take this power. Otherwise `out` is set by the time flush returns.
  bool add(mpz_class& out, const Power& power) {
    const mpz_class& radix = montgomery_radix();
    mpz_class inverse;
    if (power_lanes(bit_length(limbs_of(power.modulus))) == 1 ||
        bit_length(limbs_of(power.exponent)) > kPowerMostBits ||
        mpz_invert(inverse.get_mpz_t(), power.modulus.get_mpz_t(), radix.get_mpz_t()) == 0) {
      return false;
    }
    if (2 * inverse > radix) inverse -= radix;
    lanes_.push_back({&out, &power, -inverse});
    if (lanes_.size() == code_.lanes) flush();
    return true;
  }

  void flush() {
    if (lanes_.empty()) return;
    const mpz_class& radix = montgomery_radix();
    std::array<double, kPowerDigits * kMostLanes> value{}, modulus{}, inverse{};  // Empty lanes stay zero.
    std::array<std::array<u64, kPowerMostBits / kLimbBits>, kMostLanes> exponents{};
    std::array<const u64*, kMostLanes> exponent_of{};
    for (u64 k = 0; k < kMostLanes; ++k) exponent_of[k] = exponents[k].data();
    u64 exponent_bits = 0;
    for (u64 k = 0; k < lanes_.size(); ++k) {
      const Power& power = *lanes_[k].power;
      write_digits(&value[k], code_.lanes, radix % power.modulus);
      write_digits(&modulus[k], code_.lanes, power.modulus);
      write_digits(&inverse[k], code_.lanes, lanes_[k].inverse);
      assign(exponents[k], limbs_of(power.exponent));
      exponent_bits = std::max(exponent_bits, bit_length(exponents[k]));
    }
    code_.power({&power_twiddles(), value.data(), modulus.data(), inverse.data(), exponent_of.data(),
                 exponent_bits, real(base_)});
    for (u64 k = 0; k < lanes_.size(); ++k) {
      const mpz_class& n = lanes_[k].power->modulus;
      const mpz_class radix_inverse = (1 + n * lanes_[k].inverse) / radix;  // Exact, and 1/R mod N.
      const mpz_class product = read_digits(&value[k], code_.lanes) * radix_inverse;
      mpz_mod(lanes_[k].out->get_mpz_t(), product.get_mpz_t(), n.get_mpz_t());
    }
    lanes_.clear();
  }

 private:
  struct Lane {
    mpz_class* out;
    const Power* power;
    mpz_class inverse;  // -1/N mod R.
  };

  const LaneCode& code_;
  u64 base_;
  std::vector<Lane> lanes_;
};

}  // namespace

u64 power_lanes(u64 modulus_bits) {
  const LaneCode& code = *active_kernel().code;
  const bool covered = modulus_bits >= kPowerLeastBits && modulus_bits <= kPowerMostBits;
  return code.power != nullptr && covered ? code.lanes : 1;
}

std::vector<mpz_class> powers_vartime(u64 base, std::span<const Power> powers) {
  std::vector<mpz_class> results(powers.size());
  LaneGroup group(base);
  for (u64 i = 0; i < powers.size(); ++i) {
    if (group.add(results[i], powers[i])) continue;
    mpz_powm(results[i].get_mpz_t(), mpz_class(base).get_mpz_t(), powers[i].exponent.get_mpz_t(),
             powers[i].modulus.get_mpz_t());
  }
  group.flush();
  return results;
}

}  // namespace pqrsa
