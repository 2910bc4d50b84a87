#include "math/arith/ordinary_key.h"

#include "base/crypto.h"
#include "base/error.h"
#include "math/arith/power_steps.h"

namespace pqrsa {
namespace {

using Tree = FiatTree<Digits>;

// Of all the factors but the one at `omitted`. Only lengths in limbs show in its time.
Digits product_but(std::span<const OrdinaryKey::PrimePower> factors, u64 omitted = UINT64_MAX) {
  Digits product{1};
  for (u64 i = 0; i < factors.size(); ++i) {
    for (u64 k = 0; k < factors[i].power && i != omitted; ++k)
      product = digits_of(trimmed(silent_product(product, factors[i].prime)));
  }
  return product;
}

Tree::Product product_in(const ConstantTimeModulus& ring) {
  return std::bind_front(&ConstantTimeModulus::product_of_powers, &ring);
}

Tree tree_in(const ConstantTimeModulus& ring, PowerTerms<Digits> batch) {
  for (PowerTerm<Digits>& leaf : batch) leaf.base = ring.reduce(leaf.base);
  return Tree::of(batch, product_in(ring));
}

// Divisions are put off until the leaves.
struct Fraction {
  Digits above, below;
};

void split_root(std::vector<Fraction>& leaves, const Tree& node, const Fraction& root,
                const ConstantTimeModulus& ring) {
  if (node.halves.empty()) return leaves.push_back(root);
  const PowerTerms<Digits> terms = node.isolating(1, root.below);
  const Fraction right{ring.product_of_powers({{root.above, terms[0].exponent}}),
                       ring.product_of_powers(terms)};
  split_root(leaves, node.halves[0],
             {ring.multiply(root.above, right.below), ring.multiply(root.below, right.above)}, ring);
  split_root(leaves, node.halves[1], right, ring);
}

// Montgomery's trick: one inversion, of the product of all the divisors.
std::vector<Digits> divide_all(const std::vector<Fraction>& fractions, const ConstantTimeModulus& ring) {
  std::vector<Digits> before{Digits{1}}, quotients(fractions.size());
  for (const Fraction& fraction : fractions) before.push_back(ring.multiply(before.back(), fraction.below));
  Digits inverse = ring.inverse(before.back());
  if (inverse.empty()) inverse = {0};  // The roots then fail their check.
  for (u64 i = fractions.size(); i-- > 0;) {
    quotients[i] = ring.multiply(fractions[i].above, ring.multiply(inverse, before[i]));
    inverse = ring.multiply(inverse, fractions[i].below);
  }
  return quotients;
}

}  // namespace

OrdinaryKey::OrdinaryKey(const std::vector<PrimePower>& factors) : n_(product_but(factors)) {
  for (u64 i = 0; i < factors.size(); ++i) {
    factors_.push_back({ConstantTimeModulus(factors[i].prime),
                        ConstantTimeModulus(product_but({&factors[i], 1})),
                        factors[i].power,
                        product_but(factors, i),
                        {},
                        {}});
  }
}

const RootExponents& OrdinaryKey::Factor::exponents_for(const mpz_class& e) const {
  return exponents.try_emplace(e, prime.limbs(), e).first->second;
}

Digits OrdinaryKey::Factor::inverse_root(ConstLimbs u, const mpz_class& e) const {
  return prime.power(prime.reduce(u), exponents_for(e).inverse_root, bit_length(prime.limbs()));
}

Digits OrdinaryKey::Factor::root(ConstLimbs c, const mpz_class& e) const {
  if (power > 1) return root_over(c, e, {1});
  const Digits& d = exponents_for(e).root;
  const bool rebalanced = limbs_of(e).size() > d.size();
  return prime.power(prime.reduce(c), d, bit_length(rebalanced ? d : prime.limbs()));
}

// The root of c, over y. Modulo p, the inverse root of x^(e - 1) z^e, times x, is the root of x over z. For z
// = y e x that is 1 over the derivative of (y m)^e, so it gives both the first m and the factor in Newton's
// steps.
Digits OrdinaryKey::Factor::root_over(ConstLimbs c, const mpz_class& e, const Digits& y) const {
  const Digits x = prime.reduce(c);
  const auto over = [&](const Digits& z) {
    return prime.multiply(inverse_root(prime.product_of_powers({{prime.multiply(x, z), e - 1}, {z, 1}}), e),
                          x);
  };
  if (power == 1) return over(y);
  const Digits ex = prime.multiply(x, limbs_of(e)), step = over(prime.multiply(y, ex));
  Digits m = ring.reduce(prime.multiply(step, ex));
  for (u64 k = 1; k < power; ++k) {
    const Digits error = ring.subtract(ring.reduce(c), ring.product_of_powers({{ring.multiply(y, m), e}}));
    m = ring.add(m, ring.multiply(step, error));
  }
  return m;
}

std::vector<Digits> OrdinaryKey::interpolate(
    const std::function<std::vector<Digits>(const Factor&)>& parts) const {
  std::vector<Digits> sums;
  for (const Factor& factor : factors_) {
    if (factor.coefficient.empty()) factor.coefficient = factor.ring.inverse(factor.cofactor);
    CHECK(!factor.coefficient.empty());
    const std::vector<Digits> values = parts(factor);
    sums.resize(values.size(), Digits(modulus().size()));
    for (u64 i = 0; i < values.size(); ++i)
      sums[i] =
          n_.add(sums[i], n_.multiply(factor.ring.multiply(values[i], factor.coefficient), factor.cofactor));
  }
  return sums;
}

Digits OrdinaryKey::crt_root(ConstLimbs c, const mpz_class& e) const {
  return interpolate([&](const Factor& factor) { return std::vector<Digits>{factor.root(c, e)}; })[0];
}

Digits OrdinaryKey::inverse_free_root(ConstLimbs c, const mpz_class& e) const {
  Digits r(modulus().size() + 2), sum(modulus().size());
  random_bytes(writable_bytes_of(r));
  for (const Factor& factor : factors_) {
    const Digits y = factor.ring.multiply(factor.ring.reduce(r), factor.cofactor);
    sum = n_.add(sum, n_.multiply(factor.root_over(c, e, y), factor.cofactor));
  }
  return n_.multiply(sum, r);
}

std::vector<Digits> OrdinaryKey::batch_roots(const PowerTerms<Digits>& batch) const {
  return interpolate([&](const Factor& factor) {
    const Tree tree = tree_in(factor.ring, batch);
    std::vector<Fraction> leaves;
    split_root(leaves, tree, {factor.root(tree.value, tree.exponent), {1}}, factor.ring);
    return divide_all(leaves, factor.ring);
  });
}

std::vector<Digits> OrdinaryKey::inverse_free_batch_roots(const PowerTerms<Digits>& batch) const {
  return interpolate([&](const Factor& factor) {
    CHECK(factor.power == 1);
    const Tree tree = tree_in(factor.ring, batch);
    std::vector<Digits> roots;
    tree.roots_from_inverse(roots, factor.inverse_root(tree.value, tree.exponent), product_in(factor.ring));
    return roots;
  });
}

}  // namespace pqrsa
