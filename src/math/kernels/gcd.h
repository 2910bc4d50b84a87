// Greatest common divisors by Bernstein and Yang's division steps, with a pair of numbers in each lane.
// The arithmetic is exact, in doubles. Its time depends on the numbers.
#pragma once

#include "base/types.h"
#include "math/kernels/inlining.h"

namespace pqrsa {

constexpr u64 kGcdBlock = 8;  // Pairs that lie together.

// As many steps are found from the lowest digits alone, and then applied together. The two weights of a new
// number add up to at most 2^kGcdDigitBits in size, as a digit does.
constexpr u64 kGcdDigitBits = 26;
static_assert(2 * kGcdDigitBits < 53);

// Digit j of pair k is at [j * kGcdBlock + k].
struct GcdArgs {
  double* f;  // In: odd. Out: the gcd or its negative, in balanced digits.
  double* g;  // Out: zero.
  u64 digits;
};

template <class Lanes>
class GcdLanes {
 public:
  static void run(const GcdArgs& job) {
    Words twice_delta = Words{} + 1;
    u64 digits = job.digits;
    do {
      combine(job, digits, next_steps(job, twice_delta));
      const u64 top = (digits - 1) * kGcdBlock;
      if (digits > 1 && is_zero(job.f + top, 1) && is_zero(job.g + top, 1)) --digits;
    } while (!is_zero(job.g, digits));
  }

 private:
  using Vector = typename Lanes::Vector;
  using Words = std::int32_t __attribute__((vector_size(4 * kGcdBlock)));
  static constexpr u64 kVectors = kGcdBlock / Lanes::kWidth;
  static constexpr double kRadix = u64{1} << kGcdDigitBits;

  // [i][0] f + [i][1] g, over the radix, is the new f, and then the new g.
  struct Weights {
    alignas(64) double of[2][2][kGcdBlock];
  };

  LANE_INLINE static bool is_zero(const double* x, u64 digits) {
    for (u64 i = 0; i < digits * kGcdBlock; ++i) {
      if (x[i] != 0) return false;
    }
    return true;
  }

  // A step halves g, after adding f if g is odd. If delta is positive too, it first takes (g, -f) for (f, g).
  LANE_INLINE static Weights next_steps(const GcdArgs& job, Words& twice_delta) {
    Words f[3] = {{}, Words{} + 1, {}}, g[3] = {{}, {}, Words{} + 1};  // The lowest digit, and its weights.
    for (u64 k = 0; k < kGcdBlock; ++k) {
      f[0][k] = static_cast<std::int32_t>(job.f[k]);
      g[0][k] = static_cast<std::int32_t>(job.g[k]);
    }
    for (u64 step = 0; step < kGcdDigitBits; ++step) {
      const Words odd = -(g[0] & 1), positive = -twice_delta >> 31, swaps = odd & positive;
      LANE_UNROLL for (u64 i = 0; i < 3; ++i) {
        g[i] += ((f[i] ^ positive) - positive) & odd;
        f[i] += g[i] & swaps;
        i == 0 ? g[i] >>= 1 : f[i] += f[i];
      }
      twice_delta = (twice_delta ^ swaps) - swaps + 2;
    }
    Weights weights;
    LANE_UNROLL for (u64 i = 0; i < 2; ++i) {
      for (u64 k = 0; k < kGcdBlock; ++k) {
        weights.of[0][i][k] = f[i + 1][k];
        weights.of[1][i][k] = g[i + 1][k];
      }
    }
    return weights;
  }

  // The lowest digit of each sum is zero, so the others move down. Neither number outgrows the larger one.
  LANE_INLINE static void combine(const GcdArgs& job, u64 digits, const Weights& weights) {
    const auto mul_add = [](Vector a, Vector b, Vector c)
                             LANE_LAMBDA { return Lanes::kFused ? Lanes::mul_add(a, b, c) : a * b + c; };
    const Vector round = Lanes::all(0x1.8p52);
    double* const numbers[2] = {job.f, job.g};
    Vector carries[2][kVectors];
    LANE_UNROLL for (u64 i = 0; i < 2 * kVectors; ++i) carries[i % 2][i / 2] = Lanes::all(0);
    for (u64 j = 0; j < digits; ++j) {
      LANE_UNROLL for (u64 v = 0; v < kVectors; ++v) {
        const u64 lane = v * Lanes::kWidth, at = j * kGcdBlock + lane;
        const Vector f = Lanes::load(job.f + at), g = Lanes::load(job.g + at);
        LANE_UNROLL for (u64 i = 0; i < 2; ++i) {
          const Vector sum = carries[i][v] + mul_add(f, Lanes::load(weights.of[i][0] + lane),
                                                     g * Lanes::load(weights.of[i][1] + lane));
          carries[i][v] = mul_add(sum, Lanes::all(1 / kRadix), round) - round;
          if (j != 0)
            Lanes::store(numbers[i] + at - kGcdBlock, mul_add(carries[i][v], Lanes::all(-kRadix), sum));
        }
      }
    }
    LANE_UNROLL for (u64 i = 0; i < 2 * kVectors; ++i) Lanes::store(
        numbers[i % 2] + (digits - 1) * kGcdBlock + i / 2 * Lanes::kWidth, carries[i % 2][i / 2]);
  }
};

}  // namespace pqrsa
