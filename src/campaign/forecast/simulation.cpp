#include "campaign/forecast/simulation.h"

#include <fmt/format.h>

#include "base/units.h"
#include "campaign/forecast/forecast.h"
#include "jobs/key_use/private_key.h"
#include "jobs/keygen/prime_batches.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

constexpr u64 kMostJobs = 10'000;

// A forecast prices the product that this task also makes as a task of its own.
Task with_all_its_work(const Task& task) {
  const Leaf leaf = task.step.as<SumBlindings>().leaf;
  Task whole = task;
  whole.cost = with_subtree(task.cost, leaf.range.count, leaf.factor_limbs, 1);
  return whole;
}

// The jobs of one run. All nodes search for primes as one job. Then the top's job and the large-memory
// node's take turns, each as soon as the other has ended.
class JobChain {
 public:
  JobChain(const Proposal& proposal, const CostModel& model, Simulation& report)
      : proposal_(proposal), model_(model), report_(report) {
    if (proposal.settings.scratch_bytes != 0) run.budget_bytes = proposal.settings.scratch_bytes;
    run.segment_limbs = proposal.segment_limbs();
  }

  void search() {
    std::vector<const NodeClass*> nodes;
    for (const NodeClass& each : proposal_.cluster.classes)
      nodes.insert(nodes.end(), model_.searching_nodes(each), &each);
    const NodeClass& top = proposal_.cluster.top_class();
    if (nodes == std::vector(top.top_nodes(), &top)) return;  // The top's job searches by itself.
    Job job;
    job.goal = [layout = proposal_.layout()](const Fleet&) {
      return group_node("all hints", hint_nodes(layout, {0, layout.params.primes}));
    };
    while (one_job(job, nodes, INFINITY) != Next::kDone) continue;
  }

  void finish() {
    const Cluster& cluster = proposal_.cluster;
    for (Next next = Next::kWork; next != Next::kDone;) {
      const NodeClass& nodes = next == Next::kBigNode ? *cluster.big_class() : cluster.top_class();
      const Settings settings = proposal_.job_settings(nodes);
      Job job;
      const auto scratch = proposal_.scratch_need().apply_to(job, settings, run.segment_limbs);
      job.goal = [&](const Fleet& fleet) {
        BigNodePolicy policy = proposal_.big_node_policy();
        policy.ordinary_bytes = ordinary_bytes_ = std::max(ordinary_bytes_, most_task_bytes(fleet, false));
        const Planner planner(fleet, policy, scratch(fleet));
        planner.require_a_way();
        return proposal_.goal({planner, plan_store_});
      };
      next = one_job(job, std::vector(nodes.top_nodes(), &nodes),
                     settings.max_seconds > 0 ? settings.max_seconds : INFINITY)
                 .value_or(next);
    }
  }

  SimulatedRun run;

 private:
  SimulatedNodes simulated(const std::vector<const NodeClass*>& nodes) const {
    SimulatedNodes all{.links = model_.links()};
    std::vector<const NodeClass*> classes;
    for (u64 node = 0; node < nodes.size(); ++node) {
      WorkerInfo worker = proposal_.worker(*nodes[node], model_.product_speed(*nodes[node]));
      worker.host = fmt::format("node{}", node);
      worker.big = worker.big_only = nodes[node]->big && nodes.size() == 1;
      all.fleet.insert(all.fleet.end(), nodes[node]->ranks_per_node, worker);
      classes.resize(all.fleet.size(), nodes[node]);
    }
    all.time = [this, classes](const Task& task, u64 rank) {
      return task.operation == SumBlindings::kOperation
                 ? model_.time_of(with_all_its_work(task), *classes[rank])
                 : model_.time_of(task, *classes[rank]);
    };
    return all;
  }

  // Nothing if it is killed.
  std::optional<Next> one_job(Job& job, const std::vector<const NodeClass*>& nodes, double limit_seconds) {
    const Settings& settings = proposal_.settings;
    job.survey = [] { return std::vector<StageProgress>(); };
    SimulatedJob own(run, job, simulated(nodes),
                     {.visibility_seconds = proposal_.visibility_seconds(),
                      .straggler_seconds = settings.straggler_seconds,
                      .task_seconds = settings.task_seconds,
                      .checkpoint_seconds = settings.checkpoint_seconds,
                      .grace_seconds = settings.stop_grace_seconds,
                      .max_seconds = limit_seconds,
                      .unattended = true});
    plan_store_->seconds_left = [&] { return limit_seconds - own.now(); };
    const std::optional<Ending> ending = own.run(report_.preempt_seconds.value_or(INFINITY));
    report_.checkpoints += own.master().checkpoints();
    if (ending && ending->status != Status::kDone && ending->status != Status::kStopped)
      throw simulation_failed(ending->message);
    if (ending && ending->status == Status::kDone)
      fruitless_jobs_ = 0;
    else
      fruitless_jobs_ = own.master().records() == 0 ? fruitless_jobs_ + 1 : 0;
    if (++report_.jobs > kMostJobs || fruitless_jobs_ >= proposal_.cluster.give_up_after)
      throw simulation_failed("the jobs make no progress: " +
                              (ending ? ending->message : "each is preempted"));
    return ending ? std::optional(ending->next) : std::nullopt;
  }

