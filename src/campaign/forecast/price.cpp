#include "campaign/forecast/price.h"

#include <unordered_map>

#include "campaign/forecast/cost_model.h"

namespace pqrsa {
namespace {

// A shard's own bytes: those of HDF5 and the note that are written, and the two blocks that they take on
// disk.
constexpr double kFileWrittenBytes = 2200, kFileHeldBytes = 8192;
// What stays of a task: its timing record, and its share of the folders.
constexpr double kTaskHeldBytes = 1024;

DiskUsage most(const DiskUsage& a, const DiskUsage& b) {
  return {std::max(a.bytes, b.bytes), std::max(a.files, b.files)};
}
DiskUsage least(const DiskUsage& a, const DiskUsage& b) { return -most(-a, -b); }

StagePrice& row_for(Price& price, const std::string& stage) {
  const auto found = std::ranges::find(price.stages, stage, &StagePrice::stage);
  return found != price.stages.end() ? *found : price.stages.emplace_back(StagePrice{stage});
}

void add_work(StagePrice& sum, const StagePrice& more) {
  sum.timing = {sum.timing.busy + more.timing.busy, sum.timing.slack + more.timing.slack};
  sum.moved_bytes += more.moved_bytes;
  sum.written_bytes += more.written_bytes;
  sum.memory_bytes = std::max(sum.memory_bytes, more.memory_bytes);
}

// Adds `next`, which may hold `early` before all that `price` stands for is done.
void add(Price& price, const Price& next, const DiskUsage& early) {
  const auto early_without = [&](u64 node) {
    const auto found = next.peak_without.find(node);
    return found == next.peak_without.end() ? early : least(early, found->second);
  };
  for (auto& [node, peak] : price.peak_without) peak = peak + early_without(node);
  for (const auto& [node, peak] : next.peak_without)
    price.peak_without.emplace(node, most(price.peak + early_without(node), price.left + peak));
  for (StagePrice& stage : price.stages) stage.peak = stage.peak + early;
  for (const StagePrice& stage : next.stages) {
    StagePrice& sum = row_for(price, stage.stage);
    add_work(sum, stage);
    sum.peak = most(sum.peak, most(price.peak + least(early, stage.peak), price.left + stage.peak));
  }
  price.peak = most(price.peak + early, price.left + next.peak);
  price.left = price.left + next.left;
  price.exchange_seconds = std::max(price.exchange_seconds, next.exchange_seconds);
  price.needs_big_node = price.needs_big_node || next.needs_big_node;
}

// Of two things side by side, only the longer chain counts.
void drop_shorter_slack(Price& a, Price& b) {
  for (StagePrice& stage : (a.total().timing.slack.seconds < b.total().timing.slack.seconds ? a : b).stages)
    stage.timing.slack = {};
}

// Goes through a graph as the scheduler does, and numbers the nodes as they come to exist.
class Walk {
 public:
  Walk(const CostModel& model, u64 segment_limbs, const HeldShares& held_shares)
      : model_(model), segment_limbs_(segment_limbs), held_shares_(held_shares) {}

  Price of(const Node& node) {
    if (!node.recipe) return {};
    if (const auto made = numbers_.find(node.name); made != numbers_.end())
      return {.peak_without = {{made->second, {}}}};
    const u64 first = numbers_.size();
    const auto like = models_.find(node.likeness);
    if (like != models_.end()) {
      spend(node);
      held_[node.name] = like->second.own;
      numbers_.emplace(node.name, first);
      return like->second.price;
    }
    Price price = made_by(node.recipe());
    price.left = price.left + -spend(node);
    price.peak_without.erase(price.peak_without.lower_bound(first), price.peak_without.end());
    numbers_.emplace(node.name, numbers_.size());
    if (node.likeness.empty()) return price;
    const DiskUsage own = release(node.name);
    models_[node.likeness] = {price, held_[node.name] = own};
    return price;
  }

 private:
  struct Model {
    Price price;
    DiskUsage own;  // What the node itself holds, without what lies below it.
  };

  Price made_by(Recipe recipe) {
    Price price = all_of(recipe.inputs);
    while (recipe.then) {
      recipe = Recipe(recipe.then());
      add(price, all_of(recipe.inputs), {});
    }
    if (recipe.task) add(price, tasks(*recipe.task, *recipe.task, 1), {});
    return price;
  }

  // A worker has only a few inputs under way. The rest are not begun, or hold what they leave.
  Price all_of(const Nodes& inputs) {
    const u64 first = numbers_.size(), most_under_way = model_.ranks() == 1 ? 0 : 4 * model_.ranks();
    Price price;
    u64 begun = 0;
    const auto include = [&](Price next) {
      const auto needed = next.peak_without.lower_bound(first);
      DiskUsage early = next.peak;
      for (auto each = needed; each != next.peak_without.end(); ++each) early = least(early, each->second);
      if (needed == next.peak_without.end()) drop_shorter_slack(price, next);
      if (!next.stages.empty() && ++begun > most_under_way)
        early = most_under_way == 0 ? DiskUsage() : least(early, most(next.left, {}));
      next.peak_without.erase(needed, next.peak_without.end());
      add(price, next, early);
    };
    for (const Nodes::Series& run : inputs.runs()) {
      if (run.alike && run.count != 0) include(alike(run));
      for (u64 i = 0; i < run.count && !run.alike; ++i) include(of(run.make(i)));
    }
    return price;
  }

