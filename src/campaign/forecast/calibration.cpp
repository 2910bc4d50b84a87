#include "campaign/forecast/calibration.h"

#include <fmt/format.h>

#include "campaign/forecast/footprint.h"
#include "campaign/report/timings.h"
#include "jobs/kinds/kinds.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

// A stage that is below both of these shows the cost of beginning a task, which a large run does not feel.
constexpr double kTellingSeconds = 10, kTellingShare = 0.05;

// The described classes that the run's jobs had, in the shape of the largest job on each. A job that names
// none of them counts for the class that does the top.
std::vector<NodeClass> classes_used(const Timings& run, const Cluster& cluster) {
  std::vector<NodeClass> used;
  for (NodeClass nodes : cluster.classes) {
    const auto is_here = [&](const auto& row) {
      const bool known = std::ranges::count(cluster.classes, row.node_class, &NodeClass::name) != 0;
      return nodes.name == (known ? row.node_class : cluster.top_class().name);
    };
    const JobRow& largest = *std::ranges::max_element(
        run.jobs, {}, [&](const JobRow& job) { return is_here(job) ? job.cores : 0; });
    if (!is_here(largest) || largest.cores == 0) continue;
    nodes.count =
        std::max(largest.nodes, std::min<u64>(nodes.count, std::ranges::count_if(run.hosts, is_here)));
    nodes.min_nodes = nodes.nodes_per_job = 1;
    nodes.max_nodes = largest.nodes;
    nodes.ranks_per_node = ceil_div(largest.ranks, largest.nodes);
    nodes.cores = nodes.ranks_per_node * ceil_div(largest.cores, largest.ranks);
    if (largest.memory_bytes != 0)
      nodes.memory_bytes = ceil_div(largest.memory_bytes * nodes.ranks_per_node, 4) * 5;
    nodes.primes = !nodes.big;
    used.push_back(nodes);
  }
  return used;
}

Proposal proposal_of(const RunView& run, const Timings& timings, const Settings& settings,
                     const Proposal& plan) {
  const JobKind& kind = kind_of(run);
  Proposal proposal{
      .work = kind.makes_key() ? JobWork::kKeygen
                               : (kind.needs_secret_key() ? JobWork::kPrivate : JobWork::kPublic),
      .params = KeyParams::from_json(timings.key.value().json()),
      .settings = settings,
      .cluster = plan.cluster,
      .signs = kind.needs_secret_key() && std::ranges::count(timings.stages, "write", &StageRow::stage) != 0};
  const auto layout = run.manifest().layout.as<SearchLayout>();
  proposal.settings.segment_bytes = layout.segment_size;
  if (kind.makes_key()) {
    proposal.settings.batch_primes = layout.batch_primes;
    proposal.settings.stored_level = layout.stored_level.value_or(0);
  }
  // An earlier release's jobs did not record their memory.
  if (timings.jobs.back().memory_bytes == 0) proposal.settings.memory_bytes = plan.settings.memory_bytes;
  proposal.cluster.classes = classes_used(timings, plan.cluster);
  proposal.cluster.quota_bytes = 0;
  proposal.cluster.max_files = UINT64_MAX;
  proposal.cluster.validate();
  return proposal;
}

}  // namespace

void Calibration::add(const RunView& run, const Settings& settings, const Proposal& plan,
                      RateSource& source) {
  const Timings timings = sum_timings(run);
  if (!timings.finished || !timings.key) {
    throw Error(Status::kUsage,
                timings.run + (timings.finished ? " shows no key that it made or used" : " is not finished"),
                "give --like a finished run of keygen, or of a command that uses a key");
  }
  Proposal proposal;
  Price price;
  try {
    proposal = proposal_of(run, timings, settings, plan);
    price = require_fit(proposal, source.scaled_rates_for(proposal));
  } catch (const Error& error) {
    throw Error(error.status(),
                fmt::format("{} has no forecast on these nodes: {}", timings.run, error.what()),
                error.hint());
  }
  runs.push_back(
      fmt::format("{}: {}, on {:.1f} cores", timings.run, timings.description, timings.time.mean_cores));
  for (const std::string& warning : timings.warnings)
    say(printable(fmt::format("warning: {}: {}", timings.run, warning)));
  for (const StagePrice& forecast : price.stages) {
    const auto measured = std::ranges::find(timings.task_stages, forecast.stage, &StageRow::stage);
    if (measured == timings.task_stages.end() || forecast.time().core_seconds <= 0) continue;
    const auto known = std::ranges::find_if(
        stages, [&](const Stage& row) { return row.work == proposal.work && row.stage == forecast.stage; });
    Stage& row =
        known != stages.end()
            ? *known
            : stages.emplace_back(Stage{.job = timings.job, .stage = forecast.stage, .work = proposal.work});
    row.forecast_core_hours += forecast.time().core_seconds / 3600;
    row.core_hours += measured->held_core_seconds / 3600;
    if (row.factor ||
        measured->elapsed_seconds >= std::min(kTellingSeconds, kTellingShare * timings.time.elapsed_seconds))
      row.factor = row.core_hours / row.forecast_core_hours;
  }
}

void Calibration::apply_to(Proposal& plan) const {
  for (const Stage& row : stages) {
    if (row.factor) plan.corrections[{row.work, row.stage}] = *row.factor;
  }
}

std::string Calibration::text() const {
  Table table{
      .title = "Each stage that has a factor here is corrected by it, and no other stage is",
      .columns = {{"Job", false}, {"Stage", false}, {"Forecast core-hours"}, {"Measured"}, {"Factor"}}};
  for (const Stage& row : stages)
    table.rows.push_back({row.job, row.stage, format_amount(row.forecast_core_hours),
                          format_amount(row.core_hours),
                          row.factor ? fmt::format("{:.2f}", *row.factor) : "too short"});
  std::string text;
  for (const std::string& run : runs) text += "Measured in " + printable(run) + ".\n";
  return text + table.text();
}

}  // namespace pqrsa
