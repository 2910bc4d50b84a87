#include "math/arith/lane_numbers.h"

#include <array>

namespace pqrsa {
namespace {

constexpr u64 kMostNumberLimbs = u64{kPowerDigitBits} * kPowerDigits / kLimbBits;
constexpr i64 kDigitBase = i64{1} << kPowerDigitBits;

u64 stride() { return active_kernel().code->lanes; }

constexpr u64 kMostLimbs = kPowerMostBits / kLimbBits + 3;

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

bool WordPowers::take(u64 modulus_bits) {
  const WordFunctions* code = active_kernel().words;
  return code != nullptr &&
         modulus_bits <= std::min(kPowerMostBits, code->word_bits * code->most_words - kWordSpareBits);
}

WordPowers::WordPowers(u64 most_modulus_bits, u64 most_exponent_bits)
    : code_(*active_kernel().words),
      words_(round_up(ceil_div(most_modulus_bits + kWordSpareBits, code_.word_bits), code_.block_words)),
      exponent_bits_(most_exponent_bits),
      exponent_words_(ceil_div(most_exponent_bits, kExponentWordBits)),
      numbers_((kInverse * words_ + 1 + exponent_words_) * code_.lanes) {
  assign(numbers_, {});
}

void WordPowers::scatter(u64* words, ConstLimbs x, u64 count, u64 word_bits, u64 bit) const {
  const auto limb = [x](u64 i) { return i < x.size() ? x[i] : 0; };
  for (u64 j = 0; j < count; ++j, bit += word_bits) {
    const u128 window = u128{limb(bit / 64 + 1)} << 64 | limb(bit / 64);
    words[j * code_.lanes] = static_cast<u64>(window >> bit % 64) & ((u64{1} << word_bits) - 1);
  }
}

// x R mod N.
void WordPowers::set_times_radix(u64* words, ConstLimbs x, ConstLimbs modulus) {
  const u64 bits = words_ * code_.word_bits, zeros = bits / kLimbBits, limbs = zeros + x.size() + 1;
  scratch_.assign(limbs + mpn_sec_div_r_itch(mp_size(limbs), mp_size(modulus.size())), 0);
  scratch_[limbs - 1] = mpn_mul_1(&scratch_[zeros], x.data(), mp_size(x.size()), u64{1} << bits % kLimbBits);
  mpn_sec_div_r(scratch_.data(), mp_size(limbs), modulus.data(), mp_size(modulus.size()), &scratch_[limbs]);
  scatter(words, {scratch_.data(), modulus.size()}, words_, code_.word_bits);
}

void WordPowers::set(u64 lane, ConstLimbs modulus, ConstLimbs exponent) {
  scatter(part(kModulus) + lane, modulus, words_, code_.word_bits);
  set_times_radix(part(kValue) + lane, std::array<u64, 1>{1}, modulus);
  scatter(exponents() + lane, exponent, exponent_words_, kExponentWordBits);
  u64 inverse = modulus[0];  // Right to 3 bits, and each step doubles them.
  for (int step = 0; step < 5; ++step) inverse *= 2 - inverse * modulus[0];
  inverse = part(kInverse)[lane] = (0 - inverse) & ((u64{1} << code_.word_bits) - 1);

  const Limbs scaled(scratch_.data(), modulus.size() + 1);
  assign(scaled, std::array<u64, 1>{1});
  scaled.back() = mpn_addmul_1(scaled.data(), modulus.data(), mp_size(modulus.size()), inverse);
  scatter(part(kScaled) + lane, scaled, words_, code_.word_bits, code_.word_bits);
}

void WordPowers::set(u64 lane, ConstLimbs modulus, ConstLimbs exponent, ConstLimbs base) {
  set(lane, modulus, exponent);
  set_times_radix(part(kBase) + lane, base, modulus);
}

WordPowerArgs WordPowers::job() {
  return {words_, part(kValue), part(kModulus), part(kInverse), part(kScaled), exponents(), exponent_bits_};
}

void WordPowers::raise(u64 base) { code_.power(job(), base); }

void WordPowers::raise_own_bases() {
  Natural table(kPowerTableEntries * words_ * code_.lanes);
  code_.windowed_power(job(), part(kBase), table.data());
}

void WordPowers::result(Limbs out, u64 lane, ConstLimbs modulus) const {
  std::array<u64, kMostLimbs> limbs{};
  for (u64 j = 0, bit = 0; j < words_; ++j, bit += code_.word_bits) {
    const u128 window = u128{numbers_[j * code_.lanes + lane] & ((u64{1} << code_.word_bits) - 1)}
                        << bit % 64;
    limbs[bit / 64] |= static_cast<u64>(window);
    limbs[bit / 64 + 1] |= static_cast<u64>(window >> 64);
  }
  const mp_size_t size = mp_size(modulus.size());
  const u64 was_reduced =
      mpn_cnd_sub_n(1, out.data(), limbs.data(), modulus.data(), size) - limbs[modulus.size()];
  mpn_cnd_add_n(was_reduced, out.data(), out.data(), modulus.data(), size);
}

}  // namespace pqrsa
