// The contract of the integer kernel for modular powers, one number to a lane. Unlike that of power.h, it is
// exact, and takes every odd modulus.
//
// A number is 10, 20, ... or 80 words of 52 bits, and R = 2^(52 words). Bits above a word's 52 mean nothing.
#pragma once

#include "kernels/power.h"

namespace pqrsa {

constexpr u64 kWordLanes = 8, kWordBits = 52, kWordBlock = 10, kMostWords = 80;
constexpr u64 kExponentWordBits = 10 * kPowerWindowBits;

// With R >= 64 N, a value below 6N has a square over R below 2N, and then a factor of 3 still fits.
constexpr u64 kWordSpareBits = 6;
static_assert(kPowerMostBits + kWordSpareBits <= kWordBits * kMostWords);
// A column sums four half products for each word, and is tripled.
static_assert(3 * (4 * kMostWords + 2) < u64{1} << (64 - kWordBits));

// Word j of lane k is at [j * kWordLanes + k], and each array is aligned to 64 bytes.
// Secret: every word and exponent. Public: words and exponent_bits.
struct WordPowerJob {
  u64 words;
  u64* value;           // In: R mod N. Out: congruent to base^exponent, and at most N.
  const u64* modulus;   // N.
  const u64* inverse;   // -1/N mod 2^52, in one word.
  const u64* exponent;  // In words of kExponentWordBits.
  u64 exponent_bits;
};

struct WordCode {
  void (*power)(const WordPowerJob& job, u64 base);  // Of 2 or 3.
  // `base` is each lane's own times R, below N. `table` is scratch for kPowerTableEntries numbers.
  void (*windowed_power)(const WordPowerJob& job, const u64* base, u64* table);
  // Keeps the multipliers busy, as those of peak_lanes.h do: a round is kWordBlock half products.
  void (*spin_multiplies)(u64 rounds, u64* sink);
  // The same, with as many floating-point products beside them.
  void (*spin_both)(u64 rounds, u64* sink);
};

}  // namespace pqrsa
