#include "primes/sieve.h"

#include <algorithm>
#include <cmath>
#include <map>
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

template <class Visit>
void for_each_small_prime(u64 bound_log2, Visit visit) {
  n_primes_t primes;
  n_primes_init(primes);
  for (u64 p = n_primes_next(primes); p >> bound_log2 == 0; p = n_primes_next(primes)) {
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

Natural build_primorial(u64 bound_log2) {
  // Leaves are filled to the last limb, so that no level of the tree multiplies padding.
  constexpr u64 kLeafLimbs = 32;
  Natural leaves(round_up(primorial_limbs(bound_log2) * (kLeafLimbs + 1) / kLeafLimbs + 1, kLeafLimbs));
  assign(leaves, {});
  for (u64 i = 0; i < leaves.size(); i += kLeafLimbs) leaves[i] = 1;
  u64* leaf = leaves.data();
  for_each_small_prime(bound_log2, [&](u64 p) {
    if (leaf[kLeafLimbs - 1] >> (kLimbBits - bound_log2) != 0) leaf += kLeafLimbs;
    CHECK(leaf < leaves.end());
    mpn_mul_1(leaf, leaf, kLeafLimbs, p);
  });
  return copy_of(trimmed(product_of(std::move(leaves), kLeafLimbs)));
}

struct Primorials {
  std::mutex mutex;
  std::map<u64, Natural> by_bound;
};

Primorials& primorials() {
  static Primorials instance;
  return instance;
}

// r is below the odd x, and both are overwritten.
bool coprime(Limbs r, Limbs x) {
  const u64 r_size = trimmed(r).size();
  if (r_size == 0) return false;
  std::array<u64, kMostPrimeBits / kLimbBits> gcd{};
  const mp_size_t size = mpn_gcd(gcd.data(), x.data(), mp_size(trimmed(x).size()), r.data(), mp_size(r_size));
  return size == 1 && gcd[0] == 1;
}

}  // namespace

TrialDivision::TrialDivision(u64 width_limbs) {
  for_each_small_prime(kMostTrialLog2, [&](u64 p) {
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

const Natural& primorial(u64 bound_log2) {
  const std::lock_guard lock(primorials().mutex);
  auto& built = primorials().by_bound;
  if (!built.contains(bound_log2)) built.emplace(bound_log2, build_primorial(bound_log2));
  return built.at(bound_log2);
}

bool primorial_is_built(u64 bound_log2) {
  const std::lock_guard lock(primorials().mutex);
  return primorials().by_bound.contains(bound_log2);
}

void drop_primorials() {
  const std::lock_guard lock(primorials().mutex);
  primorials().by_bound.clear();
}

// The logarithms of the primes below x sum to less than 1.0001 x.
u64 primorial_limbs(u64 bound_log2) {
  return static_cast<u64>(1.0001 * real(u64{1} << bound_log2) / std::numbers::ln2 / kLimbBits) + 1;
}

std::vector<bool> batch_sieve_vartime(ConstLimbs candidates, u64 width_limbs, u64 bound_log2) {
  Natural rests = remainders(primorial(bound_log2), candidates, width_limbs);
  Natural candidate(width_limbs);
  std::vector<bool> survives;
  for (u64 first = 0; first < candidates.size(); first += width_limbs) {
    throw_if_interrupted();
    assign(candidate, candidates.subspan(first, width_limbs));
    survives.push_back(coprime(rests.slice(first, width_limbs), candidate));
  }
  return survives;
}

}  // namespace pqrsa