  const Proposal& proposal_;
  const CostModel& model_;
  Simulation& report_;
  std::shared_ptr<CatalogPlanStore> plan_store_ = std::make_shared<CatalogPlanStore>(run.catalog);
  u64 ordinary_bytes_ = 0, fruitless_jobs_ = 0;
};

void add_stage(SimulatedStage& sum, const SimulatedStage& more) {
  for (const auto kind :
       {&Waits::arithmetic, &Waits::network, &Waits::local_disk, &Waits::filesystem, &Waits::idle})
    sum.waits.*kind += more.waits.*kind;
  for (const auto amount :
       {&SimulatedStage::seconds, &SimulatedStage::read_bytes, &SimulatedStage::written_bytes,
        &SimulatedStage::network_bytes, &SimulatedStage::local_bytes})
    sum.*amount += more.*amount;
  sum.tasks += more.tasks;
}

}  // namespace

Simulation Simulation::of(Proposal proposal, const std::vector<Rates>& rates,
                          std::optional<double> preempt_seconds) {
  const Price price = require_fit(proposal, rates);
  proposal.uses_big_node = price.needs_big_node;
  const CostModel model(proposal, rates);
  Simulation report{.job = proposal.job_name(),
                    .description = proposal.params.describe(),
                    .preempt_seconds = preempt_seconds,
                    .forecast_seconds = price.total().time().seconds,
                    .assumptions = model.assumptions()};
  report.assumptions.emplace_back(
      "The master takes no time, and a job begins as soon as the last has ended.");
  if (proposal.work == JobWork::kPrivate)
    report.assumptions.emplace_back("No other job helps the top's job with the leaves.");
  JobChain jobs(proposal, model, report);
  if (proposal.work == JobWork::kKeygen) jobs.search();
  jobs.finish();
  for (SimulatedStage& stage : jobs.run.stages) {
    stage.seconds = stage.waits.total();
    add_stage(report.total, report.stages.emplace_back(stage));
  }
  report.scratch_bytes = jobs.run.catalog.most_bytes();
  report.files = jobs.run.catalog.most_files();
  report.local_disk_bytes = jobs.run.most_local_bytes;
  report.most_unsaved_seconds = jobs.run.most_unsaved_seconds;
  return report;
}

std::string Simulation::text() const {
  Table table{.title = fmt::format("Simulation of {}: {}. No such run has been made.", job, description),
              .columns = {{"Stage", false},
                          {"Time"},
                          {"Arithmetic"},
                          {"Network"},
                          {"Local disk"},
                          {"Filesystem"},
                          {"Idle"},
                          {"Tasks"},
                          {"Moved"}}};
  std::vector<SimulatedStage> rows = stages;
  rows.push_back(total);
  for (const SimulatedStage& row : rows) {
    std::vector<std::string>& cells = table.rows.emplace_back(1, row.stage);
    const Waits& waits = row.waits;
    for (const double seconds :
         {row.seconds, waits.arithmetic, waits.network, waits.local_disk, waits.filesystem, waits.idle})
      cells.push_back(format_duration(std::max(0.0, seconds)));
    cells.push_back(format_count(row.tasks));
    cells.push_back(format_size(static_cast<u64>(row.read_bytes + row.written_bytes)));
  }
  std::string text = fmt::format(
      "{}\nJobs: {}{}. Checkpoints: {}. The most unsaved work: {}.\n"
      "At most {} of scratch in {} files, and {} on a rank's disk.\nThe forecast, without preemption: {}.\n"
      "\nWhat it assumes\n",
      table.text(), jobs, preempt_seconds ? ", each killed after " + format_duration(*preempt_seconds) : "",
      checkpoints, format_duration(most_unsaved_seconds), format_size(scratch_bytes), format_count(files),
      format_size(local_disk_bytes), format_duration(forecast_seconds));
  for (const std::string& sentence : assumptions) text += "  " + sentence + "\n";
  return text;
}

}  // namespace pqrsa
