// How much faster each kind of task would be on many ideal cores than on one. Nothing here runs on more.
#include <fmt/format.h>

#include <set>

#include "base/threads.h"
#include "base/units.h"
#include "bench/bench.h"
#include "bench/sample_tasks.h"
#include "engine/integers/linear_passes.h"
#include "engine/integers/modular.h"
#include "jobs/key_use/private_key.h"

namespace pqrsa {
namespace {

const std::vector<u64> kCores{16, 64, 128};

class Spans {
 public:
  BenchResult result{
      Json::array(),
      {.title = "Speed-up on ideal cores, by work and span",
       .columns = {{"Task", false}, {"Shape", false}, {"Work, s"}, {"Loops"}, {"16"}, {"64"}, {"128"}}}};

  Json& add(const std::string& task, const std::string& shape, const IdealTimes& times) {
    auto& row = result.table.rows.emplace_back();
    row = {task, shape, fmt::format("{:.3f}", times.work_seconds), std::to_string(times.loops)};
    Json json{{"task", task}, {"shape", shape}, {"work_seconds", times.work_seconds}, {"loops", times.loops}};
    for (u64 i = 0; i < kCores.size(); ++i) {
      const double speedup = times.work_seconds / times.seconds[i];
      json["speedup"][std::to_string(kCores[i])] = speedup;
      row.push_back(fmt::format("{:.1f}", speedup));
    }
    return result.json.emplace_back(json);
  }
};

// One interruption lengthens a whole loop, so the best of a few tries counts. The work is the least of all,
// and so leaves out what cutting it up adds. Returns the serial time between tasks, for each byte of tile.
double time_tile(Spans& spans, u64 level, Pass pass, u64 memory_bytes, u64 tries) {
  const TilePlan whole = plan_at_level(level);
  SampleTile sample(whole, pass, memory_bytes);
  IdealTimes best{INFINITY, std::vector<double>(kCores.size(), INFINITY)};
  double between = INFINITY;
  const auto time_on = [&](u64 threads) {
    const IdealTimes times = IdealTimes::of(threads, {threads}, [&] { sample.run(); });
    between = std::min(between, IdealTimes::of(threads, {threads}, [&] { sample.clear(); }).seconds[0]);
    best.work_seconds = std::min(best.work_seconds, times.work_seconds);
    best.loops = times.loops;
    return times.seconds[0];
  };
  for (u64 round = 0; round < tries; ++round) {
    time_on(1);
    for (u64 i = 0; i < kCores.size(); ++i)
      best.seconds[i] = std::min(best.seconds[i], time_on(threads_beside_wire(kCores[i])));
  }
  const TilePlan& plan = sample.plan();
  const bool rows = pass == Pass::kRows;
  const std::string part = rows ? fmt::format("{} of {} blocks", plan.blocks(), whole.blocks())
                                : fmt::format("{} of {} rows", plan.matrix.used_rows, whole.matrix.used_rows);
  spans
      .add(rows ? "tile: rows" : (pass == Pass::kColumns ? "tile: columns" : "tile: runs"),
           fmt::format("level {}: blocks of 2^{}, {}", level, ceil_log2(plan.block_values), part), best)
      .update({{"level", level}, {"block_values", plan.block_values}});
  return sample.tile_bytes() == 0 ? 0 : between / real(sample.tile_bytes());
}

// Makes nodes as a job would, and times the longest task of each kind.
class GraphTimer {
 public:
  GraphTimer(Spans& spans, SampleRank& rank, Operations operations)
      : spans_(spans), rank_(rank), operations_(std::move(operations)) {}

  void time(const Node& node, const std::string& shape) {
    make(node);
    for (const auto& [operation, times] : std::exchange(longest_, {})) {
      if (shown_.insert(operation).second) spans_.add(operation, times.loops == 0 ? "" : shape, times);
    }
  }

  void make(const Node& node) {
    if (!node.recipe || !made_.insert(node.name).second) return;
    for (Recipe recipe = node.recipe();; recipe = Recipe(recipe.then())) {
      for (u64 i = 0; i < recipe.inputs.size(); ++i) make(recipe.inputs[i]);
      if (recipe.task) perform(*recipe.task);
      if (!recipe.then) return;
    }
  }

 private:
  void perform(const Task& task) {
    const IdealTimes times =
        IdealTimes::of(kCores.back(), kCores, [&] { operations_.at(task.operation)(task, rank_); });
    if (times.work_seconds > longest_[task.operation].work_seconds) longest_[task.operation] = times;
  }

