// The private-key operation of a small key, as a job in a folder.
#pragma once

#include "engine/integers/graph.h"
#include "engine/integers/linear_passes.h"
#include "jobs/key_use/private_key.h"
#include "jobs/scratch.h"
#include "tests/support/numbers.h"

namespace pqrsa {

class RootJob {
 public:
  static constexpr u64 kPrimes = 300, kKeyBytes = 32 * kPrimes;

  RootJob(const fs::path& dir, StoreOptions options) : env_({dir, Secret::random(), "job", options}) {
    mpz_class p = mpz_class(7) << 253;
    for (u64 i = 0; i < kPrimes; ++i) {
      do mpz_nextprime(p.get_mpz_t(), p.get_mpz_t());
      while (p % 3 != 2);
      assign(primes_.slice(4 * i, 4), limbs_of(p));
      n *= p;
    }
    env_.streams[kBlindingStream] = Secret::random();
    const PrimeSource source{
        params_,
        [this](PrimeRange range) { return copy_of(primes_.slice(4 * range.first, 4 * range.count)); },
        [](PrimeRange) { return u64{0}; }};
    add_private_operations(job.operations, env_, source);
    add_modular_operations(job.operations, env_);
    add_scan_operations(job.operations, env_);
    job.survey = [] { return std::vector<StageProgress>(); };
  }

  ScratchNeed need() const { return ScratchNeed::of_key_use(params_, true); }

  void ask_for(const mpz_class& c, bool inverse, const std::function<ScratchPolicy(const Fleet&)>& scratch) {
    job.operations["input"] = [this, c](const Task& task, TaskContext& context) {
      env_.publish(task, context, limbs_of(c));
    };
    const Node input = task_node({.name = "work/input.h5", .operation = "input"});
    job.goal = [=, this](const Fleet& all) {
      const KeyInfo info{params_, bit_length(limbs_of(n))};
      const PrivateKey key(graph_in_run(env_.store.root, all, {}, scratch(all)), info);
      const PrivateKey::Root root = key.root({input, info.modulus_limbs()}, 3, inverse);
      return after({root.value.node}, {group_node("checked", {root.check})}).node;
    };
  }

  mpz_class root() const { return to_mpz(Operand(env_, kRootName).read(0, 4 * kPrimes + 1)); }
  mpz_class cube(const mpz_class& x) const { return x * x * x % n; }
  mpz_class random_root() const { return to_mpz(random_limbs(4 * kPrimes, 1)) % n; }

  mpz_class n = 1;
  Job job;

 private:
  KeyParams params_{.primes = kPrimes, .prime_bits = 256};
  Natural primes_{4 * kPrimes};
  TaskEnvironment env_;
};

}  // namespace pqrsa
