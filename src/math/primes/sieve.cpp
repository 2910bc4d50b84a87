#include "math/primes/sieve.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numbers>

#include "base/threads.h"
#include "math/arith/tree.h"
#include "math/kernels/kernel.h"
#include "math/primes/key_params.h"

// FLINT defines macros that break other headers.
#include <flint/ulong_extras.h>
#include <numeric>

namespace pqrsa {
namespace {

// A weight is less than half its prime in size.
static_assert(kMostPrimeBits / 32 << (32 + kMostTrialLog2 - 1) <= u64{1} << 53);

// Those from 5 up that lie in [first, end).
template <class Visit>
void for_each_small_prime(u64 first, u64 end, Visit visit) {
  n_primes_t primes;
  n_primes_init(primes);
  if (first > 0) n_primes_jump_after(primes, first - 1);
  for (u64 p = n_primes_next(primes); p < end; p = n_primes_next(primes)) {
    if (p >= 5) visit(p);
  }
  n_primes_clear(primes);
}

// Equal ranges have products of nearly equal length. Each is one thread's, and short enough to stay in its
// cache.
Natural build_primorial(u64 bound_log2) {
  constexpr u64 kMostRangeLog2 = 22, kLeastRanges = 4;
  const u64 range = std::min(u64{1} << kMostRangeLog2, (u64{1} << bound_log2) / kLeastRanges);
  std::vector<Natural> products((u64{1} << bound_log2) / range);
  parallel_for(products.size(), [&](u64 i) {
    throw_if_interrupted();
    products[i] = product_of_primes(i * range, (i + 1) * range);
  });
  const u64 width = std::ranges::max_element(products, {}, &Natural::size)->size();
  Natural leaves(products.size() * width);
  parallel_for(products.size(),
               [&](u64 i) { assign(leaves.slice(i * width, width), std::exchange(products[i], {})); });
  return copy_of(trimmed(product_of(std::move(leaves), width)));
}

struct Primorials {
  std::mutex building;
  std::array<std::atomic<bool>, kMostSieveLog2 + 1> built{};
  std::array<Natural, kMostSieveLog2 + 1> by_bound;
};

Primorials& primorials() {
  static Primorials instance;
  return instance;
}

}  // namespace

TrialDivision::TrialDivision(u64 width_limbs) : width_limbs_(width_limbs) {
  std::vector<u64> primes;
  for_each_small_prime(0, u64{1} << kMostTrialLog2, [&](u64 p) { primes.push_back(p); });
  primes.resize(round_up(primes.size(), kTrialBlock), primes.back());
  table_.resize(primes.size() / kTrialBlock * block_values());
  for (u64 i = 0; i < primes.size(); ++i) {
    const u64 p = primes[i];
    double* own = &table_[i / kTrialBlock * block_values() + i % kTrialBlock];
    own[0] = real(p);
    own[kTrialBlock] = 1 / real(p);
    for (u64 digit = 0, weight = 1; digit < 2 * width_limbs; ++digit, weight = (weight << 32) % p)
      own[(2 + digit) * kTrialBlock] = real(weight) - (2 * weight > p ? real(p) : 0);
  }
}

u64 TrialDivision::block_values() const { return (2 + 2 * width_limbs_) * kTrialBlock; }

// The survivors move together each time the primes have grown fourfold.
void TrialDivision::sift_vartime(std::span<u8> survives, ConstLimbs numbers, u64 bound_log2) const {
  constexpr u64 kFirstLog2 = 6, kAtOnce = 4 * kTrialBlock;
  const u64 digit_count = 2 * width_limbs_;
  Buffer<double> digits(kAtOnce * digit_count);
  std::ranges::fill(digits, 0);
  std::array<double, kAtOnce> products{};
  std::vector<u64> left(survives.size());
  std::iota(left.begin(), left.end(), 0);
  for (u64 log2 = kFirstLog2, from = 0, to = 0; log2 < bound_log2 + 2; log2 += 2, from = to) {
    while (to < table_.size() && table_[to] < real(u64{1} << std::min(log2, bound_log2)))
      to += block_values();
    u64 count = 0;
    for (const u64 i : left) {
      left[count] = i;
      count += survives[i];
    }
    left.resize(count);
    for (u64 first = 0; first < count; first += kAtOnce) {
      const ConstLimbs some = clipped(left, first, kAtOnce);
      for (u64 k = 0; k < some.size(); ++k) {
        double* digit = &digits[k / kTrialBlock * kTrialBlock * digit_count + k % kTrialBlock];
        for (const u64 limb : numbers.subspan(some[k] * width_limbs_, width_limbs_)) {
          digit[0] = static_cast<u32>(limb);
          digit[kTrialBlock] = static_cast<u32>(limb >> 32);
          digit += 2 * kTrialBlock;
        }
      }
      active_kernel().code->trial_divide({digits.data(), digit_count, some.size(), table_.data() + from,
                                          (to - from) / block_values(), products.data()});
      for (u64 k = 0; k < some.size(); ++k) survives[some[k]] = std::abs(products[k]) > 0 ? 1 : 0;
    }
  }
}

Natural product_of_primes(u64 first, u64 end) {
  // Leaves are filled to the last limb, so that no level of the tree multiplies padding.
  constexpr u64 kLeafLimbs = 32;
  const u64 room_bits = kLimbBits - ceil_log2(end);
  std::vector<u64> leaves;
  for_each_small_prime(first, end, [&](u64 p) {
    if (leaves.empty() || leaves.back() >> room_bits != 0) {
      leaves.resize(leaves.size() + kLeafLimbs);
      leaves[leaves.size() - kLeafLimbs] = 1;
    }
    u64* leaf = &leaves[leaves.size() - kLeafLimbs];
    mpn_mul_1(leaf, leaf, kLeafLimbs, p);
  });
  return copy_of(trimmed(product_of(copy_of(leaves), kLeafLimbs)));
}

const Natural& primorial(u64 bound_log2) {
  Primorials& all = primorials();
  if (!all.built.at(bound_log2)) {
    const std::lock_guard lock(all.building);
    if (!all.built[bound_log2]) all.by_bound[bound_log2] = build_primorial(bound_log2);
    all.built[bound_log2] = true;
  }
  return all.by_bound[bound_log2];
}

bool primorial_is_built(u64 bound_log2) { return primorials().built.at(bound_log2); }

void drop_primorials() {
  std::ranges::fill(primorials().built, false);
  primorials().by_bound = {};
}

// The logarithms of the primes below x sum to less than 1.0001 x.
u64 primorial_limbs(u64 bound_log2) {
  return static_cast<u64>(1.0001 * real(u64{1} << bound_log2) / std::numbers::ln2 / kLimbBits) + 1;
}

void find_coprime_vartime(std::span<u8> coprime, ConstLimbs numbers, ConstLimbs rests) {
  if (coprime.empty()) return;
  const u64 width = numbers.size() / coprime.size(), digits = ceil_div(width * kLimbBits, kGcdDigitBits);
  Buffer<double> f(digits * kGcdBlock), g(f.size());
  const auto cut = [&](double* out, ConstLimbs x) {
    for (u64 bit = 0; bit < width * kLimbBits; bit += kGcdDigitBits, out += kGcdBlock) {
      const u64 i = bit / kLimbBits;
      const u128 window = u128{i + 1 < width ? x[i + 1] : 0} << kLimbBits | x[i];
      *out = static_cast<u32>(window >> bit % kLimbBits) & ((1U << kGcdDigitBits) - 1);
    }
  };
  for (u64 first = 0; first < coprime.size(); first += kGcdBlock) {
    throw_if_interrupted();
    const u64 count = std::min(kGcdBlock, coprime.size() - first);
    for (u64 k = 0; k < kGcdBlock; ++k) {
      cut(&f[k], numbers.subspan((first + k % count) * width));
      cut(&g[k], rests.subspan((first + k % count) * width));
    }
    active_kernel().code->gcd({f.data(), g.data(), digits});
    for (u64 k = 0; k < count; ++k) {
      double size = 0;
      for (u64 j = 0; j < digits; ++j) size += std::abs(f[j * kGcdBlock + k]);
      coprime[first + k] = size == 1 ? 1 : 0;  // It is odd, so that 1 is the lowest digit.
    }
  }
}

}  // namespace pqrsa
