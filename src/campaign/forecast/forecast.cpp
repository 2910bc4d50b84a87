#include "campaign/forecast/forecast.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/units.h"
#include "engine/integers/product.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

// That many products of operands that exist, each as the planner would have it.
Price price_level(const Graph& graph, const CostModel& model, u64 count, u64 operand_limbs,
                  bool for_big_node) {
  const Nodes products(count, [=](u64 i) {
    const Product product =
        Product::of({named("a"), operand_limbs}, {named("b"), operand_limbs}, 2 * operand_limbs);
    const ProductSpec spec{graph.task(std::to_string(i)), product, for_big_node};
    return Node{.name = spec.task.name,
                .recipe = [=] { return product_recipe(graph.in_stage("", 0, count), spec); },
                .likeness = "product"};
  });
  return price_of(group_node("level", products), model, graph.segment_limbs());
}

std::vector<Forecast::TopLevel> top_levels_of(const Proposal& proposal, const CostModel& model) {
  const KeyParams& params = proposal.params;
  const Graph graph = proposal.graph(model.product_speed(proposal.cluster.top_class()));
  const Graph tiling(graph.planner().tiles_only(), std::make_shared<PlanStore>());
  std::vector<Forecast::TopLevel> levels;
  for (u64 top = ceil_log2(params.primes), level = 1; level <= top; ++level) {
    const u64 below = u64{1} << (level - 1), count = ceil_div(params.primes, below) / 2;
    const u64 limbs = params.product_limbs(std::min(2 * below, params.primes)) / 2;
    const u64 memory_bytes = ProductSizes{limbs, limbs}.whole_bytes();
    if (level + proposal.settings.big_levels <= top && graph.planner().fits_ordinary_worker(memory_bytes))
      continue;
    const Price whole = price_level(graph, model, count, limbs, true);
    levels.push_back({level, count, memory_bytes, whole.needs_big_node ? whole.total().time().seconds : NAN,
                      price_level(tiling, model, count, limbs, false).total().time().seconds});
  }
  return levels;
}

std::string size(u64 bytes) { return bytes == 0 ? "" : format_size(bytes); }

}  // namespace

Forecast::Stage Forecast::Stage::of(const StagePrice& price) {
  const auto whole = [](double amount) { return static_cast<u64>(std::min(std::ceil(amount), 0x1p63)); };
  const Time time = price.time();
  return {price.stage,
          time.seconds,
          time.seconds / 86400,
          time.core_seconds / 3600,
          whole(price.moved_bytes),
          whole(price.written_bytes),
          price.memory_bytes,
          whole(price.peak.bytes),
          whole(price.peak.files)};
}

Forecast Forecast::of(const Proposal& proposal, const std::vector<Rates>& rates) {
  const Price price = require_fit(proposal, rates);
  Forecast plan{.job = proposal.job_name(),
                .description = proposal.params.describe(),
                .params = Document::of_json(proposal.params.to_json()),
                .total = Stage::of(price.total()),
                .loss_seconds = price.loss_seconds};
  for (const StagePrice& stage : price.stages) plan.stages.push_back(Stage::of(stage));
  const CostModel model(proposal, rates);
  if (proposal.work != JobWork::kPublic) plan.top_levels = top_levels_of(proposal, model);
  plan.big_node = BigNodeChoice::of(proposal, rates);
  plan.assumptions = model.assumptions();
  for (u64 i = 0; i < rates.size(); ++i) {
    const NodeClass& nodes = proposal.cluster.classes[i];
    plan.nodes.push_back({nodes.name, nodes.count, nodes.cores, nodes.speed, rates[i].cpu, rates[i].kernel});
  }
  return plan;
}

