// Trial division, with a candidate in each lane. The arithmetic is exact, in doubles.
#pragma once

#include "base/types.h"
#include "math/kernels/inlining.h"

namespace pqrsa {

constexpr u64 kTrialBlock = 8;  // Primes that are tried together, and candidates that lie together.

// A candidate's digits have 32 bits. Each times its weight, all together, they stay below 2^53.
struct TrialArgs {
  const double* digits;  // By block of candidates, then digit, then candidate.
  u64 digit_count, candidates;
  // For each block of primes: the primes, their reciprocals, and for each digit its weight modulo each.
  const double* table;
  u64 blocks;
  // For each candidate, the product of its remainders. It may overflow, so a factor makes it zero or NaN.
  double* products;
};

template <class Lanes>
void trial_divide(const TrialArgs& job) {
  using Vector = typename Lanes::Vector;
  const auto mul_add = [](Vector a, Vector b, Vector c)
                           LANE_LAMBDA { return Lanes::kFused ? Lanes::mul_add(a, b, c) : a * b + c; };
  const Vector round = Lanes::all(0x1.8p52);
  for (u64 first = 0; first < job.candidates; first += Lanes::kWidth) {
    const double* digits =
        job.digits + first / kTrialBlock * kTrialBlock * job.digit_count + first % kTrialBlock;
    const double* table = job.table;
    Vector product = Lanes::all(1);
    for (u64 block = 0; block < job.blocks; ++block, table += (2 + job.digit_count) * kTrialBlock) {
      Vector sums[kTrialBlock];
      LANE_UNROLL for (Vector& sum : sums) sum = Lanes::load(digits);
      for (u64 at = kTrialBlock; at < job.digit_count * kTrialBlock; at += kTrialBlock) {
        const Vector digit = Lanes::load(digits + at);
        LANE_UNROLL for (u64 k = 0; k < kTrialBlock; ++k) sums[k] =
            mul_add(digit, Lanes::all(table[2 * kTrialBlock + at + k]), sums[k]);
      }
      LANE_UNROLL for (u64 k = 0; k < kTrialBlock; ++k) {
        const Vector negated_quotient = round - mul_add(sums[k], Lanes::all(table[kTrialBlock + k]), round);
        sums[k] = mul_add(negated_quotient, Lanes::all(table[k]), sums[k]);
      }
      LANE_UNROLL for (u64 k = kTrialBlock - 1; k > 0; --k) sums[(k - 1) / 2] = sums[(k - 1) / 2] * sums[k];
      product = product * sums[0];
    }
    Lanes::store(job.products + first, product);
  }
}

}  // namespace pqrsa
