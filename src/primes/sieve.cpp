#include "primes/sieve.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numbers>

#include "arith/tree.h"
#include "base/threads.h"
#include "primes/key_params.h"

// FLINT defines macros that break other headers.
#include <flint/ulong_extras.h>

namespace pqrsa {
namespace {

// A number has at most 2^7 limbs, so the sum of each limb times a weight below 2^57 fits 128 bits.
constexpr u64 kGroupLimit = u64{1} << 57;
static_assert(kMostPrimeBits / kLimbBits <= 128);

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

// Newton's iteration doubles the correct bits, and an odd p is its own inverse to three.
u64 inverse_mod_word(u64 p) {
  u64 inverse = p;
  for (int i = 0; i < 5; ++i) inverse *= 2 - p * inverse;
  return inverse;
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

TrialDivision::TrialDivision(u64 width_limbs) {
  for_each_small_prime(0, u64{1} << kMostTrialLog2, [&](u64 p) {
    if (groups_.empty() || groups_.back().product >= kGroupLimit / p) groups_.push_back({p, 1, 0, {}, {}});
    groups_.back().product *= p;
    groups_.back().divisors.push_back({.inverse = inverse_mod_word(p), .limit = UINT64_MAX / p});
  });
  for (Group& group : groups_) {
    group.product_inverse = n_preinvert_limb(group.product);
    for (u64 weight = 1; group.limb_weights.size() < width_limbs;) {
      group.limb_weights.push_back(weight);
      weight = n_ll_mod_preinv(weight, 0, group.product, group.product_inverse);
    }
  }
}

bool TrialDivision::has_factor_vartime(ConstLimbs x, u64 bound_log2) const {
  for (const Group& group : groups_) {
    if (group.least_prime >> bound_log2 != 0) break;
    u128 sum = 0;
#pragma GCC unroll 4
    for (u64 i = 0; i < x.size(); ++i) sum += u128{x[i]} * group.limb_weights[i];
    const u64 remainder = n_ll_mod_preinv(static_cast<u64>(sum >> 64), static_cast<u64>(sum), group.product,
                                          group.product_inverse);
    for (const Divisor& divisor : group.divisors) {
      if (remainder * divisor.inverse <= divisor.limit) return true;
    }
  }
  return false;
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

bool coprime_vartime(Limbs rest, ConstLimbs x) {
  const u64 rest_size = trimmed(rest).size();
  if (rest_size == 0) return false;
  std::array<u64, kMostPrimeBits / kLimbBits> copy{}, gcd{};
  x = trimmed(x);
  assign(copy, x);
  return mpn_gcd(gcd.data(), copy.data(), mp_size(x.size()), rest.data(), mp_size(rest_size)) == 1 &&
         gcd[0] == 1;
}

}  // namespace pqrsa
