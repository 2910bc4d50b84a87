#include "jobs/keygen.h"

#include <fmt/format.h>

#include "jobs/key_writing.h"
#include "jobs/prime_batches.h"
#include "jobs/product_tree.h"
#include "primes/sieve.h"

namespace pqrsa {
namespace {

// All the primes come first in the walk, so the tree begins only when no batch is left to hand out.
Node whole_key(const KeyLayout& layout, const KeyWriting& writing, const Planner& planner) {
  const auto tree = std::make_shared<ProductTree>(layout, planner, std::bind_front(hint_nodes, layout));
  const Nodes hints{group_node("all hints", hint_nodes(layout, {0, layout.params.primes}))};
  const Node public_key = writing.public_key_node(tree->root(), hints);
  return group_node("key", hints + Nodes{public_key, KeyWriting::secret_key_node(public_key, hints)});
}

void announce(const fs::path& run_dir) {
  const KeyInfo info = SecretKey::open(run_dir / kSecretKeyFile).info();
  fmt::print("{}\npublic key:  {}\nsecret key:  {}\nfingerprint: {}\n", info.params.describe(),
             (run_dir / kPublicKeyFile).string(), (run_dir / kSecretKeyFile).string(), info.fingerprint);
}

}  // namespace

Manifest keygen_manifest(const KeyParams& params, const Settings& settings) {
  const KeyLayout layout = KeyLayout::choose(params, settings);
  return {.job = "keygen",
          .params = params.to_json(),
          .layout = {{"batch_primes", layout.batch_primes},
                     {"stored_level", layout.stored_level},
                     {"segment_size", settings.segment_bytes}}};
}

Job keygen_job(const JobSetup& setup) {
  const KeyLayout layout = KeyLayout::of(setup.run);
  const Secret seed = setup.run.seed(setup.settings.seed_file);
  const Streams streams = Streams::of(seed, layout.params);
  const Workshop workshop(setup.store_of(setup.run, seed));
  const KeyWriting writing(layout, workshop.store);
  const fs::path dir = setup.run.dir();

  Job job;
  job.goal = [=, policy = setup.settings.big_node_policy()](const Fleet& fleet) {
    return whole_key(layout, writing, Planner(fleet, policy));
  };
  job.survey = [=] {
    std::vector<Meter> meters = survey_batches(dir, layout);
    meters.push_back(survey_tree(dir, layout.params.primes));
    meters.push_back(writing.survey(dir));
    return meters;
  };
  job.finish = [dir] { announce(dir); };

  add_tree_operations(job.operations, workshop, streams, stored_hints(workshop.store, layout));
  for (auto& [name, operation] : job.operations) {  // The tree needs the memory that the sieve kept.
    operation = [multiply = operation](const Task& task, TaskContext& context) {
      drop_primorials();
      multiply(task, context);
    };
  }
  add_batch_operations(job.operations, setup, workshop.store, streams);
  writing.add_operations(job.operations, workshop, seed, setup.run.manifest().seed_file);
  return job;
}

}  // namespace pqrsa