std::string Forecast::text() const {
  Table by_stage{
      .title = fmt::format("Forecast for {}: {}. No wait in the queue is counted.", job, description),
      .columns = {{"Stage", false},
                  {"Core-hours"},
                  {"Days"},
                  {"Time"},
                  {"Task memory"},
                  {"Scratch"},
                  {"Files"},
                  {"Moved"}}};
  std::vector<Stage> rows = stages;
  rows.push_back(total);
  for (const Stage& row : rows) {
    by_stage.rows.push_back({row.stage, format_amount(row.core_hours), fmt::format("{:.2f}", row.days),
                             format_duration(row.seconds), size(row.memory_bytes), size(row.scratch_bytes),
                             format_count(row.files), size(row.moved_bytes)});
  }
  Table top{.title = "The levels of the product tree that fit no ordinary node, both ways",
            .columns = {{"Level"}, {"Products"}, {"Memory for one"}, {"Large-memory node"}, {"Tiles"}}};
  for (const TopLevel& row : top_levels) {
    top.rows.push_back({std::to_string(row.level), format_count(row.products), size(row.memory_bytes),
                        std::isnan(row.big_node_seconds) ? "no room" : format_duration(row.big_node_seconds),
                        format_duration(row.tiles_seconds)});
  }
  Table classes{
      .title = "Nodes, and where their rates were measured",
      .columns = {{"Class", false}, {"Nodes"}, {"Cores"}, {"Speed"}, {"Kernel", false}, {"CPU", false}}};
  for (const Class& row : nodes)
    classes.rows.push_back({row.name, std::to_string(row.count), std::to_string(row.cores),
                            fmt::format("{:g}", row.speed), row.kernel, row.cpu});
  std::string assumed = "\nWhat it assumes\n";
  for (const std::string& sentence : assumptions) assumed += "  " + sentence + "\n";
  const std::string loss = loss_seconds ? fmt::format("\nA kill without warning can lose about {} of work.\n",
                                                      format_duration(*loss_seconds))
                                        : "";
  return by_stage.text() + loss + (big_node ? "\n" + big_node->text(job) : "") +
         (top.rows.empty() ? "" : "\n" + top.text()) + "\n" + classes.text() + assumed;
}

// A check's tasks depend on nothing, so there is no graph to walk.
Forecast forecast_of_check(const Proposal& proposal, const std::vector<Rates>& rates) {
  const KeyParams& params = proposal.params;
  const Cluster& cluster = proposal.cluster;
  Forecast plan{
      .job = "check",
      .description = params.describe(),
      .params = Document::of_json(params.to_json()),
      .assumptions = {"Every prime is made again and tested with FLINT, as by `check --full`.",
                      "Every node with the stage `tree` is there all the time, as far as max_jobs allows."}};
  const double limbs = real(ceil_div(params.key_bytes(), kLimbBytes));
  double cores = 0, ranks = 0, nodes = 0, primes_per_second = 0, limbs_per_second = 0;
  u64 jobs = 0;
  for (u64 i = 0; i < rates.size(); ++i) {
    const NodeClass& each = cluster.classes[i];
    const Rates& rate = rates[i];
    const u64 running = each.tree ? std::min(each.jobs(), cluster.most_running_jobs() - jobs) : 0,
              count = running * each.nodes_per_job;
    if (running == 0) continue;
    double test = rate.independent_test;
    if (test == 0) {
      test = Rates::measure(params.prime_bits, 1, 8 * kMiB, 0.1).independent_test;
      plan.assumptions.push_back(
          fmt::format("{} has no rate for that test, so this machine's counts.", each.bench));
    }
    const double power = real(count * each.ranks_per_node * proposal.threads(each)) * each.speed;
    primes_per_second += power / ((params.dummy ? 0 : test) + 2 * rate.regeneration +
                                  rate.residue_per_limb * limbs / real(params.primes));
    limbs_per_second += power / (rate.residue_per_limb + rate.hash_per_limb);
    jobs += running;
    nodes += real(count);
    ranks += real(count * each.ranks_per_node);
    cores += real(count * each.cores);
    plan.nodes.push_back({each.name, count, each.cores, each.speed, rate.cpu, rate.kernel});
  }
  const Links links = CostModel(proposal, rates).links();
  const double batches = real(proposal.layout().batches()), bytes = real(params.key_bytes());
  // A rank takes a whole batch, so the last round leaves some ranks idle.
  const double testing =
      real(params.primes) / primes_per_second * std::ceil(batches / ranks) * ranks / batches;
  const double reading =
      limbs / limbs_per_second + bytes / std::min(links.filesystem, nodes * links.node_filesystem);
  const auto stage = [&](const char* name, double seconds, double moved_bytes) {
    return Forecast::Stage::of(
        {.stage = name, .timing = {.busy = {seconds, seconds * cores}}, .moved_bytes = moved_bytes});
  };
  plan.stages = {stage("primes", testing, 0), stage("modulus", reading, bytes)};
  plan.total = stage("total", testing + reading, bytes);
  return plan;
}

}  // namespace pqrsa
