// The contract of the floating-point transform, which is faster than the exact one and takes twice its
// memory.
//
// An operand is cut into balanced digits. Digits j and j + n form point j of n, and the product is a
// convolution modulo x^n - i. As in ntt.h the transform is a tree. Node 2 is that ring, and node h, modulo
// x^m - c, has the children 2h and 2h + 1, modulo x^(m/2) - sqrt(c) and x^(m/2) + sqrt(c). Points lie a
// vector at a time: its real parts, and then its imaginary ones.
//
// Rounding errors are small for all but crafted operands, and are checked: every coefficient must come out
// below 2^48 in size, and within about 1/4 of an integer. Each error is a sum of thousands of roundings,
// which all coefficients share. So a wrong one passes only if it alone is off by 11/16, and no other by 5/16.
#pragma once

#include "base/types.h"

namespace pqrsa {

constexpr u64 kFftLeastDigitBits = 16, kFftMostDigitBits = 19;
constexpr u64 kFftLeastPoints = 128, kFftMostPoints = u64{1} << 24;
constexpr u64 kFftGroup = 64;  // Digits go in and come out in groups that end on a limb.
constexpr u64 kFftRootNode = 2;

// A coefficient that sums T products of random digits of b bits is about sqrt(T) 2^(2b) / 12 in size. While
// log2(T) + 4b is at most this, its error has a deviation below 1/60.
constexpr u64 kFftMostGrowthLog2 = 92;

// [k][0][h] + i [k][1][h] is w^(k + 1), where w is the fourth root of node h's c. The angles of nodes that
// share no bit add up, so two tables give every node's.
constexpr u64 kFftLowRoots = 1024;
struct FftLowRoots {
  alignas(64) double of[3][2][kFftLowRoots + 8];  // The rows keep out of each other's cache sets.
};
struct FftRoots {
  FftLowRoots low;
  double high[3 * kFftMostPoints / 4 / kFftLowRoots][3][2];  // Of node h * kFftLowRoots, less 1.
};

const FftRoots& fft_roots();

// How to cut eight digits that begin on a byte. The first four are picked from the 16 bytes that begin one
// earlier, and the others from those 8 further on. Two shifts leave a digit with its sign, and below it the
// top bit of the digit before. That one is negative if the bit is set, and has then lent 1 to this one.
struct FftCuts {
  u8 bytes[8][4];
  std::int32_t up[8], down[8];
};

// The product of the first two factors, plus that of the other two if they are not null, in one node.
struct FftRow {
  double* out;  // May be one of the factors. It is times FftFunctions::gain.
  const double* factors[4];
  double* fresh[4];  // Those that are yet to be transformed, in place, and then nulls.
  u64 points, node;

  const FftRoots* roots;
};

// Some columns of a matrix. They lie side by side in `strip`, but for the rows' own level, which is in the
// matrix.
struct FftColumns {
  double *strip, *matrix;
  u64 rows, width_points, row_points;
  const FftRoots* roots;
};

struct FftFunctions {
  // x is the first real part, or the first imaginary one. It reads a limb before the digits and one after.
  // Null stands for zeros.
  void (*unpack)(double* x, const u64* limbs, u64 groups, u64 digit_bits);

  // Rounds coefficients times `scale`, and adds them up from and into `carry`. False if one fails its check.
  bool (*pack)(u64* limbs, i64* carry, const double* x, u64 groups, u64 digit_bits, double scale);

  // The levels from the root down to the rows, or back up.
  void (*columns)(const FftColumns& columns, bool forward);

  void (*convolve)(const FftRow& row);

  // Each level doubles its values on the way back. The last is left out of eight lanes.
  static constexpr double gain(u64 points, u64 lanes) {
    return static_cast<double>(lanes == 8 ? points / 2 : points);
  }
};

}  // namespace pqrsa
