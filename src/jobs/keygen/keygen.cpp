#include "jobs/keygen/keygen.h"

#include <fmt/format.h>
#include <set>

#include "base/units.h"
#include "engine/integers/graph.h"
#include "engine/integers/tile_plan.h"
#include "jobs/keygen/key_writing.h"
#include "jobs/keygen/own_key.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/keygen/product_tree.h"
#include "jobs/scratch.h"
#include "math/arith/tree.h"
#include "math/factoring/attack_costs.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

// The shards that a repair has set aside, but for products that a larger one has made needless.
Node lost_parts(const KeyLayout& layout, const Graph& graph, const std::vector<std::string>& lost) {
  const u64 primes = layout.params.primes;
  const auto tree = std::make_shared<ProductTree>(layout, graph, std::bind_front(hint_nodes, layout));
  const std::set<std::string> names(lost.begin(), lost.end());
  Nodes nodes;
  for (u64 batch = 0; batch < layout.batches(); ++batch) {
    if (names.contains(KeyLayout::hints_name(batch))) nodes = nodes + hint_nodes(layout, layout.batch(batch));
  }
  std::vector<TreePosition> covered = highest_stored(layout.run_dir, kTreeFolder, primes), places;
  for (const std::string& name : names) {
    if (const std::optional<TreePosition> place = TreePosition::named(name, kTreeFolder, primes))
      places.push_back(*place);
  }
  std::ranges::sort(places, std::greater(), &TreePosition::level);
  for (const TreePosition place : places) {
    if (std::ranges::any_of(covered, [&](TreePosition above) { return above.covers(place); })) continue;
    covered.push_back(place);
    nodes = nodes + Nodes{tree->at(place).node};
  }
  return group_node("lost", nodes);
}

// Only a warning: the primes may be found on other nodes and disks than those that multiply them.
void warn_if_the_tree_cannot_fit(const KeyLayout& layout, const Planner& planner, const StageProgress& tree) {
  const KeyParams& params = layout.params;
  const u64 half = params.product_limbs(ceil_div(params.primes, 2));
  const u64 whole_bytes = product_of_bytes(2 * half);
  if (tree.done != 0) return;  // By then some of that disk is in use.
  const bool in_memory =
      planner.fits_ordinary_worker(whole_bytes) || whole_bytes <= planner.policy().memory_bytes;
  const std::optional<TilePlan> plan = TilePlan::choose({half, half, 2 * half}, planner.most_memory_bytes());
  if (!in_memory && !plan) {
    say(fmt::format("warning: the top of the tree will need --memory {} or more",
                    format_size(least_memory_for_tiles(half, half))));
  }
  const u64 needed =
      params.key_bytes() + std::min(planner.scratch().product_bytes,
                                    in_memory || !plan || planner.way(plan->sizes, {}, false).exchange
                                        ? params.key_bytes()
                                        : plan->scratch_bytes());
  if (const u64 free = fs::space(layout.run_dir).available; free < needed) {
    say(fmt::format("warning: the top of the tree will need {} of disk, and {} has {} free",
                    format_size(needed), layout.run_dir.string(), format_size(free)));
  }
}

void announce_key(const fs::path& run_dir, const KeyInfo& info) {
  fmt::print("{}\npublic key:  {}\nsecret key:  {}\nfingerprint: {}\n", info.params.describe(),
             (run_dir / kPublicKeyFile).string(), (run_dir / kSecretKeyFile).string(), info.fingerprint);
  if (!info.params.dummy) fmt::print("security:    {}\n", security_summary(info.params));
}

Node any_hints(const KeyLayout& layout, const std::string& name, PrimeRange range) {
  const Nodes hints = hint_nodes(layout, range);
  return {.name = name,
          .recipe = [hints] { return Recipe{.inputs = hints, .in_any_order = true}; },
          .stored = false};
}

// Jobs that share a search each take its batches in an order of their own. These do so a part at a time, so
// that a search which is cut short leaves few gaps, and most of its primes can make a smaller key.
Node hints_by_parts(const KeyLayout& layout) {
  constexpr u64 kMostParts = 32, kLeastPartBatches = 128;
  const u64 primes = layout.params.primes,
            step = std::max(kLeastPartBatches, ceil_div(layout.batches(), kMostParts)) * layout.batch_primes;
  return group_node("parts of the search", Nodes(ceil_div(primes, step), [=](u64 i) {
                      return any_hints(layout, fmt::format("hints of part {}", i),
                                       {i * step, std::min(step, primes - i * step)});
                    }));
}

}  // namespace

