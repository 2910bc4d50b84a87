// The contracts of the kernels for modular powers.
#pragma once

#include "base/types.h"

namespace pqrsa {

// The contract of the lane kernel for modular powers, one number to a lane.
//
// A number is 192 balanced digits in base B = 2^22. Montgomery reduction takes McLaughlin's form, with
// R = B^192 + 2 and Q = B^192 + 1:
//
//     m = a^2 * (-1/N) mod R,    t = (a^2 + m N) / R.
//
// R is 1 mod Q and |t| < Q/2, so t is a^2 + m N mod Q. Every product wraps and none is padded: digits j
// and j + 96 form one complex point, and a product is a convolution mod x^96 - i sqrt(2) for R, or
// mod x^96 - i for Q.
//
// Shorter moduli take a half, a quarter or an eighth of the digits, and 192 and 96 above change to match.
//
// The transforms are in floating point, so they are exact only statistically: random moduli round off by
// less than 0.2 where 0.5 fails, but a crafted modulus can fail.

constexpr int kPowerDigitBits = 22;
constexpr int kPowerPoints = 96;
// A number is six blocks, each of which has room for this many points and uses its first 2, 4, 8 or 16.
constexpr int kPowerBlock = kPowerPoints / 6;
constexpr int kPowerDigits = 2 * kPowerPoints;
constexpr int kPowerLeastDigits = kPowerDigits / 8;
constexpr u64 kPowerMostBits = 4096;
constexpr u64 kPowerLeastBits = kPowerMostBits / 8;

// |m| is about R/2 at most, so a step that multiplies by 3 keeps |a| below 2N, and a^2 / R stays far below N.
static_assert(kPowerLeastBits + 16 <= u64{kPowerDigitBits} * kPowerLeastDigits);

struct Twiddle {
  double re, im;
};

// w, w^2 and w^3 for one node of the forward transform.
struct NodeTwiddles {
  Twiddle powers[3];
  double slopes[3];  // Each one's im / re. No re is zero.
  double ratio;      // The third re over the first.
};

// The passes have radix 6, then 4, 2 or 1 by the size, then 4, or 2 for the least size. The inverse transform
// undoes all of a block's twiddles at once, just before the pass of radix 6.
struct RingTwiddles {
  NodeTwiddles middle[6], inner[6][4];
  Twiddle untwist[kPowerBlock][6];  // By place in the block, and block. Times B, and over the points.
};

struct PowerTwiddles {
  RingTwiddles mod_q, mod_r;
};

// For 24, 48, 96 or 192 digits.
const PowerTwiddles& power_twiddles(int digits);

constexpr u64 kPowerWindowBits = 5;
constexpr u64 kPowerTableEntries = u64{1} << kPowerWindowBits;

// Two ways to write the same arithmetic. The first suits a CPU that adds on its multipliers, and the second
// one that has adders beside them.
enum class PowerForm { kFewestOperations, kFewestMultiplies };

// Digit j of lane k is at [j * lanes + k]. Secret: every digit and exponent. Public: exponent_bits.
struct PowerArgs {
  int digits;
  const PowerTwiddles* twiddles;
  double* value;                // In: R mod N. Out: congruent to base^exponent * R mod N.
  const double* modulus;        // N.
  const double* inverse;        // -1/N mod R, at most R/2 in size.
  const u64* const* exponents;  // One for each lane, each with a limb to spare past exponent_bits.
  u64 exponent_bits;
  double base;  // 2 or 3, unless each lane is given its own.
  PowerForm form;
};

// The contract of the integer kernels for modular powers, one number to a lane. Unlike the one above, it is
// exact, and takes every odd modulus.
//
// A number is some whole blocks of words, and R = 2^(word_bits * words). Words have 52 bits where the CPU
// gives both halves of their product, and bits above those mean nothing. Elsewhere they have 29, and no bits
// above.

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
  // Keeps the multipliers busy, as those of lane_code.h do: a round is kWordPeakChains instructions.
  void (*spin_multiplies)(u64 rounds, u64* sink);
};

}  // namespace pqrsa
