#include "jobs/known_hints.h"

namespace pqrsa {
namespace {

std::vector<Hint> hints_of_key(const KeyLayout& layout, const fs::path& seed_file, PrimeRange range) {
  const SecretKey key = SecretKey::open(layout.run_dir / kSecretKeyFile);
  key.unlock(seed_file);
  if (key.holds_primes() || key.info().params.lines() != layout.params.lines()) {
    throw DamagedFile(key.body().path(), "it is another key than this run's");
  }
  return key.hints(range.first, range.count);
}

std::vector<Hint> hints_of_run(const JobSetup& setup, const KeyLayout& layout, const Secret& seed,
                               PrimeRange range) {
  const Run from = Run::open(layout.from_dir);
  const KeyLayout theirs = KeyLayout::of(from);
  try {
    if (Streams::of(seed, theirs.params).key.bytes == Streams::of(seed, layout.params).key.bytes) {
      return stored_hints(setup.store_of(from, seed), theirs)(range.first, range.count);
    }
  } catch (const BadShard& error) {  // The master would look for it in this run.
    throw Error(Status::kStorage, (layout.from_dir / error.what()).string(),
                "run `pqrsa repair` on that run, then resume this one");
  }
  throw Error(Status::kUsage, layout.from_dir.string() + " is no longer the run that this one was made from",
              "restore it, or move it away");
}

}  // namespace

std::optional<Task> adoption_task(const KeyLayout& layout, u64 batch) {
  const std::string name = KeyLayout::hints_name(batch);
  const bool in_key = !layout.run_dir.empty() && seems_to_exist(layout.run_dir / kSecretKeyFile);
  if (!in_key && (layout.from_dir.empty() || !seems_to_exist(layout.from_dir / name))) return std::nullopt;
  return Task{.name = name,
              .operation = "adopt_hints",
              .args = {{"range", layout.batch(batch)}, {"in_key", in_key}},
              .stage = "confirm",
              .work = layout.batch(batch).count,
              .place = Place::kAnywhere};
}

void add_adoption_operation(Operations& operations, const JobSetup& setup, const Store& store,
                            const Secret& seed) {
  operations["adopt_hints"] = [=, layout = KeyLayout::of(setup.run)](const Task& task, TaskContext& context) {
    const PrimeRange range = task.args.at("range");
    const std::vector<Hint> hints = task.args.at("in_key") == true
                                        ? hints_of_key(layout, setup.settings.seed_file, range)
                                        : hints_of_run(setup, layout, seed, range);
    context.publish(*write_shard(store, task.name, as_limbs(hints), Json::object()));
  };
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