  Spans& spans_;
  SampleRank& rank_;
  Operations operations_;
  std::set<std::string> made_, shown_;
  std::map<std::string, IdealTimes> longest_;
};

// A pass over a 1 TiB integer takes it a GiB at a time, as here. The other tasks are far longer there.
void time_other_tasks(Spans& spans, u64 range_bytes) {
  constexpr u64 kPrimeBits = 512, kWholeShare = 8, kModularShare = 32, kLeavesShare = 16, kRootsShare = 8;
  SampleRank rank;
  TaskEnvironment& env = rank.env;
  env.streams = {{"noise", Secret{}}, {kBlindingStream, Secret{}}};
  const u64 limbs = range_bytes / kLimbBytes,
            primes = std::bit_floor(range_bytes / kLeavesShare * 8 / kPrimeBits);
  const KeyParams params{.primes = primes, .prime_bits = kPrimeBits, .dummy = true};
  Operations operations;
  add_source_operations(operations, env);
  add_product_operations(operations, env);
  add_modular_operations(operations, env);
  add_scan_operations(operations, env);
  add_private_operations(operations, env, PrimeSource::from_hints(params, Secret{}, [](u64, u64 count) {
                           return std::vector<Hint>(count);
                         }));
  GraphTimer timer(spans, rank, operations);
  const Graph graph(Planner({{.memory_bytes = kTiB}}, {}), std::make_shared<PlanStore>());

  const Stored noise =
      from_source("work/noise.h5", "", {.bits = limbs * kLimbBits, .stream = "noise"}, limbs);
  const Stored x = graph.slice("work/x.h5", noise, 0, limbs);
  const auto part = [&](u64 which, u64 share) {
    return graph.slice(fmt::format("work/{}-{}.h5", which, share), x, which, limbs / share);
  };
  const std::string range = format_size(range_bytes);
  timer.time(x.node, range);
  timer.time(comparison(graph, "work/compared.h5", x, x, true), range);
  timer.time(hashing(graph, "work/hashed.h5", x, range_bytes, {"span"}, ""), range);
  timer.time(writing(graph, "work/written.h5", x, "out", 0, range_bytes), range);
  timer.time(graph.product("work/product.h5", part(0, kWholeShare), part(1, kWholeShare)).node,
             "factors of " + format_size(range_bytes / kWholeShare));
  const Modulus modulus(graph, "work/modulus", part(0, kModularShare), limbs / kModularShare);
  timer.time(
      modulus.product(graph, "work/modular.h5", {{part(1, kModularShare), 1}, {part(2, kModularShare), 1}})
          .node,
      "a modulus of " + format_size(range_bytes / kModularShare));

  const auto leaves = [&](u64 count) {
    return fmt::format("{} primes of {} bits", format_count(count), params.prime_bits);
  };
  const KeyLayout layout{.params = params, .batch_primes = primes, .stored_level = ceil_log2(primes)};
  timer.time(std::make_shared<ProductTree>(layout, graph, [](PrimeRange) { return Nodes(); })->root().node,
             leaves(primes));
  const auto leaf = [&](u64 count) {
    return Leaf{{0, count}, params.factor_limbs(), params.product_limbs(count)};
  };
  const Stored zero = graph.slice("work/zero.h5", x, limbs, 1);
  timer.time(task_node(graph.task("work/blindings.h5").doing(SumBlindings{leaf(primes), "work/leaves.h5"})),
             leaves(primes));
  timer.time(
      task_node(graph.task("work/roots.h5").doing(TakeRoots{leaf(primes / kRootsShare), zero.node.name, "3"}),
                {zero.node}),
      leaves(primes / kRootsShare));
}

}  // namespace

BenchResult bench_span(const BenchOptions& options) {
  constexpr u64 kMostSampleBytes = 4 * kGiB;
  use_kernel(find_kernel(options.kernel));
  const u64 range_bytes =
      std::max(kMiB, options.size_bytes != 0 ? options.size_bytes : std::min(kGiB, options.memory_bytes / 4));
  Spans spans;
  double between = 0;
  for (const u64 level : {22, 24, 26, 31}) {
    for (const Pass pass : {Pass::kColumns, Pass::kRows, Pass::kRuns}) {
      between = std::max(between, time_tile(spans, level, pass, std::min(kMostSampleBytes, 4 * range_bytes),
                                            options.seconds < 1 ? 1 : (level < 26 ? 3 : 2)));
    }
  }
  time_other_tasks(spans, range_bytes);
  BenchResult& result = spans.result;
  result.json = {{"tasks", result.json}, {"between_tasks_seconds_per_gib", between * real(kGiB)}};
  result.table.title +=
      fmt::format(". Between tile tasks, {:.4f} s for each GiB are serial", between * real(kGiB));
  return result;
}

}  // namespace pqrsa
