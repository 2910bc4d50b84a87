#include "jobs/keygen/prime_batches.h"

#include <fmt/format.h>

#include "jobs/keygen/own_key.h"
#include "math/primes/candidates.h"
#include "math/primes/primality.h"
#include "storage/run/ownership.h"
#include "storage/run/upgrade.h"

namespace pqrsa {
namespace {

std::vector<Hint> hints_of_run(const JobSetup& setup, const KeyLayout& layout, const Secret& seed,
                               PrimeRange range) {
  const RunView from = open_parent(layout.from_dir, setup.run.seed_file()).first;
  const KeyLayout theirs = KeyLayout::of(from);
  try {
    const Streams streams = Streams::of(seed, theirs.params);
    if (streams.key.bytes == Streams::of(seed, layout.params).key.bytes &&
        theirs.batch_primes == layout.batch_primes) {
      const Store store = setup.store_of(from, seed);
      if (from.manifest().began_unsigned())
        require_fitting_hints(store, theirs, streams, range.first / theirs.batch_primes);
      return stored_hints(store, theirs)(range.first, range.count);
    }
  } catch (const BadShard& error) {  // The master would look for it in this run.
    throw Error(Status::kStorage, (layout.from_dir / error.what()).string(),
                "run `pqrsa repair` on that run, then resume this one");
  }
  throw Error(Status::kUsage, layout.from_dir.string() + " is no longer the run that this one was made from",
              "restore it, or move it away");
}

struct AdoptHints {
  static constexpr const char* kOperation = "adopt_hints";
  PrimeRange range;
  bool in_key = false;

  Cost cost() const { return {.written_limbs = ceil_div(range.count * sizeof(Hint), kLimbBytes)}; }

  void run(const JobSetup& setup, const Store& store, const Secret& seed, const Task& task,
           TaskContext& context) const {
    const KeyLayout layout = KeyLayout::of(setup.run);
    const std::vector<Hint> hints = in_key ? own_secret_key(layout, seed).hints(range.first, range.count)
                                           : hints_of_run(setup, layout, seed, range);
    context.publish(*write_shard(store, task.name, as_limbs(hints)));
  }
};
PQRSA_RECORD(AdoptHints, range, in_key)

}  // namespace

std::optional<Task> adoption_task(const KeyLayout& layout, u64 batch) {
  const std::string name = KeyLayout::hints_name(batch);
  const bool in_key = !layout.run_dir.empty() && seems_to_exist(layout.run_dir / kSecretKeyFile);
  if (!in_key && (layout.from_dir.empty() || !seems_to_exist(layout.from_dir / name))) return std::nullopt;
  return Task{.name = name,
              .stage = "confirm",
              .work = layout.batch(batch).count,
              .place = Placement::kAnywhere,
              .is_leaf = true}
      .doing(AdoptHints{layout.batch(batch), in_key});
}

void add_adoption_operation(Operations& operations, const JobSetup& setup, const Store& store,
                            const Secret& seed) {
  add_steps<AdoptHints>(operations, setup, store, seed);
}

std::pair<RunView, RunSecret> open_parent(const fs::path& dir, const fs::path& seed_file) {
  const RunView run = RunView::open(dir);
  run.require_job(kKeygenJob);
  if (needs_upgrade(run) && others_can_write(dir / kManifestFile)) throw needs_adoption(run);
  require_unwritable(dir / kManifestFile);
  return {run, RunSecret::of(run, {.seed_file = seed_file, .makes_key = true})};
}

void require_fitting_hints(const Store& store, const KeyLayout& layout, const Streams& streams, u64 batch) {
  constexpr u64 kSamples = 4;
  const PrimeRange range = layout.batch(batch);
  const ShardReader shard(store, KeyLayout::hints_name(batch));
  bool fit = shard.limbs() == pack_positions(streams, std::vector<u64>(range.count)).size();
  const std::vector<u64> positions = fit ? read_positions(shard, streams, range.count) : std::vector<u64>();
  for (u64 i = range.count - std::min(kSamples, range.count); fit && i < range.count; ++i)
    fit = independent_test_vartime(
        regenerate_primes(streams, range.first + i, std::span(positions).subspan(i, 1)));
  if (fit) return;
  throw Error(Status::kUsage,
              fmt::format("{} does not fit its run's {}, which may have been edited",
                          store.path(KeyLayout::hints_name(batch)).string(), kManifestFile),
              "restore that, or start a new run; or, for a key, run `pqrsa repair --full`");
}

u64 leading_primes(const KeyLayout& layout) {
  const std::vector<fs::path> stored = list_folder(layout.run_dir / kHintsFolder);
  u64 batch = 0;
  while (batch < layout.batches() &&
         std::ranges::binary_search(stored, layout.run_dir / KeyLayout::hints_name(batch)))
    ++batch;
  return std::min(batch * layout.batch_primes, layout.params.primes);
}

}  // namespace pqrsa
