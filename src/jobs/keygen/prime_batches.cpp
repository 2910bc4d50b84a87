#include "jobs/keygen/prime_batches.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <numeric>
#include <set>
#include <sstream>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "huge/planner.h"
#include "jobs/keygen/known_hints.h"
#include "primes/confirm.h"

namespace pqrsa {
namespace {

constexpr const char* kFoundFolder = "work/found";
constexpr const char* kCheckpointFolder = "work/checkpoints";

std::string found_name(u64 batch) { return fmt::format("{}/{:05}.h5", kFoundFolder, batch); }
std::string checkpoints_of(u64 batch) { return fmt::format("{}/{:05}", kCheckpointFolder, batch); }

// `part` counts from the batch's first stream.
std::string checkpoint_name(u64 batch, PrimeRange part, const std::string& writer) {
  return fmt::format("{}/{}-{}-{}.h5", checkpoints_of(batch), part.first, part.count, writer);
}

class BatchWorker;

u64 hint_limbs(u64 primes) { return ceil_div(primes * sizeof(Hint), kLimbBytes); }

struct SearchBatch {
  static constexpr const char* kOperation = "search";
  u64 batch = 0;
  PrimeRange part;
  u64 unfound = 0;  // None are left for the task that joins a batch's parts.
  bool whole = true;

