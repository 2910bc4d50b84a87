#include "math/arith/roots.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/threads.h"
#include "math/arith/constant_time.h"
#include "math/arith/lane_numbers.h"
#include "math/arith/power.h"

namespace pqrsa {
namespace {

// -1/p mod R. In the unheard-of case that p divides R, this gives zero, and the root fails its check.
Digits negative_inverse(ConstLimbs p, const mpz_class& radix) {
  const ConstantTimeModulus ring(limbs_of(radix));
  const Digits inverse = ring.inverse(p);
  return inverse.empty() ? inverse : ring.subtract(Digits(inverse.size()), inverse);
}

// y^e u = 1, or both are 0. Either way y^e u^2 = u and y^(e + 1) u = y, and those two admit nothing else.
bool is_inverse_root(const ConstantTimeModulus& p, ConstLimbs y, ConstLimbs u, const mpz_class& e) {
  const Digits unit = p.product_of_powers({{digits_of(y), e}, {digits_of(u), 1}});
  const int fixes_u = equal_secrets(bytes_of(p.multiply(unit, u)), bytes_of(u)) ? 1 : 0;
  const int fixes_y = equal_secrets(bytes_of(p.multiply(unit, y)), bytes_of(y)) ? 1 : 0;
  return (fixes_u & fixes_y) != 0;
}

void roots_on_gmp(Limbs out, ConstLimbs u, ConstLimbs p, u64 prime_bits, const mpz_class& e) {
  assign(out, ConstantTimeModulus(p).power(u, RootExponents(p, e).inverse_root, prime_bits));
}

void roots_on_lanes(Limbs out, ConstLimbs values, ConstLimbs primes, u64 prime_bits, const mpz_class& e,
                    PowerForm form) {
  const u64 width = ceil_div(prime_bits, kLimbBits), count = primes.size() / width;
  const auto at = [width](auto numbers, u64 lane) { return numbers.subspan(lane * width, width); };
  const LaneShape& shape = LaneShape::of(prime_bits);
  LanePowers powers(shape);
  LaneNumbers bases;
  for (u64 lane = 0; lane < count; ++lane) {
    const ConstLimbs p = at(primes, lane);
    const ConstantTimeModulus field(p);
    const Digits one = field.reduce(limbs_of(shape.radix));
    powers.set(lane, p, negative_inverse(p, shape.radix), one, RootExponents(p, e).inverse_root);
    bases.set(shape, lane, field.multiply(at(values, lane), one));
  }
  Buffer<double> table(kPowerTableEntries * kPowerPoints * kMostLanes);
  active_kernel().code->windowed_power(powers.job(prime_bits, 0, form), bases.digits.data(), table.data());
  for (u64 lane = 0; lane < count; ++lane) {
    const ConstantTimeModulus p(at(primes, lane));
    assign(at(out, lane), p.reduce(powers.result(lane, at(primes, lane))));
    if (!is_inverse_root(p, at(out, lane), at(values, lane), e))
      roots_on_gmp(at(out, lane), at(values, lane), at(primes, lane), prime_bits, e);
  }
}

void roots_on_words(Limbs out, ConstLimbs values, ConstLimbs primes, u64 prime_bits, const mpz_class& e) {
  const u64 width = ceil_div(prime_bits, kLimbBits), count = primes.size() / width;
  const auto at = [width](auto numbers, u64 lane) { return numbers.subspan(lane * width, width); };
  WordPowers powers(prime_bits, prime_bits);
  for (u64 lane = 0; lane < count; ++lane)
    powers.set(lane, at(primes, lane), RootExponents(at(primes, lane), e).inverse_root, at(values, lane));
  powers.raise_own_bases();
  for (u64 lane = 0; lane < count; ++lane) powers.result(at(out, lane), lane, at(primes, lane));
}

}  // namespace

Natural inverse_roots(ConstLimbs values, ConstLimbs primes, u64 prime_bits, const mpz_class& e,
                      std::optional<PowerWay> named) {
  PowerWay way = named ? *named : fastest_power_way(prime_bits);
  if (way == PowerWay::kWords && !WordPowers::take(prime_bits)) way = PowerWay::kGmp;
  const u64 group_limbs = lanes_of(way) * ceil_div(prime_bits, kLimbBits);
  Natural roots(primes.size());
  parallel_for(ceil_div(primes.size(), group_limbs), [&](u64 group) {
    throw_if_interrupted();
    const ConstLimbs some = clipped(primes, group * group_limbs, group_limbs);
    const ConstLimbs own = values.subspan(group * group_limbs, some.size());
    const Limbs out = roots.slice(group * group_limbs, some.size());
    if (way == PowerWay::kGmp) return roots_on_gmp(out, own, some, prime_bits, e);
    if (way == PowerWay::kWords) return roots_on_words(out, own, some, prime_bits, e);
    roots_on_lanes(out, own, some, prime_bits, e, form_of(way));
  });
  return roots;
}

// Newton's step for y is y (1 - u y^e) / e. The inverse root of u e^e is w = y / e modulo p, which gives both
// the first y and that step's factor. Each step then gains one power of p.
Natural lifted_inverse_roots(ConstLimbs values, ConstLimbs factors, const std::vector<u64>& powers,
                             ConstLimbs primes, u64 prime_bits, const mpz_class& e) {
  const u64 width = primes.size() / powers.size(), factor_width = factors.size() / powers.size();
  const auto prime = [&](u64 i) { return ConstantTimeModulus(primes.subspan(i * width, width)); };
  const auto value = [&](u64 i) { return values.subspan(i * factor_width, factor_width); };
  Natural scaled(primes.size()), roots(factors.size());
  parallel_for(powers.size(), [&](u64 i) {
    assign(scaled.slice(i * width, width),
           prime(i).product_of_powers({{digits_of(limbs_of(e)), e}, {digits_of(value(i)), 1}}));
  });
  const Natural steps = inverse_roots(scaled, primes, prime_bits, e);
  parallel_for(powers.size(), [&](u64 i) {
    throw_if_interrupted();
    const ConstantTimeModulus factor(trimmed(factors.subspan(i * factor_width, factor_width)));
    const ConstLimbs w = steps.slice(i * width, width);
    const Digits one = factor.reduce(Digits{1});
    Digits y = factor.reduce(prime(i).multiply(w, limbs_of(e)));
    for (u64 k = 1; k < powers[i]; ++k) {
      const Digits error = factor.subtract(one, factor.product_of_powers({{y, e}, {digits_of(value(i)), 1}}));
      y = factor.add(y, factor.multiply(w, error));
    }
    assign(roots.slice(i * factor_width, factor_width), y);
  });
  return roots;
}

}  // namespace pqrsa
