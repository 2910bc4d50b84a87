#include "arith/word_powers.h"

#include "arith/silent.h"

namespace pqrsa {
namespace {

void scatter(Limbs words, u64 lane, ConstLimbs x, u64 count, u64 word_bits = kWordBits) {
  const auto limb = [x](u64 i) { return i < x.size() ? x[i] : 0; };
  for (u64 j = 0, bit = 0; j < count; ++j, bit += word_bits)
    words[j * kWordLanes + lane] =
        static_cast<u64>((u128{limb(bit / 64 + 1)} << 64 | limb(bit / 64)) >> bit % 64);
}

// x R mod N.
Digits montgomery_form(ConstLimbs x, ConstLimbs modulus, u64 words) {
  const u64 limbs = words * kWordBits / kLimbBits;
  Digits shifted(limbs + x.size() + 1);
  shifted.back() =
      mpn_mul_1(&shifted[limbs], x.data(), mp_size(x.size()), u64{1} << words * kWordBits % kLimbBits);
  return SilentModulus(modulus).reduce(shifted);
}

}  // namespace

WordPowers::WordPowers(u64 most_modulus_bits)
    : words_(round_up(ceil_div(most_modulus_bits + kWordSpareBits, kWordBits), kWordBlock)) {}

void WordPowers::set(u64 lane, ConstLimbs modulus, ConstLimbs exponent) {
  scatter(modulus_, lane, modulus, words_);
  scatter(value_, lane, montgomery_form(Digits{1}, modulus, words_), words_);
  scatter(exponent_, lane, exponent, exponent.size() * kLimbBits / kExponentWordBits + 1, kExponentWordBits);
  u64 inverse = modulus[0];  // Right to 3 bits, and each step doubles them.
  for (int step = 0; step < 5; ++step) inverse *= 2 - inverse * modulus[0];
  inverse_[lane] = 0 - inverse;
}

void WordPowers::set(u64 lane, ConstLimbs modulus, ConstLimbs exponent, ConstLimbs base) {
  set(lane, modulus, exponent);
  scatter(base_, lane, montgomery_form(base, modulus, words_), words_);
}

WordPowerJob WordPowers::job(u64 exponent_bits) {
  return {words_, value_.data(), modulus_.data(), inverse_.data(), exponent_.data(), exponent_bits};
}

void WordPowers::raise(u64 base, u64 exponent_bits) {
  active_kernel().words->power(job(exponent_bits), base);
}

void WordPowers::raise_own_bases(u64 exponent_bits) {
  Buffer<u64> table(kPowerTableEntries * words_ * kWordLanes);
  active_kernel().words->windowed_power(job(exponent_bits), base_.data(), table.data());
}

Natural WordPowers::result(u64 lane) const {
  Natural limbs(words_ * kWordBits / kLimbBits + 2);
  assign(limbs, {});
  for (u64 j = 0, bit = 0; j < words_; ++j, bit += kWordBits) {
    const u128 window = u128{value_[j * kWordLanes + lane] & ((u64{1} << kWordBits) - 1)} << bit % 64;
    limbs[bit / 64] |= static_cast<u64>(window);
    limbs[bit / 64 + 1] |= static_cast<u64>(window >> 64);
  }
  return limbs;
}

}  // namespace pqrsa
