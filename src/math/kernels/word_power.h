// The contract of the integer kernels for modular powers, one number to a lane. Unlike that of power.h, it is
// exact, and takes every odd modulus.
//
// A number is some whole blocks of words, and R = 2^(word_bits * words). Words have 52 bits where the CPU
// gives both halves of their product, and bits above those mean nothing. Elsewhere they have 29, and no bits
// above.
#pragma once

#include "math/kernels/power.h"

namespace pqrsa {

constexpr u64 kMostWordLanes = 16, kMostWords = 80;
constexpr u64 kExponentWordBits = 10 * kPowerWindowBits;
constexpr u64 kWordPeakChains = 10;

// With R >= 16 N, three times the square of a value below 2N, over R, is below 3N / 4. The reduction adds
// hardly more than N.
constexpr u64 kWordSpareBits = 4;

// Word j of lane k is at [j * lanes + k], and each array is aligned to 64 bytes.
// Secret: every word and exponent. Public: words and exponent_bits.
struct WordPowerArgs {
  u64 words;
  u64* value;           // In: R mod N. Out: congruent to base^exponent, and below 2N.
  const u64* modulus;   // N.
  const u64* inverse;   // -1/N mod 2^word_bits, in one word.
  const u64* scaled;    // N times that, plus 1, over 2^word_bits.
  const u64* exponent;  // In words of kExponentWordBits.
  u64 exponent_bits;
};

struct WordFunctions {
  u64 lanes, registers;  // The lanes lie in that many.
  u64 word_bits, block_words, most_words;
  void (*power)(const WordPowerArgs& job, u64 base);  // Of 2 or 3.
  // `base` is each lane's own times R, below N. `table` is scratch for kPowerTableEntries numbers.
  void (*windowed_power)(const WordPowerArgs& job, const u64* base, u64* table);
  // Keeps the multipliers busy, as those of peak_lanes.h do: a round is kWordPeakChains instructions.
  void (*spin_multiplies)(u64 rounds, u64* sink);
};

}  // namespace pqrsa
