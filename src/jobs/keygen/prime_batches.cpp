#include "jobs/keygen/prime_batches.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <set>
#include <sstream>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "engine/integers/planner.h"
#include "jobs/keygen/key_layout.h"
#include "math/primes/search.h"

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

// For each stream of a batch and of the next: its ID, its state, what is saved of that, its place in the
// queue, and the copies that a checkpoint takes. The sieve gets at least as much again.
constexpr u64 kStreamBytes = 2 * 7 * kLimbBytes;

class BatchWorker;

u64 hint_limbs(u64 primes) { return ceil_div(primes * sizeof(Hint), kLimbBytes); }

struct SearchBatch {
  static constexpr const char* kOperation = "search";
  u64 batch = 0;
  PrimeRange part;
  u64 unfound = 0;  // None are left for the task that joins a batch's parts.
  bool whole = true;

  bool looks_ahead() const { return unfound >= Search::kOverlapDivisor; }

  // What it does of the next search, it leaves as a checkpoint.
  Cost cost() const {
    const u64 result = whole ? hint_limbs(part.count) : part.count, checkpoints = looks_ahead() ? 1 : 0;
    return {.items = {{kSearchedPrimes, unfound}},
            .written_limbs = result + checkpoints * part.count,
            .checkpoints = checkpoints,
            .held_limbs = result};
  }
  void run(const std::shared_ptr<BatchWorker>& worker, const Task& task, TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(SearchBatch, (unfound, whole), batch, part)

struct ConfirmBatch {
  static constexpr const char* kOperation = "confirm";
  u64 batch = 0, primes = 0;

  Cost cost() const { return {.items = {{kConfirmedPrimes, primes}}, .written_limbs = hint_limbs(primes)}; }
  void run(const std::shared_ptr<BatchWorker>& worker, const Task& task, TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(ConfirmBatch, (primes), batch)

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
    const SearchBatch search{batch, part, work, part.count == count};
    return Task{.name = name,
                .stage = "primes",
                .work = work,
                .memory_bytes = search_task_bytes(count),
                .looks_ahead = search.looks_ahead(),
                .is_leaf = true,
                .fills_rank = true}
        .doing(search);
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
    const Task task{.name = KeyLayout::hints_name(batch),
                    .stage = "confirm",
                    .work = count,
                    .memory_bytes = search_task_bytes(count),
                    .is_leaf = true,
                    .fills_rank = true};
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

// Streams that a rank is searching, and how much of that is on disk.
struct Underway {
  u64 batch;
  PrimeRange part;
  SearchNote note;
  Search search;
  std::vector<u64> saved;
  u64 recorded_found;   // What timing records have counted.
  u64 found_ahead = 0;  // Before its own task began.

  Underway(u64 index, PrimeRange range, SearchNote hosts, const PrimeFinder& finder, std::vector<u64> ids,
           const std::vector<u64>& states)
      : batch(index),
        part(range),
        note(std::move(hosts)),
        search(finder, std::move(ids), states),
        saved(states),
        recorded_found(search.found()) {}

  u64 newly_found(const std::vector<u64>& states) {
    const u64 found = count_found(states);
    return found - std::exchange(recorded_found, found);
  }
};

// One rank's searches and confirmations.
class BatchWorker {
 public:
  BatchWorker(const JobSetup& setup, KeyLayout layout, Store store, Streams streams)
      : settings_(setup.settings),
        layout_(std::move(layout)),
        store_(std::move(store)),
        streams_(std::move(streams)),
        horizon_primes_(real(layout_.params.primes) / real(setup.ranks)) {}

  // What it does of the next search is in that one's checkpoints, and in this task's timing records.
  void search(const SearchBatch& step, const Task& task, TaskContext& context) {
    std::unique_ptr<Underway> ahead = std::move(ahead_);
    const std::unique_ptr<Underway> own = take_up(step, ahead);
    std::unique_ptr<Underway> next =
        task.next_step ? take_up(task.next_step->as<SearchBatch>(), ahead) : nullptr;
    const u64 next_found = next ? next->search.found() : 0;

    // A record's place is the sum of the packed states, which only grows.
    const auto record = [&](const std::vector<u64>& states, bool always) {
      std::vector<u64> next_states = next ? next->search.packed_states() : std::vector<u64>{};
      const auto checkpoint = next ? write_checkpoint(*next, next_states) : nullptr;
      if (always || states != own->saved) {
        context.account({.from = std::reduce(own->saved.begin(), own->saved.end()),
                         .work = own->newly_found(states) +
                                 (next ? next->newly_found(checkpoint ? next_states : next->saved) : 0),
                         .sieve_bounds_log2 = own->search.bounds_log2()});
      }
      if (!checkpoint) return;
      checkpoint->replace();
      next->saved = std::move(next_states);
    };
    const auto save = [&] {
      std::vector<u64> states = own->search.packed_states();
      const auto checkpoint = write_checkpoint(*own, states);
      record(checkpoint ? states : own->saved, false);
      if (!checkpoint) return;
      checkpoint->replace();
      own->saved = std::move(states);
    };

    // Half the interval goes to the wait between checkpoints, and half to the round under way at each.
    double due = steady_seconds() + settings_.checkpoint_seconds / 2;
    context.progress(own->search.found() - own->found_ahead);
    try {
      own->search.run(
          [&] {
            context.progress(own->search.found());
            if (steady_seconds() < due) return;
            save();
            due = steady_seconds() + settings_.checkpoint_seconds / 2;
          },
          next ? &next->search : nullptr);
    } catch (const Interrupted&) {
      save();
      throw;
    }
    const std::vector<u64> states = own->search.packed_states();
    const auto result = write_shard(
        store_, task.name, task.name == found_name(step.batch) ? hints_of(states) : states, own->note);
    record(states, true);
    result->publish();
    if (next) next->found_ahead += next->search.found() - next_found;
    ahead_ = std::move(next);
  }

  void forget_ahead() { ahead_.reset(); }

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
      const auto hosts = note.searchers.empty() ? std::set{finder_host} : note.searchers;
      BadShard fault(found_name(batch), fmt::format("from {} has a wrong hint for stream {}",
                                                    fmt::join(hosts, " and "), *wrong));
      fault.scope.culprit = hosts.size() == 1 ? *hosts.begin() : "";
      throw fault.with({checkpoints_of(batch)});  // They would repeat the mistake.
    }
    context.publish(*write_shard(store_, task.name, pack_positions(streams_, hints),
                                 HintsNote{finder_host, host_name()}));
  }

 private:
  const PrimeFinder& finder() {
    if (!finder_) {
      const u64 bytes = settings_.memory().task_bytes();
      finder_.emplace(
          streams_,
          SearchBudget{.memory_bytes = bytes - std::min(bytes, search_task_bytes(layout_.batch_primes)) / 2,
                       .round_seconds = settings_.checkpoint_seconds / 2,
                       .horizon_primes = horizon_primes_});
    }
    return *finder_;
  }

  // It goes on with what this rank has sieved ahead, unless another has been further.
  std::unique_ptr<Underway> take_up(const SearchBatch& step, std::unique_ptr<Underway>& ahead) {
    std::set<std::string> hosts{host_name()};
    const std::vector<u64> states = read_checkpoints(step.batch, step.part, hosts);
    if (ahead && ahead->batch == step.batch && ahead->part.first == step.part.first && ahead->saved == states)
      return std::move(ahead);
    std::vector<u64> ids(step.part.count);
    std::iota(ids.begin(), ids.end(), layout_.batch(step.batch).first + step.part.first);
    return std::make_unique<Underway>(step.batch, step.part, SearchNote{host_name(), hosts}, finder(),
                                      std::move(ids), states);
  }

  // None if it would say nothing new, or another worker has finished these streams.
  std::unique_ptr<ShardWriter> write_checkpoint(const Underway& streams,
                                                const std::vector<u64>& states) const {
    if (states == streams.saved || store_.has(checkpoint_name(streams.batch, streams.part, "whole")) ||
        store_.has(found_name(streams.batch)) || store_.has(KeyLayout::hints_name(streams.batch)))
      return nullptr;
    return write_shard(store_, checkpoint_name(streams.batch, streams.part, writer_), states, streams.note);
  }

  std::vector<u64> hints_of(std::vector<u64> states) const {
    for (u64& state : states) state = std::min(StreamState::unpack(state).position, streams_.far_position());
    return pack_positions(streams_, states);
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
    Store without_delay = store_;
    without_delay.options.visibility_seconds = 0;
    for (const fs::path& path : list_folder(store_.path(checkpoints_of(batch)))) {
      PrimeRange theirs;
      char dash = 0;
      std::istringstream(path.filename().string()) >> theirs.first >> dash >> theirs.count;
      const u64 first = std::max(part.first, theirs.first),
                end = std::min(part.first + part.count, theirs.first + theirs.count);
      if (first >= end) continue;
      try {
        const ShardReader checkpoint(without_delay, checkpoints_of(batch) / path.filename());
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
  std::unique_ptr<Underway> ahead_;
};

void SearchBatch::run(const std::shared_ptr<BatchWorker>& worker, const Task& task,
                      TaskContext& context) const {
  worker->search(*this, task, context);
}

void ConfirmBatch::run(const std::shared_ptr<BatchWorker>& worker, const Task& task,
                       TaskContext& context) const {
  worker->confirm(batch, task, context);
}

}  // namespace

u64 search_task_bytes(u64 batch_primes) {
  return kStreamBytes * batch_primes <= kMiB ? 0 : 2 * kStreamBytes * batch_primes;
}

Nodes hint_nodes(const KeyLayout& layout, PrimeRange range) {
  if (layout.params.dummy) return {};
  const u64 first = range.first / layout.batch_primes;
  return {ceil_div(range.first + range.count, layout.batch_primes) - first,
          [layout, first](u64 i) { return hints_node(layout, first + i); }};
}

std::vector<StageProgress> survey_batches(const fs::path& run_dir, const KeyLayout& layout) {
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
  const auto worker = std::make_shared<BatchWorker>(setup, layout, store, streams);
  before_each(job.operations, [worker] {
    worker->forget_ahead();
    drop_primorials();
  });
  add_steps<SearchBatch, ConfirmBatch>(job.operations, worker);
  if (!setup.run.manifest().began_unsigned() || setup.lost) return;
  // All the hints that open are of one run, so the last batch that does speaks for all.
  job.precheck = [=] {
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