  Cost cost() const {
    return {.searched_primes = unfound, .written_limbs = whole ? hint_limbs(part.count) : part.count};
  }
  void run(const std::shared_ptr<BatchWorker>& worker, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(SearchBatch, batch, part)

struct ConfirmBatch {
  static constexpr const char* kOperation = "confirm";
  u64 batch = 0, primes = 0;

  Cost cost() const { return {.confirmed_primes = primes, .written_limbs = hint_limbs(primes)}; }
  void run(const std::shared_ptr<BatchWorker>& worker, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(ConfirmBatch, batch)

// Of found hints and of checkpoints: the last host at work, and all that have a share.
struct SearchNote {
  std::string host;
  std::set<std::string> searchers;
};
PQRSA_RECORD(SearchNote, host, searchers)

struct HintsNote {
  std::string found_by, confirmed_by;
};
PQRSA_RECORD(HintsNote, found_by, confirmed_by)

// A part's result is a checkpoint like any other, so the batch's own task finds nothing left to search, and
// a job that cuts the batch otherwise loses nothing.
Node search_node(const KeyLayout& layout, u64 batch) {
  const u64 count = layout.batch(batch).count, step = ceil_div(count, layout.batch_parts);
  const auto task = [=](const std::string& name, PrimeRange part, u64 work) {
    return Task{.name = name, .stage = "primes", .work = work}.doing(
        SearchBatch{batch, part, work, part.count == count});
  };
  const Nodes parts = Nodes::alike(step == count ? 0 : ceil_div(count, step), [=](u64 i) {
    const PrimeRange part{i * step, std::min(step, count - i * step)};
    return task_node(task(checkpoint_name(batch, part, "whole"), part, part.count));
  });
  return task_node(task(found_name(batch), {0, count}, step == count ? count : 0), parts,
                   {named(checkpoints_of(batch))});
}

Node hints_node(const KeyLayout& layout, u64 batch) {
  const auto recipe = [layout, batch]() -> Recipe {
    if (std::optional<Task> adoption = adoption_task(layout, batch)) return {.task = std::move(adoption)};
    const u64 count = layout.batch(batch).count;
    const Task task{.name = KeyLayout::hints_name(batch), .stage = "confirm", .work = count};
    return {.inputs = {search_node(layout, batch)}, .task = task.doing(ConfirmBatch{batch, count})};
  };
  return {.name = KeyLayout::hints_name(batch),
          .recipe = recipe,
          .spent =
              [batch] {
                return Nodes{named(checkpoints_of(batch)), named(found_name(batch))};
              },
          .likeness = fmt::format("hints of {}", layout.batch(batch).count)};
}

// One rank's searches and confirmations.
class BatchWorker {
 public:
  BatchWorker(const JobSetup& setup, KeyLayout layout, Store store, Streams streams)
      : settings_(setup.settings),
        layout_(std::move(layout)),
        store_(std::move(store)),
        streams_(std::move(streams)),
        horizon_primes_(real(layout_.params.primes) / real(setup.ranks)) {}

  void search(u64 batch, PrimeRange part, const Task& task, TaskContext& context) {
    std::vector<u64> ids(part.count);
    std::iota(ids.begin(), ids.end(), layout_.batch(batch).first + part.first);
    std::set<std::string> hosts{host_name()};
    Search search(finder(), ids, read_checkpoints(batch, part, hosts));
    const SearchNote note{host_name(), hosts};

    // A record's place is the sum of the packed states, which only grows.
    std::vector<u64> saved = search.packed_states();
    u64 saved_found = search.found();
    const auto details = [&](const std::vector<u64>& states) {
      const u64 found =
          std::ranges::count_if(states, [](u64 state) { return StreamState::unpack(state).found; });
      return Details{.from = std::reduce(saved.begin(), saved.end()),
                     .work = found - std::exchange(saved_found, found),
                     .sieve_bounds_log2 = search.bounds_log2()};
    };
    const auto save = [&] {
      std::vector<u64> states = search.packed_states();
      if (states == saved) return;
      const auto checkpoint = write_shard(store_, checkpoint_name(batch, part, writer_), states, note);
      context.account(details(states));
      checkpoint->replace();
      saved = std::move(states);
    };

    // Half the interval goes to the wait between checkpoints, and half to the round under way at each.
    double due = steady_seconds() + settings_.checkpoint_seconds / 2;
    context.progress(search.found());
    try {
      search.run([&] {
        context.progress(search.found());
        if (steady_seconds() < due) return;
        save();
        due = steady_seconds() + settings_.checkpoint_seconds / 2;
      });
    } catch (const Interrupted&) {
      if (!store_.has(task.name) && !store_.has(KeyLayout::hints_name(batch))) save();
      throw;
    }
    const std::vector<u64> states = search.packed_states();
    if (task.name != found_name(batch))
      return context.publish(*write_shard(store_, task.name, states, note), details(states));
    std::vector<u64> hints(states.size());
    std::ranges::transform(states, hints.begin(), [&](u64 state) {
      return std::min(StreamState::unpack(state).position, streams_.far_position());
    });
    context.publish(*write_shard(store_, task.name, pack_positions(streams_, hints), note), details(states));
  }

  void confirm(u64 batch, const Task& task, TaskContext& context) {
    const PrimeRange range = layout_.batch(batch);
    const ShardReader found(store_, found_name(batch));
    const auto note = found.note().as<SearchNote>();
    const std::string& finder_host = note.host;
    if (finder_host == host_name() && !task.stays) throw BetterElsewhere();
    const std::vector<u64> hints = read_positions(found, streams_, range.count);
    if (const auto wrong = find_wrong_hint(finder(), range.first, hints, settings_.recheck_every)) {
      if (is_right_hint(*wrong, hints[*wrong - range.first]))
        throw WrongResult(fmt::format("the right hint for stream {} failed its confirmation", *wrong));
      FolderShelf(store_.root).remove(checkpoints_of(batch));  // They would repeat the mistake.
      const auto hosts = note.searchers.empty() ? std::set{finder_host} : note.searchers;
      throw WrongShard(
          found_name(batch),
          fmt::format("from {} has a wrong hint for stream {}", fmt::join(hosts, " and "), *wrong),
          hosts.size() == 1 ? *hosts.begin() : "");
    }
    context.publish(*write_shard(store_, task.name, pack_positions(streams_, hints),
                                 HintsNote{finder_host, host_name()}));
  }

 private:
  const PrimeFinder& finder() {
    if (!finder_) {
      finder_.emplace(streams_, SearchBudget{.memory_bytes = settings_.memory().task_bytes(),
                                             .round_seconds = settings_.checkpoint_seconds / 2,
                                             .horizon_primes = horizon_primes_});
    }
    return *finder_;
  }

  // Settles which of two hosts is at fault, without the sieve or the kernels.
  bool is_right_hint(u64 stream, u64 hint) const {
    Natural prime(streams_.prime_limbs());
    StreamReader(streams_).read_next_prime_vartime(prime, stream, 0);
    return compare(prime, regenerate_primes(streams_, stream, std::span<const u64>(&hint, 1))) == 0;
  }

  // Each stream's furthest state in any writer's valid checkpoint. Adds the hosts that have a share in those.
  std::vector<u64> read_checkpoints(u64 batch, PrimeRange part, std::set<std::string>& hosts) const {
    std::vector<u64> states(part.count);
    Store impatient = store_;
    impatient.options.visibility_seconds = 0;
    for (const fs::path& path : list_folder(store_.path(checkpoints_of(batch)))) {
      PrimeRange theirs;
      char dash = 0;
      std::istringstream(path.filename().string()) >> theirs.first >> dash >> theirs.count;
      const u64 first = std::max(part.first, theirs.first),
                end = std::min(part.first + part.count, theirs.first + theirs.count);
      if (first >= end) continue;
      try {
        const ShardReader checkpoint(impatient, checkpoints_of(batch) / path.filename());
        const std::vector<u64> saved = checkpoint.read_all();
        if (saved.size() != theirs.count) continue;
        for (u64 i = first; i < end; ++i)
          states[i - part.first] = std::max(states[i - part.first], saved[i - theirs.first]);
        hosts.merge(checkpoint.note().as<SearchNote>().searchers);
      } catch (const BadShard& error) {
        if (!error.absent()) say(std::string(error.what()) + "; searching without it");
      }
    }
    return states;
  }

  Settings settings_;
  KeyLayout layout_;
  Store store_;
  Streams streams_;
  double horizon_primes_;
  std::string writer_ = random_hex(6);
  std::optional<PrimeFinder> finder_;
};

void SearchBatch::run(const std::shared_ptr<BatchWorker>& worker, const Task& task,
                      TaskContext& context) const {
  worker->search(batch, part, task, context);
}

void ConfirmBatch::run(const std::shared_ptr<BatchWorker>& worker, const Task& task,
                       TaskContext& context) const {
  worker->confirm(batch, task, context);
}

}  // namespace

Nodes hint_nodes(const KeyLayout& layout, PrimeRange range) {
  if (layout.params.dummy) return {};
  const u64 first = range.first / layout.batch_primes;
  return {ceil_div(range.first + range.count, layout.batch_primes) - first,
          [layout, first](u64 i) { return hints_node(layout, first + i); }};
}

std::vector<Meter> survey_batches(const fs::path& run_dir, const KeyLayout& layout) {
  if (layout.params.dummy) return {};
  std::set<u64> batches;
  const auto primes_after_adding = [&](const char* folder) {
    for (const fs::path& path : list_folder(run_dir / folder)) {
      const u64 batch = std::strtoull(path.filename().c_str(), nullptr, 10);
      if (path.extension() == ".h5" && batch < layout.batches()) batches.insert(batch);
    }
    u64 primes = 0;
    for (const u64 batch : batches) primes += layout.batch(batch).count;
    return primes;
  };
  const u64 confirmed = primes_after_adding(kHintsFolder);
  const u64 found = primes_after_adding(kFoundFolder);
  return {{"primes", "primes", layout.params.primes, found},
          {"confirm", "primes", layout.params.primes, confirmed}};
}

void add_batch_operations(Job& job, const JobSetup& setup, const KeyLayout& layout, const Store& store,
                          const Streams& streams) {
  add_steps<SearchBatch, ConfirmBatch>(job.operations,
                                       std::make_shared<BatchWorker>(setup, layout, store, streams));
  if (!setup.run.manifest().began_unsigned() || setup.lost) return;
  // All the hints that open are of one run, so the last batch that does speaks for all.
  job.vet = [=] {
    std::vector<fs::path> paths = list_folder(store.path(kHintsFolder));
    std::ranges::reverse(paths);
    for (const fs::path& path : paths) {
      const u64 batch = std::strtoull(path.filename().c_str(), nullptr, 10);
      if (path.extension() != ".h5" || batch >= layout.batches()) continue;
      try {
        return require_fitting_hints(store, layout, streams, batch);
      } catch (const BadShard&) {  // NOLINT(bugprone-empty-catch): the task that needs it has it made again.
      }
    }
  };
}

}  // namespace pqrsa
