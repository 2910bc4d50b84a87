#include "arith/lane_numbers.h"

namespace pqrsa {
namespace {

constexpr u64 kNumberBits = u64{kPowerDigitBits} * kPowerDigits;
constexpr u64 kNumberLimbs = kNumberBits / kLimbBits;
constexpr i64 kDigitBase = i64{1} << kPowerDigitBits;
static_assert(kNumberBits % kLimbBits == 0);

u64 stride() { return active_kernel().code->lanes; }

}  // namespace

const mpz_class& montgomery_radix() {
  static const mpz_class radix = (mpz_class(1) << kNumberBits) + 2;
  return radix;
}

void LaneNumbers::set(u64 lane, ConstLimbs x) {
  std::array<u64, kNumberLimbs + 1> limbs{};
  assign(limbs, x);
  const u64 step = stride();
  i64 carry = 0;
  for (u64 j = 0; j < kPowerDigits; ++j) {
    const u64 bit = j * kPowerDigitBits;
    const u128 window = u128{limbs[bit / 64 + 1]} << 64 | limbs[bit / 64];
    const i64 digit = static_cast<i64>(window >> (bit % 64) & (kDigitBase - 1)) + carry;
    carry = (digit + kDigitBase / 2) >> kPowerDigitBits;
    digits[j * step + lane] = static_cast<double>(digit - carry * kDigitBase);
  }
  // Only a number near R has anything left, and 2^4224 is -2 modulo R.
  digits[lane] -= static_cast<double>(2 * (carry + static_cast<i64>(limbs.back())));
}

void LanePowers::set(u64 lane, ConstLimbs modulus, ConstLimbs inverse, ConstLimbs one, ConstLimbs exponent) {
  value_.set(lane, one);
  modulus_.set(lane, modulus);
  inverse_.set(lane, inverse);
  assign(exponents_[lane], exponent);
}

PowerJob LanePowers::job(u64 exponent_bits, u64 base) {
  for (u64 lane = 0; lane < kMostLanes; ++lane) exponent_of_[lane] = exponents_[lane].data();
  return {&power_twiddles(),
          value_.digits.data(),
          modulus_.digits.data(),
          inverse_.digits.data(),
          exponent_of_.data(),
          exponent_bits,
          real(base)};
}

// The lane's value is below 2N in size, so adding 2N to its two's complement leaves it non-negative.
Natural LanePowers::result(u64 lane, ConstLimbs modulus) const {
  Natural limbs(kNumberLimbs + 1), twice(limbs.size());
  assign(limbs, {});
  const u64 step = stride();
  i64 carry = 0;
  for (u64 j = 0; j < kPowerDigits; ++j) {
    carry += static_cast<i64>(value_.digits[j * step + lane]);
    const u64 bit = j * kPowerDigitBits;
    const u128 window = static_cast<u128>(carry & (kDigitBase - 1)) << (bit % 64);
    limbs[bit / 64] |= static_cast<u64>(window);
    limbs[bit / 64 + 1] |= static_cast<u64>(window >> 64);
    carry >>= kPowerDigitBits;
  }
  limbs[kNumberLimbs] = carry;
  assign(twice, modulus);
  mpn_addmul_1(limbs.data(), twice.data(), mp_size(twice.size()), 2);
  return limbs;
}

}  // namespace pqrsa
