#include "jobs/key_use/private_key.h"

#include "base/threads.h"
#include "jobs/keygen/key_layout.h"
#include "math/arith/roots.h"
#include "math/arith/tree.h"

namespace pqrsa {
namespace {

// In product trees of the same leaves.
constexpr double kSumTrees = 1.6, kDescentTrees = 1.9, kCombiningTrees = 1.6;

// A number this much longer than its modulus is uniform modulo that, to within 2^-128.
constexpr u64 kBlindingExcessLimbs = 2;

// Replaces each value v by (v + 1) times its factor's blinding, modulo that factor.
// Secret: the values, the factors and the blindings. Public: each factor's length.
void blind(Limbs values, ConstLimbs factors, const Leaf& leaf, const Secret& key) {
  constexpr u64 kPiece = 256;
  const u64 width = leaf.factor_limbs, drawn = width + kBlindingExcessLimbs;
  parallel_for(ceil_div(leaf.range.count, kPiece), [&](u64 piece) {
    const u64 first = piece * kPiece, count = std::min(kPiece, leaf.range.count - first);
    Natural blindings(count * drawn), product(drawn + width);
    Natural scratch(
        std::max({mpn_sec_mul_itch(mp_size(drawn), mp_size(width)), mpn_sec_add_1_itch(mp_size(width)),
                  mpn_sec_div_r_itch(mp_size(product.size()), mp_size(width))}));
    Keystream(key).read_limbs(blindings, 0, (leaf.range.first + first) * drawn);
    for (u64 i = 0; i < count; ++i) {
      const Limbs value = values.subspan((first + i) * width, width);
      const ConstLimbs factor = trimmed(factors.subspan((first + i) * width, width));
      mpn_sec_add_1(value.data(), value.data(), mp_size(width), 1, scratch.data());
      mpn_sec_mul(product.data(), &blindings[i * drawn], mp_size(drawn), value.data(), mp_size(width),
                  scratch.data());
      mpn_sec_div_r(product.data(), mp_size(product.size()), factor.data(), mp_size(factor.size()),
                    scratch.data());
      assign(value, product.slice(0, factor.size()));
    }
  });
}

// The blinding is a unit, so a value is zero modulo its prime just where the input is. Whoever chose the
// input knows that already.
void require_units(ConstLimbs values, ConstLimbs primes, u64 count) {
  const u64 width = values.size() / count, prime_width = primes.size() / count;
  parallel_for(count, [&](u64 i) {
    const Digits rest = ConstantTimeModulus(primes.subspan(i * prime_width, prime_width))
                            .reduce(values.subspan(i * width, width));
    if (equal_secrets(bytes_of(rest), bytes_of(Digits(rest.size())))) throw not_a_unit();
  });
}

Cost leaf_cost(const Leaf& leaf, double trees) {
  const u64 limbs = leaf.product_limbs + 1;
  Cost cost = with_subtree({.passed_limbs = limbs, .written_limbs = limbs}, leaf.range.count,
                           leaf.factor_limbs, trees);
  cost.products.push_back(
      {4 * real(leaf.range.count), leaf.factor_limbs, leaf.factor_limbs});  // For `blind`.
  return cost;
}

}  // namespace

Error not_a_unit() {
  return {Status::kRejected,
          "an input is rejected: its integer shares a factor with N, so no root of it can be checked",
          "unless it is zero, whoever made it knows a factor of N: replace the key"};
}

u64 Leaf::bytes(const KeyParams& params, u64 count) {
  return tree_bytes(count, params.factor_limbs()) + 4 * count * params.factor_limbs() * kLimbBytes;
}

// The product's arithmetic is priced with its own task.
Cost SumBlindings::cost() const {
  Cost cost = leaf_cost(leaf, kSumTrees);
  cost.items.erase(kRegeneratedPrimes);
  cost.held_limbs = 2 * cost.written_limbs;
  return cost;
}

void SumBlindings::run(const TaskEnvironment& env, const PrimeSource& source, const Task& task,
                       TaskContext& context) const {
  const ExpectedResidue expected_residue = expected_residue_of_primes(env, source, leaf.range);
  Natural primes = source.factors(leaf.range), blindings(primes.size());
  assign(blindings, {});
  blind(blindings, primes, leaf, env.streams.at(kBlindingStream));
  const ProductAndSum both = product_and_sum(std::move(primes), blindings, leaf.factor_limbs);
  env.check(product, both.product.slice(0, leaf.product_limbs), expected_residue);
  write_integer(env.store, product, both.product.slice(0, leaf.product_limbs), expected_residue)->publish();
  env.publish(task, context, both.sum.slice(0, leaf.product_limbs + 1));
}

Cost TakeRoots::cost() const {
  Cost cost = leaf_cost(leaf, 1 + kDescentTrees + kCombiningTrees);
  cost.items[kPrimeRoots] = leaf.range.count;
  cost.read_limbs = leaf.product_limbs;
  return cost;
}

// Its three parts are timed as the stages that they belong to.
void TakeRoots::run(const TaskEnvironment& env, const PrimeSource& source, const Task& task,
                    TaskContext& context) const {
  const PrimeRange range = leaf.range;
  const Natural primes = source.factors(range);
  const Tree tree(primes, leaf.factor_limbs, spare_bytes);
  Natural values;
  try {
    values = tree.remainders(Operand(env, fraction).read(0, primes.size() + kFractionGuardLimbs));
  } catch (const WrongResult&) {  // The fault may lie anywhere on the way down.
    throw CheckEquation{.estimates = estimates}.investigate(
        env, BadShard::missing(fraction, "failed its check at the leaves"));
  }
  context.account({.stage = "remainders", .from = 0});
  const KeyParams& params = source.params;
  const mpz_class e(exponent);
  if (needs_unit(params, inverse))
    require_units(values, params.powers.empty() ? ConstLimbs(primes) : ConstLimbs(source.primes(range)),
                  range.count);
  std::vector<u64> powers;
  for (u64 i = 0; i < range.count && !params.powers.empty(); ++i)
    powers.push_back(params.power_of(range.first + i));
  // A dummy key has no roots. Zero has one modulo any number, and takes as long as any other value.
  if (params.dummy) assign(values, {});
  values = powers.empty()
               ? inverse_roots(values, primes, params.prime_bits, e)
               : lifted_inverse_roots(values, primes, powers, source.primes(range), params.prime_bits, e);
  blind(values, primes, leaf, env.streams.at(kBlindingStream));
  context.account({.level = 0, .from = 1});
  const Natural sum = tree.combine(values);
  env.publish(task, context, sum.slice(0, leaf.product_limbs + 1), {.stage = "interpolation", .from = 2});
}

}  // namespace pqrsa
