// The contract of the number-theoretic transform's kernels. The arithmetic is exact, in doubles.
//
// The transform is a tree. Node j holds a polynomial modulo x^(2m) - w[j]^2 and splits it into its children
// 2j and 2j + 1, modulo x^m - w[j] and x^m + w[j]. Node 0 is the whole, modulo x^length - 1. Seen as a
// matrix, the top levels work down the columns, and each row is then a node of its own, so no twiddle pass
// lies between. w[a + b] = w[a] w[b] when a and b share no bit, so any w[j] is a product of four table
// entries.
//
// Ranges. For a prime p < 2^48, |a| <= s p and |b| <= t p with s t < 8, mul_mod gives an exact result of size
// at most (1/2 + s t / 16) p: the quotient, below 2^51, is rounded to an integer once, after two roundings of
// relative size 2^-53. Twiddles have t <= 0.52. Every value that passes between two steps is at most 2p in
// size:
//
//   forward, radix 4:  one input is reduced to 0.5, so outputs are at most 0.5 + 0.57 + 0.59 < 1.7
//   pointwise:         s t <= 4, so a product is at most 0.75, and a sum of two 1.5
//   inverse, radix 4:  sums reach 8, where s t < 4.2; one output is reduced, and the others are below 1.3
#pragma once

#include "base/types.h"

namespace pqrsa {

constexpr u64 kNttPrimeBits = 48;
constexpr u64 kNttMostLog2 = 40;  // Each prime is 1 modulo 2^40.
constexpr u64 kNttMostPrimes = 4;

// Prime k is kNttMultipliers[k] * 2^40 + 1: the four largest such primes below 2^48. At 48 bits a residue
// packs into six bytes, and a butterfly needs one reduction where 50 bits would need three.
constexpr u64 kNttMultipliers[kNttMostPrimes]{240, 232, 205, 198};

// Digits go in and come out in groups that end on a limb. Rows and strips are multiples of this.
constexpr u64 kNttGroup = 64;
constexpr u64 kNttLeastDigitBits = 64;
constexpr u64 kNttMostDigitBits = 2 * kNttPrimeBits;

// How far unpack may read past its last byte.
constexpr u64 kNttSlackBytes = 16;

constexpr u64 kLowRootsLog2 = 12;
constexpr u64 kHighRootsLog2 = 9;
constexpr u64 kLeafRoots = 512;
static_assert(kLowRootsLog2 + 3 * kHighRootsLog2 == kNttMostLog2 - 1);

// The w[j], or their inverses, each between -p/2 and p/2.
struct NttRoots {
  alignas(64) double low[1 << kLowRootsLog2];
  double high[3][1 << kHighRootsLog2];  // [k][j] is w[j << (12 + 9k)].
  // The last levels run with a different node in each lane. Entry [2^d + i][j] is w[2^d j + i], for i < 2^d.
  alignas(64) double leaf[8][kLeafRoots];
};

struct NttPrime {
  double p, inverse;  // The second is 1/p, rounded.
  double radix;       // 2^48 mod p.
  NttRoots forward, backward;
};

// For Garner's mixed-radix digits: v[k] = (r[k] own[k] - sum over j < k of v[j] lower[k][j]) mod p[k].
struct NttCrt {
  u64 count;
  const NttPrime* primes[kNttMostPrimes];
  double own[kNttMostPrimes];
  double lower[kNttMostPrimes][kNttMostPrimes];
};

// `rows` rows of `width` values side by side, which are the polynomial of one node.
//
// A middle product wraps around, so it cannot be truncated as a whole one is. Instead its long operand is
// completed: the unused rows get the coefficients that make its transform vanish there. Then the product's
// transform is known in every row, and what is added spoils only as many coefficients as the short operand
// has.
struct NttColumns {
  double* values;
  u64 rows, width;
  u64 node;
  const NttPrime* prime;
  bool completed = false;  // It is that long operand, or its product.
};

constexpr u64 kNttCarryLimbs = 2;
constexpr u64 kNttMostFactors = 4;

struct NttFunctions {
  // Below this many limbs in the shorter operand, GMP is faster on one thread.
  u64 crossover_limbs;

  // `count` digits of 48 to 96 bits, packed from the lowest bit of `bytes`, modulo the prime.
  void (*unpack)(double* out, const u8* bytes, u64 count, u64 digit_bits, const NttPrime& prime);

  // Values reduced to [0, p), in 48 bits each.
  void (*pack)(u8* out, const double* values, u64 count, const NttPrime& prime);

  // The top levels. Rows from `rows_in` on count as zero, whatever they hold; only `rows_out` rows come out.
  void (*forward_columns)(const NttColumns& columns, u64 rows_in, u64 rows_out);

  // Undoes that, times the row count, for a polynomial that has only `rows_known` rows.
  void (*inverse_columns)(const NttColumns& columns, u64 rows_known);

  // All the levels of one node. The order of the result is the kernel's own.
  void (*forward_row)(double* row, u64 length, u64 node, const NttPrime& prime);

  // Multiplies two rows pointwise, or adds two such products of four, and undoes forward_row, times the
  // length. Any of the rows may be the same.
  void (*convolve_row)(double* out, const double* const* factors, u64 count, u64 length, u64 node,
                       const NttPrime& prime);

  // Recovers `count` coefficients from their residues, which it overwrites, and adds them up at `digit_bits`
  // apart, from and into `carry`. Writes count * digit_bits bits. Digits have at least 64 bits.
  void (*recombine)(u8* out, u64* carry, double* const* residues, u64 count, u64 digit_bits,
                    const NttCrt& crt);
};

}  // namespace pqrsa
