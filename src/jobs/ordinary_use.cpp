#include "jobs/ordinary_use.h"

#include <fmt/format.h>

#include "jobs/private_key.h"

namespace pqrsa {
namespace {

constexpr const char* kModulusName = "work/modulus.h5";
constexpr const char* kRootsName = "work/result.h5";

void publish(const Workshop& workshop, const Task& task, TaskContext& context, ConstLimbs value) {
  context.publish(*write_integer(workshop.store, task.name, value, Pedigree{workshop.ring.of(value)}));
}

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

void take_roots(const Workshop& workshop, const KeyInfo& info, const PrimeSource& source, const Task& task,
                TaskContext& context) {
  const bool rebalanced = info.params.crt_bits != 0;
  const u64 limbs = info.modulus_limbs();
  PowerTerms<Digits> batch;
  for (const Json& entry : task.args.at("batch"))
    batch.push_back(
        {digits_of(Operand(workshop, entry.at("name")).read(0, limbs)), info.exponent(entry.at("exponent"))});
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
        rebalanced && task.args.at("published") == false
            ? checked_key(info, source).crt_root(c, e)
            : SilentModulus(key.modulus()).product_of_powers({{roots[i], batch[i].exponent}});
    const Digits& expected = rebalanced && task.args.at("published") == false ? roots[i] : batch[i].base;
    if (!equal_secrets(bytes_of(again), bytes_of(expected))) throw WrongResult("a root failed its check");
    assign(all.slice(i * limbs, limbs), roots[i]);
  }
  publish(workshop, task, context, all);
}

// e is odd, so the power of -x checks that of x.
void raise_to_long_power(const Workshop& workshop, const KeyInfo& info, const Task& task,
                         TaskContext& context) {
  const auto read = [&](const char* name) {
    return to_mpz(Operand(workshop, task.args.at(name)).read(0, info.modulus_limbs()));
  };
  const mpz_class x = read("x"), n = read("n"), power = power_of(x, info.exponent(), n);
  if ((power + power_of(n - x, info.exponent(), n)) % n != 0) throw WrongResult("a power failed its check");
  Natural value(info.modulus_limbs());
  assign(value, limbs_of(power));
  publish(workshop, task, context, value);
}

}  // namespace

Stored ordinary_modulus(const Graph& graph, const KeyInfo& info) {
  return {task_node(graph.in_stage("product").task(kModulusName, "ordinary_modulus", Json::object())),
          info.modulus_limbs()};
}

std::vector<Stored> ordinary_roots(const Graph& graph, const KeyInfo& info, const PowerTerms<Stored>& batch,
                                   bool published) {
  const Graph stage = graph.in_stage("roots");
  const u64 limbs = info.modulus_limbs();
  Json entries = Json::array();
  std::vector<Stored> values;
  for (const auto& [c, e] : batch) {
    entries.push_back({{"name", c.node.name}, {"exponent", info.params.exponents.empty() ? 0 : e.get_ui()}});
    values.push_back(c);
  }
  const Task task = stage.task(kRootsName, "ordinary_roots", {{"batch", entries}, {"published", published}});
  const Stored all = kept({task_node(task, nodes_of(values)), batch.size() * limbs});
  if (batch.size() == 1) return {all};
  for (u64 i = 0; i < batch.size(); ++i)
    values[i] = kept(stage.slice(fmt::format("work/root-{}.h5", i), all, i * limbs, limbs));
  return values;
}

Stored long_power(const Graph& graph, const std::string& name, const Stored& x, const Stored& n) {
  return {
      task_node(graph.task(name, "long_power", {{"x", x.node.name}, {"n", n.node.name}}), {x.node, n.node}),
      n.limbs};
}

void add_ordinary_operations(Operations& operations, const Workshop& workshop, const KeyInfo& info,
                             const std::optional<PrimeSource>& source) {
  operations["long_power"] = std::bind_front(raise_to_long_power, workshop, info);
  if (!source) return;
  operations["ordinary_roots"] = std::bind_front(take_roots, workshop, info, *source);
  operations["ordinary_modulus"] = [workshop, info, primes = *source](const Task& task,
                                                                      TaskContext& context) {
    publish(workshop, task, context, checked_key(info, primes).modulus());
  };
}

}  // namespace pqrsa