  // The first stands for all.
  Price alike(const Nodes::Series& run) {
    const Node first = run.make(0);
    if (numbers_.contains(first.name)) return of(first);
    const Recipe recipe = first.recipe();
    Price price = all_of(recipe.inputs);
    add(price, tasks(recipe.task.value(), run.make(run.count - 1).recipe().task.value(), run.count), {});
    numbers_.emplace(first.name, numbers_.size());
    return price;
  }

  Tiers tiers_of(const Task& task) {
    Tiers tiers{.held_writes = task.may_hold ? held_shares_.held : 0, .spilled = held_shares_.spilled};
    const std::set<std::string> operands = operands_read(task);
    for (const std::string& name : operands) {
      if (keystreams_.contains(name)) tiers.keystream_reads += 1 / real(operands.size());
      if (!files_.contains(name)) tiers.held_reads += held_shares_.held / real(operands.size());
    }
    if (!task.may_hold && held_shares_.held != 0) files_.insert(task.name);
    if (is_keystream(task)) keystreams_.insert(task.name);
    return tiers;
  }

  // A long integer is cut into segments, each a file.
  Price tasks(const Task& first, const Task& last, u64 count) {
    const auto total = [&](const auto& of) { return real((count - 1) * of(first.cost) + of(last.cost)); };
    const auto held_limbs = [](const Cost& cost) { return cost.held_limbs.value_or(cost.written_limbs); };
    const bool on_ranks = first.exchange && first.exchange->tile_bytes != 0;
    const double files =
        on_ranks ? 0 : real(count + (count == 1 ? held_limbs(first.cost) / segment_limbs_ : 0));
    const Tiers tiers = tiers_of(first);
    const double read = real(count - 1) * tiers.read_bytes(first) + tiers.read_bytes(last),
                 as_files = kLimbBytes * total(std::mem_fn(&Cost::written_limbs)) +
                            kFileWrittenBytes * (files + total(std::mem_fn(&Cost::checkpoints))),
                 written = (1 - tiers.held_writes) * as_files;
    held_[first.name] = {kLimbBytes * total(held_limbs) + kFileHeldBytes * files, files};
    const DiskUsage held = held_[first.name] + DiskUsage{kTaskHeldBytes * real(count)};
    const Timing timing = model_.timing(first, last, count, tiers);
    if (first.exchange) exchange_seconds_[first.exchange->product] += (timing.busy + timing.slack).seconds;
    return {.stages = {{first.stage, timing, written + read, written, first.memory_bytes, held}},
            .peak = held,
            .left = held,
            .needs_big_node = first.place == Placement::kBigNode,
            .exchange_seconds = first.exchange ? exchange_seconds_.at(first.exchange->product) : 0};
  }

  DiskUsage spend(const Node& node) {
    DiskUsage freed;
    const Nodes spent = node.spent ? node.spent() : Nodes();
    for (u64 i = 0; i < spent.size(); ++i) freed = freed + release(spent[i].name);
    return freed;
  }

  // As Catalog::remove does.
  DiskUsage release(const std::string& name) {
    DiskUsage freed;
    const auto take = [&](auto from, auto to) {
      for (auto entry = from; entry != to; ++entry) freed = freed + entry->second;
      held_.erase(from, to);
    };
    take(held_.lower_bound(name), held_.upper_bound(name));
    for (const std::string& folder : {name, parts_of(name)})  // '0' follows '/'.
      take(held_.lower_bound(folder + "/"), held_.lower_bound(folder + "0"));
    return freed;
  }

  const CostModel& model_;
  u64 segment_limbs_;
  HeldShares held_shares_;
  std::set<std::string> files_, keystreams_;                  // The results that no rank holds.
  std::unordered_map<std::string, double> exchange_seconds_;  // So far, by product.
  std::unordered_map<std::string, u64> numbers_;
  std::map<std::string, DiskUsage> held_;
  std::map<std::string, Model> models_;  // By likeness.
};

}  // namespace

StagePrice Price::total() const {
  StagePrice sum{.stage = "total", .peak = peak};
  for (const StagePrice& stage : stages) add_work(sum, stage);
  return sum;
}

Price price_of(const Node& goal, const CostModel& model, u64 segment_limbs, const HeldShares& held_shares) {
  return Walk(model, segment_limbs, held_shares).of(goal);
}

ProgressWeights progress_weights(const std::function<Node(const Fleet&)>& outline, u64 prime_bits,
                                 const Fleet& fleet) {
  const u64 threads = fleet.front().threads;
  const auto rank = std::make_shared<const Proposal>(Proposal{.cluster = {.classes = {{.cores = threads}}}});
  const CostModel model(*rank, {Rates::typical(prime_bits, threads)});
  ProgressWeights weights{.task_seconds = [rank, model](const Task& task) {
    return model.timing(task, task, 1, {}).busy.seconds;
  }};
  if (!outline) return weights;
  // Nodes that only do leaves may be too small for the top.
  for (const Fleet& workers : {fleet, Fleet{rank->worker(rank->cluster.top_class(), 0)}}) {
    try {
      for (const StagePrice& stage : price_of(outline(workers), model, rank->segment_limbs()).stages)
        weights.stage_seconds[stage.stage] = stage.timing.busy.seconds;
      break;
    } catch (const Error& error) {
      if (error.status() == Status::kStopped) throw;
    }
  }
  return weights;
}

}  // namespace pqrsa