// All the primes come first in the walk, so the tree begins only when no batch is left to hand out.
Node whole_key(const KeyLayout& layout, const Graph& graph) {
  const auto tree = std::make_shared<ProductTree>(layout, graph, std::bind_front(hint_nodes, layout));
  const Nodes hints{any_hints(layout, "all hints", {0, layout.params.primes})};
  const KeyWriting writing(layout, graph.segment_limbs());
  const Node public_key = writing.public_key_node(tree->root(), hints);
  return group_node("key", {public_key, writing.secret_key_node(public_key, hints)});
}

Manifest keygen_manifest(const KeyParams& params, const Settings& settings) {
  const KeyLayout layout = KeyLayout::choose(params, settings);
  ScratchNeed::of_keygen(params).share_out(settings);
  return {.job = kKeygenJob,
          .params = document_of(params),
          .layout = SearchLayout{layout.batch_primes, settings.segment_bytes, layout.stored_level}};
}

Job keygen_job(const JobSetup& setup) {
  KeyLayout layout = KeyLayout::of(setup.run);
  layout.batch_parts = setup.settings.batch_parts;
  const Secret& seed = setup.run.secret();
  const Streams streams = Streams::of(seed, layout.params);
  const TaskEnvironment env(setup.store());
  const KeyWriting writing(layout, env.store.options.segment_limbs);
  const fs::path dir = setup.run.dir();

  const bool primes_only = setup.settings.primes_only && !file_exists(dir / kPublicKeyFile);
  const auto is_key_file = [](const std::string& name) {
    return name == kPublicKeyFile || name == kSecretKeyFile;
  };
  const bool repairs_parts = setup.lost && std::ranges::none_of(*setup.lost, is_key_file);
  Job job{.partial = primes_only || repairs_parts, .leaves_only = primes_only};
  const auto scratch =
      ScratchNeed::of_keygen(layout.params).apply_to(job, setup.settings, env.store.options.segment_limbs);
  job.goal = [=, policy = big_node_policy(setup.settings), lost = setup.lost](const Fleet& fleet) {
    if (primes_only) return hints_by_parts(layout);
    const Graph graph = graph_in_run(dir, fleet, policy, scratch(fleet));
    if (repairs_parts) return lost_parts(layout, graph, *lost);
    warn_if_the_tree_cannot_fit(layout, graph.planner(), survey_tree(dir, layout.params.primes));
    return whole_key(layout, graph);
  };
  job.outline = [=, policy = big_node_policy(setup.settings)](const Fleet& fleet) {
    return whole_key(layout, {Planner(fleet, policy, scratch(fleet)), std::make_shared<PlanStore>()});
  };
  job.survey = [=] {
    std::vector<StageProgress> meters = survey_batches(dir, layout);
    meters.push_back(survey_tree(dir, layout.params.primes));
    meters.push_back(writing.survey(dir));
    return meters;
  };
  // A key file that was there before this job has not been read back by it.
  const bool found_key = env.store.has(kPublicKeyFile) || env.store.has(kSecretKeyFile);
  job.finish = [=, run = setup.run] {
    if (primes_only) throw Error(Status::kStopped, "all the primes are found");
    run.secure_seed();
    if (repairs_parts) return fmt::print("repaired: what was lost is computed again\n");
    for (const char* name : {kPublicKeyFile, kSecretKeyFile}) env.store.await(name);
    const KeyInfo info = own_key(layout, run.secret(), found_key);
    if (found_key) keep_secret_key(dir, dir / kSecretKeyFile);
    announce_key(dir, info);
  };

  add_tree_operations(job.operations, env,
                      PrimeSource::from_hints(layout.params, seed, stored_hints(env.store, layout)));
  add_batch_operations(job, setup, layout, env.store, streams);
  add_adoption_operation(job.operations, setup, env.store, seed);
  writing.add_operations(job.operations, env, seed, setup.run.lasting_seed_path());
  return job;
}

}  // namespace pqrsa
