#include "math/arith/ntt_plan.h"

#include <flint/ulong_extras.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include "base/error.h"
#include "math/arith/tuning.h"

// FLINT defines macros that break other headers.

namespace pqrsa {
namespace {

class Modulus {
 public:
  explicit Modulus(u64 k) : p_(ntt_prime_value(k)), inverse_(n_preinvert_limb(p_)) {
    CHECK(n_is_prime(p_) != 0);
  }

  u64 value() const { return p_; }
  u64 mul(u64 a, u64 b) const { return n_mulmod2_preinv(a, b, p_, inverse_); }
  u64 power(u64 a, u64 exponent) const { return n_powmod2_ui_preinv(a, exponent, p_, inverse_); }
  u64 invert(u64 a) const { return n_invmod(a % p_, p_); }
  double balanced(u64 a) const { return a > p_ / 2 ? -real(p_ - a) : real(a); }

  // Of order 2^40, from the least non-residue. Tiles pass between nodes, so all must choose alike.
  u64 root() const {
    u64 base = 2;
    while (power(base, p_ / 2) == 1) ++base;
    return power(base, p_ >> kNttMostLog2);
  }

 private:
  u64 p_, inverse_;
};

// w[j << shift] for each j below `count`. w[2^b] has order 2^(b + 2), and the others are products of those.
std::vector<u64> root_table(const Modulus& p, u64 root, u64 shift, u64 count) {
  std::vector<u64> table{1};
  for (u64 bit = shift; table.size() < count; ++bit) {
    const u64 factor = p.power(root, u64{1} << (kNttMostLog2 - 2 - bit));
    for (u64 j = 0, size = table.size(); j < size; ++j) table.push_back(p.mul(table[j], factor));
  }
  return table;
}

void fill(NttRoots& roots, const Modulus& p, u64 root) {
  const auto store = [&](std::span<double> out, u64 shift) {
    const std::vector<u64> table = root_table(p, root, shift, out.size());
    for (u64 j = 0; j < out.size(); ++j) out[j] = p.balanced(table[j]);
  };
  store(roots.low, 0);
  for (u64 k = 0; k < std::size(roots.high); ++k) store(roots.high[k], kLowRootsLog2 + k * kHighRootsLog2);
  for (u64 nodes = 1; nodes < std::size(roots.leaf); nodes *= 2) {
    for (u64 j = 0; j < nodes * kLeafRoots; ++j) roots.leaf[nodes + j % nodes][j / nodes] = roots.low[j];
  }
}

struct Tables {
  std::array<NttPrime, kNttMostPrimes> primes{};
  std::array<std::array<NttCrt, kNttMostLog2 + 1>, kNttMostPrimes + 1> crts{};

  Tables() {
    for (u64 k = 0; k < kNttMostPrimes; ++k) {
      const Modulus p(k);
      NttPrime& prime = primes[k];
      prime.p = real(p.value());
      prime.inverse = 1 / prime.p;
      prime.radix = p.balanced(p.power(2, kNttPrimeBits));
      fill(prime.forward, p, p.root());
      fill(prime.backward, p, p.invert(p.root()));
      add_to_crts(k, p);
    }
  }

  void add_to_crts(u64 k, const Modulus& p) {
    std::vector<u64> weights{1};  // Of the mixed-radix digits: the products of the primes before each.
    for (u64 j = 0; j < k; ++j) weights.push_back(p.mul(weights.back(), ntt_prime_value(j)));
    const u64 inverse = p.invert(weights[k]);
    for (u64 count = k + 1; count <= kNttMostPrimes; ++count) {
      u64 own = inverse;
      for (NttCrt& crt : crts[count]) {
        crt.count = count;
        crt.primes[k] = &primes[k];
        crt.own[k] = p.balanced(own);
        for (u64 j = 0; j < k; ++j) crt.lower[k][j] = p.balanced(p.mul(weights[j], inverse));
        own = p.mul(own, p.value() / 2 + 1);
      }
    }
  }
};

const Tables& tables() {
  static const Tables instance;
  return instance;
}

constexpr u64 kLeastLength = 2 * kNttGroup;

u64 digits(u64 limbs, u64 digit_bits) { return ceil_div(limbs * kLimbBits, digit_bits); }

// Two operands can have one digit more apart than together.
bool fits(u64 primes, u64 digit_bits, u64 shorter_limbs) {
  return coefficients_fit(primes, digit_bits, digits(shorter_limbs, digit_bits) + 1);
}

// Less than kNttLeastDigitBits if these primes cannot hold the product.
u64 widest_digit(u64 primes, u64 shorter_limbs) {
  u64 bits = primes * kNttPrimeBits / 2 - 1;
  while (bits >= kNttLeastDigitBits && !fits(primes, bits, shorter_limbs)) --bits;
  return bits;
}

NttPlan of_length(u64 primes, u64 digit_bits, u64 values) {
  const u64 length = std::bit_ceil(std::max(values, kLeastLength));
  CHECK(length <= u64{1} << kNttMostLog2);
  const u64 rows = rows_in_memory(length);
  return {primes, digit_bits, rows, length / rows, rows};
}

}  // namespace

const NttPrime& ntt_prime(u64 k) { return tables().primes[k]; }

const NttCrt& ntt_crt(u64 primes, u64 length_log2) { return tables().crts[primes][length_log2]; }

u64 rows_in_memory(u64 length) {
  // More rows truncate more finely and share out better; fewer make longer runs in memory.
  constexpr u64 kFewestRows = 16, kFineRows = 64, kMostRows = 512, kShortRow = 512;
  const u64 for_truncation = std::clamp(length / kShortRow, kFewestRows, kFineRows);
  return std::min(std::clamp(length / tuning.row_values, for_truncation, kMostRows), length / kNttGroup);
}

NttPlan NttPlan::covering(u64 limbs, u64 short_limbs) {
  const u64 bits = widest_digit(kNttMostPrimes, short_limbs);
  CHECK(bits >= kNttLeastDigitBits);
  // The operands' digits make one coefficient fewer than their count, and so at most this many.
  const NttPlan plan = of_length(kNttMostPrimes, bits, digits(limbs, bits));
  return plan.with_rows(plan.rows, limbs);
}

NttPlan NttPlan::with_rows(u64 count, u64 product_limbs) const {
  NttPlan plan{primes, digit_bits, count, length() / count, 0};
  plan.used_rows = ceil_div(product_limbs, plan.row_limbs());
  return plan;
}

NttPlan NttPlan::wrapped(u64 least_limbs, u64 short_limbs) {
  const u64 limbs = std::max(least_limbs, short_limbs);
  NttPlan best;
  for (const u64 primes : {kNttMostPrimes, kNttMostPrimes - 1}) {
    const u64 bits = widest_digit(primes, short_limbs);
    if (bits < kNttLeastDigitBits) continue;
    NttPlan plan = of_length(primes, bits, digits(limbs, bits));
    // A narrower digit makes up to twice the terms, each at most a quarter the size, so it fits too.
    plan.digit_bits = std::max(kNttLeastDigitBits, ceil_div(limbs * kLimbBits, plan.length()));
    if (best.primes == 0 || plan.cost() < best.cost()) best = plan;
  }
  CHECK(best.primes != 0);
  return best;
}

}  // namespace pqrsa
