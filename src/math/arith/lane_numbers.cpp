#include "math/arith/lane_numbers.h"

namespace pqrsa {
namespace {

constexpr u64 kMostNumberLimbs = u64{kPowerDigitBits} * kPowerDigits / kLimbBits;
constexpr i64 kDigitBase = i64{1} << kPowerDigitBits;

u64 stride() { return active_kernel().code->lanes; }

}  // namespace

const LaneShape& LaneShape::of(u64 modulus_bits) {
  const auto with = [](int count) { return LaneShape{count, (mpz_class(1) << kPowerDigitBits * count) + 2}; };
  static const std::array shapes{with(kPowerDigits / 8), with(kPowerDigits / 4), with(kPowerDigits / 2),
                                 with(kPowerDigits)};
  return shapes[ceil_log2(ceil_div(modulus_bits, kPowerLeastBits))];
}

void LaneNumbers::set(const LaneShape& shape, u64 lane, ConstLimbs x) {
  const u64 count = shape.digits, top_bit = count * kPowerDigitBits;
  std::array<u64, kMostNumberLimbs + 1> limbs{};
  assign(limbs, x);
  const u64 step = stride();
  i64 carry = 0;
  for (u64 j = 0; j < count; ++j) {
    const u64 bit = j * kPowerDigitBits;
    const u128 window = u128{limbs[bit / 64 + 1]} << 64 | limbs[bit / 64];
    const i64 digit = static_cast<i64>(window >> (bit % 64) & (kDigitBase - 1)) + carry;
    carry = (digit + kDigitBase / 2) >> kPowerDigitBits;
    digits[j * step + lane] = static_cast<double>(digit - carry * kDigitBase);
  }
  // Only a number near R has anything left, and 2^top_bit is -2 modulo R.
  digits[lane] -= static_cast<double>(2 * (carry + static_cast<i64>(limbs[top_bit / 64] >> (top_bit % 64))));
}

void LanePowers::set(u64 lane, ConstLimbs modulus, ConstLimbs inverse, ConstLimbs one, ConstLimbs exponent) {
  value_.set(shape_, lane, one);
  modulus_.set(shape_, lane, modulus);
  inverse_.set(shape_, lane, inverse);
  assign(exponents_[lane], exponent);
}

PowerArgs LanePowers::job(u64 exponent_bits, u64 base, PowerForm form) {
  for (u64 lane = 0; lane < kMostLanes; ++lane) exponent_of_[lane] = exponents_[lane].data();
  return {shape_.digits,
          &power_twiddles(shape_.digits),
          value_.digits.data(),
          modulus_.digits.data(),
          inverse_.digits.data(),
          exponent_of_.data(),
          exponent_bits,
          real(base),
          form};
}

// The lane's value is below 2N in size, so adding 2N to its two's complement leaves it non-negative.
Natural LanePowers::result(u64 lane, ConstLimbs modulus) const {
  const u64 count = shape_.digits, top_bit = count * kPowerDigitBits;
  Natural limbs(top_bit / kLimbBits + 1), twice(limbs.size());
  assign(limbs, {});
  const u64 step = stride();
  i64 carry = 0;
  for (u64 j = 0; j < count; ++j) {
    carry += static_cast<i64>(value_.digits[j * step + lane]);
    const u64 bit = j * kPowerDigitBits;
    const u128 window = static_cast<u128>(carry & (kDigitBase - 1)) << (bit % 64);
    limbs[bit / 64] |= static_cast<u64>(window);
    if (bit / 64 + 1 < limbs.size()) limbs[bit / 64 + 1] |= static_cast<u64>(window >> 64);
    carry >>= kPowerDigitBits;
  }
  limbs[top_bit / 64] |= static_cast<u64>(carry) << (top_bit % 64);
  assign(twice, modulus);
  mpn_addmul_1(limbs.data(), twice.data(), mp_size(twice.size()), 2);
  return limbs;
}

}  // namespace pqrsa
