#include "jobs/key_use/ordinary_use.h"

#include <fmt/format.h>

#include "jobs/key_use/private_key.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {
namespace {

constexpr const char* kModulusName = "work/modulus.h5";
constexpr const char* kRootsName = "work/result.h5";

mpz_class power_of(const mpz_class& x, const mpz_class& e, const mpz_class& n) {
  mpz_class power;
  mpz_powm(power.get_mpz_t(), x.get_mpz_t(), e.get_mpz_t(), n.get_mpz_t());
  return power;
}

OrdinaryKey checked_key(const KeyInfo& info, const PrimeSource& source) {
  OrdinaryKey key(source.prime_powers());
  if (!info.has_modulus(key.modulus())) throw WrongResult("the primes do not multiply to the key's modulus");
  return key;
}

// A power modulo N takes a product and a reduction for most bits of its exponent.
Cost::Products powering(u64 limbs, u64 exponent_bits) { return {3 * real(exponent_bits), limbs, limbs}; }

struct OrdinaryModulus {
  static constexpr const char* kOperation = "ordinary_modulus";
  u64 limbs = 0;

  Cost cost() const { return {.products = {{1, limbs, limbs}}, .written_limbs = limbs}; }
  void run(const TaskEnvironment& env, const KeyInfo& info, const PrimeSource& source, const Task& task,
           TaskContext& context) const {
    env.publish(task, context, checked_key(info, source).modulus());
  }
};
PQRSA_PARTIAL_RECORD(OrdinaryModulus, (limbs))

struct Radicand {
  std::string name;
  u64 exponent = 0;  // Only under a batch key.
};
PQRSA_RECORD(Radicand, name, exponent)

struct OrdinaryRoots {
  static constexpr const char* kOperation = "ordinary_roots";
  std::vector<Radicand> radicands;
  bool published = false;
  u64 primes = 0, result_limbs = 0;

  Cost cost() const {
    return {.items = {{kPrimeRoots, primes}}, .read_limbs = result_limbs, .written_limbs = result_limbs};
  }
  void run(const TaskEnvironment& env, const KeyInfo& info, const PrimeSource& source, const Task& task,
           TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(OrdinaryRoots, (primes, result_limbs), radicands, published)

void OrdinaryRoots::run(const TaskEnvironment& env, const KeyInfo& info, const PrimeSource& source,
                        const Task& task, TaskContext& context) const {
  const bool rebalanced = info.params.crt_bits != 0;
  const u64 limbs = info.modulus_limbs();
  PowerTerms<Digits> batch;
  for (const Radicand& entry : radicands)
    batch.push_back({digits_of(Operand(env, entry.name).read(0, limbs)), info.exponent(entry.exponent)});
  const OrdinaryKey key = checked_key(info, source);
  for (const PowerTerm<Digits>& term : batch) {  // A batch divides by its members.
    if (needs_unit(info.params, batch.size() > 1) && gcd(to_mpz(term.base), to_mpz(key.modulus())) != 1)
      throw not_a_unit();
  }
  const auto& [c, e] = batch[0];
  const std::vector<Digits> roots =
      batch.size() > 1 ? key.batch_roots(batch)
                       : std::vector<Digits>{rebalanced ? key.crt_root(c, e) : key.inverse_free_root(c, e)};

  Natural all(roots.size() * limbs);
  for (u64 i = 0; i < roots.size(); ++i) {
    const Digits again =
        rebalanced && !published
            ? checked_key(info, source).crt_root(c, e)
            : ConstantTimeModulus(key.modulus()).product_of_powers({{roots[i], batch[i].exponent}});
    const Digits& expected = rebalanced && !published ? roots[i] : batch[i].base;
    if (!equal_secrets(bytes_of(again), bytes_of(expected))) throw WrongResult("a root failed its check");
    assign(all.slice(i * limbs, limbs), roots[i]);
  }
  env.publish(task, context, all);
}

// e is odd, so the power of -x checks that of x.
struct LongPower {
  static constexpr const char* kOperation = "long_power";
  Operand::Name base, modulus;

  Cost cost() const {
    return {.products = {powering(modulus.limbs, 2 * modulus.limbs * kLimbBits)},
            .read_limbs = 2 * modulus.limbs,
            .written_limbs = modulus.limbs};
  }
  std::vector<std::string> operands() const { return {base.name, modulus.name}; }

  void run(const TaskEnvironment& env, const KeyInfo& info, const Task& task, TaskContext& context) const {
    const auto read = [&](const Operand::Name& operand) {
      return to_mpz(Operand(env, operand.name).read(0, modulus.limbs));
    };
    const mpz_class x = read(base), n = read(modulus), power = power_of(x, info.exponent(), n);
    if ((power + power_of(n - x, info.exponent(), n)) % n != 0) throw WrongResult("a power failed its check");
    Natural value(modulus.limbs);
    assign(value, limbs_of(power));
    env.publish(task, context, value);
  }
};
PQRSA_RECORD(LongPower, base, modulus)

}  // namespace

Stored ordinary_modulus(const Graph& graph, const KeyInfo& info) {
  return {
      task_node(graph.in_stage("product").task(kModulusName).doing(OrdinaryModulus{info.modulus_limbs()})),
      info.modulus_limbs()};
}

std::vector<Stored> ordinary_roots(const Graph& graph, const KeyInfo& info, const PowerTerms<Stored>& batch,
                                   bool published) {
  const Graph stage = graph.in_stage("roots");
  const u64 limbs = info.modulus_limbs();
  OrdinaryRoots step{{}, published, info.params.primes, batch.size() * limbs};
  std::vector<Stored> values;
  for (const auto& [c, e] : batch) {
    step.radicands.push_back({c.node.name, info.params.exponents.empty() ? 0 : e.get_ui()});
    values.push_back(c);
  }
  const Task task = stage.task(kRootsName).doing(step);
  const Stored all = kept({task_node(task, nodes_of(values)), batch.size() * limbs});
  if (batch.size() == 1) return {all};
  for (u64 i = 0; i < batch.size(); ++i)
    values[i] = kept(stage.slice(fmt::format("work/root-{}.h5", i), all, i * limbs, limbs));
  return values;
}

Stored long_power(const Graph& graph, const std::string& name, const Stored& x, const Stored& n) {
  return {task_node(graph.task(name).doing(LongPower{name_of(x), name_of(n)}), {x.node, n.node}), n.limbs};
}

void add_ordinary_operations(Operations& operations, const TaskEnvironment& env, const KeyInfo& info,
                             const std::optional<PrimeSource>& source) {
  add_steps<LongPower>(operations, env, info);
  if (source) add_steps<OrdinaryModulus, OrdinaryRoots>(operations, env, info, *source);
}

}  // namespace pqrsa
