// A run beside other runs, and beside its forecast.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "campaign/report/timings.h"
#include "math/primes/key_params.h"

namespace pqrsa {
namespace {

bool does_same_work(const Timings& a, const Timings& b) {
  if (a.job != b.job) return false;
  if (a.key && b.key) return *a.key == *b.key;
  const auto stages = [](const Timings& run) {  // The parameters name outputs, so the work done must tell.
    std::map<std::string, u64> work;
    for (const auto& [stage, moments] : run.timeline) work[stage] = moments.back().work;
    return work;
  };
  return stages(a) == stages(b);
}

// All that may make the same work take another time, as far as a run records it.
auto conditions_of(const Timings& run) {
  std::set<std::tuple<u64, u64, u64, std::string, StoredSettings, std::optional<Provenance>>> jobs;
  for (const JobRow& job : run.jobs) {
    if (job.ranks != 0)
      jobs.emplace(job.nodes, job.ranks, job.cores, job.filesystem, job.settings, job.provenance);
  }
  std::set<std::tuple<std::string, std::string, std::string>> hosts;
  for (const HostRow& host : run.hosts) hosts.emplace(host.cpu, host.kernel, host.node_class);
  return std::pair(jobs, hosts);
}

// Like jobs may still differ in how many ran at once.
bool is_repeat(const Timings& a, const Timings& b) {
  constexpr double kCoresTolerance = 0.1;
  return a.finished && b.finished && does_same_work(a, b) && conditions_of(a) == conditions_of(b) &&
         std::abs(a.time.mean_cores - b.time.mean_cores) <= kCoresTolerance * a.time.mean_cores;
}

double held_by(const TimeRow& time) { return time.mean_cores * time.elapsed_seconds; }

std::optional<double> ratio_of(double first, double own) {
  return first > 0 && own > 0 ? std::optional(first / own) : std::nullopt;
}

using Repeats = std::vector<Timings*>;

template <class Rows, class Row>
auto* same_row(Rows& rows, const Row& row) {
  const auto found = std::ranges::find(rows, row.name(), &Row::name);
  return found == rows.end() ? nullptr : &*found;
}

// Gives `row` the medians of these fields, and of the elapsed time.
template <class Row>
void take_medians(Row& row, const std::vector<const Row*>& samples,
                  const std::vector<double Row::*>& fields) {
  std::vector<double> values(samples.size());
  const auto take = [&](double Row::*field) {
    std::ranges::transform(samples, values.begin(), field);
    std::ranges::sort(values);
    return row.*field = (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
  };
  std::ranges::for_each(fields, take);
  row.median_elapsed_seconds = take(&Row::elapsed_seconds);
  if (values.size() > 1 && row.elapsed_seconds > 0)
    row.spread = (values.back() - values.front()) / row.elapsed_seconds;
}

template <class Row>
void take_medians(Timings& median, const Repeats& repeats, std::vector<Row> Timings::*rows) {
  for (Row& row : median.*rows) {
    std::vector<const Row*> samples;
    for (const Timings* run : repeats) samples.push_back(same_row(run->*rows, row));
    std::erase(samples, nullptr);
    take_medians<Row>(row, samples, {&Row::held_core_seconds});
  }
}

Timings median_of(const Repeats& repeats) {
  Timings median = *repeats.front();
  std::vector<const TimeRow*> times;
  for (const Timings* run : repeats) times.push_back(&run->time);
  take_medians(median.time, times,
               {&TimeRow::useful_core_seconds, &TimeRow::lost_core_seconds, &TimeRow::idle_core_seconds,
                &TimeRow::total_core_seconds, &TimeRow::mean_cores});
  take_medians(median, repeats, &Timings::stages);
  take_medians(median, repeats, &Timings::levels);
  median.time.group = median.run;
  median.time.repeats = repeats.size();
  return median;
}

// Calls visit(row, other) for each stage and level that both runs have.
template <class Visit>
void with_same_rows(Timings& run, const Timings& other, const Visit& visit) {
  const auto visit_all = [&](auto& rows, const auto& others) {
    for (auto& row : rows) {
      if (const auto* same = same_row(others, row)) visit(row, *same);
    }
  };
  visit_all(run.stages, other.stages);
  visit_all(run.levels, other.levels);
}

void compare_with(Timings& run, const Timings& first) {
  if (!first.finished || !run.finished || !does_same_work(first, run)) return;
  run.time.speed_up = ratio_of(first.time.elapsed_seconds, run.time.elapsed_seconds);
  run.time.efficiency = ratio_of(held_by(first.time), held_by(run.time));
  with_same_rows(run, first, [](ResourceUse& row, const ResourceUse& base) {
    row.speed_up = ratio_of(base.elapsed_seconds, row.elapsed_seconds);
    row.efficiency = ratio_of(base.held_core_seconds, row.held_core_seconds);
  });
}

void share_comparison(Timings& run, const Timings& median) {
  const auto copy = [](auto& row, const auto& from) {
    std::tie(row.median_elapsed_seconds, row.spread, row.speed_up, row.efficiency) =
        std::tie(from.median_elapsed_seconds, from.spread, from.speed_up, from.efficiency);
  };
  copy(run.time, median.time);
  with_same_rows(run, median, copy);
  run.time.group = median.time.group;
  run.time.repeats = median.time.repeats;
}

// What makes a run's timings unfit to be compared with others.

constexpr u64 kMostHostsNamed = 4;
// The system's own work, as for a filesystem, stays below one of these.
constexpr double kLeastOtherCores = 0.5, kLeastOtherShare = 0.1;
// With this many primes, luck moves a host's rate by 5%.
constexpr u64 kLeastUnits = 400;
constexpr double kSlowShare = 0.75;
// A search may choose to leave every second hardware thread idle.
constexpr double kLeastCpuShare = 0.45;

double unit_rate(const HostRow& host) {
  return host.units >= kLeastUnits && host.unit_core_seconds >= 1 ? real(host.units) / host.unit_core_seconds
                                                                  : 0;
}

// Of the hosts that should be as fast as this one. Of two, it is the faster.
double usual_rate(const HostRow& host, const std::vector<HostRow>& hosts) {
  std::vector<double> rates;
  for (const HostRow& other : hosts) {
    if (unit_rate(other) > 0 && std::tie(other.cpu, other.kernel, other.node_class) ==
                                    std::tie(host.cpu, host.kernel, host.node_class))
      rates.push_back(unit_rate(other));
  }
  std::ranges::sort(rates);
  return rates.at(rates.size() / 2);
}

struct SizeColumns {
  std::optional<double> SizeRow::*seconds, SizeRow::*cores;
};

// The paper's encryption is RSA-KEM, which is all the arithmetic of both commands.
const std::map<std::string, SizeColumns> kSizeColumns{
    {"keygen", {&SizeRow::keygen_seconds, &SizeRow::keygen_cores}},
    {"encrypt", {&SizeRow::encrypt_seconds, &SizeRow::encrypt_cores}},
    {"encap", {&SizeRow::encrypt_seconds, &SizeRow::encrypt_cores}},
    {"decrypt", {&SizeRow::decrypt_seconds, &SizeRow::decrypt_cores}},
    {"decap", {&SizeRow::decrypt_seconds, &SizeRow::decrypt_cores}}};

std::optional<double> seconds_in(const Timings& run, const std::set<std::string>& stages) {
  std::optional<double> sum;
  for (const StageRow& row : run.stages) {
    if (stages.contains(row.stage)) sum = sum.value_or(0) + row.elapsed_seconds;
  }
  return sum;
}

}  // namespace

std::vector<Timings> compare_runs(std::vector<Timings>& runs) {
  std::vector<Repeats> groups;
  for (Timings& run : runs) {
    const auto found =
        std::ranges::find_if(groups, [&](const Repeats& group) { return is_repeat(*group[0], run); });
    (found != groups.end() ? *found : groups.emplace_back()).push_back(&run);
  }
  std::vector<Timings> medians;
  for (const Repeats& group : groups) {
    medians.push_back(median_of(group));
    compare_with(medians.back(), medians.front());
    for (Timings* run : group) share_comparison(*run, medians.back());
  }
  return medians;
}

std::vector<ForecastRow> beside_forecast(const Timings& timings, const KeptForecast& forecast) {
  const auto row_of = [](const KeptForecast::Stage& stage) {
    return ForecastRow{.stage = stage.stage,
                       .forecast_seconds = stage.seconds,
                       .forecast_core_seconds = 3600 * stage.core_hours,
                       .forecast_written_bytes = stage.written_bytes};
  };
  std::vector<ForecastRow> rows(forecast.stages.size());
  std::ranges::transform(forecast.stages, rows.begin(), row_of);
  ForecastRow total = row_of(forecast.total);
  for (const StageRow& stage : timings.task_stages) {
    const auto found = std::ranges::find(rows, stage.stage, &ForecastRow::stage);
    ForecastRow& row = found != rows.end() ? *found : rows.emplace_back(ForecastRow{stage.stage});
    row.elapsed_seconds = stage.elapsed_seconds;
    row.held_core_seconds = stage.held_core_seconds;
    total.written_bytes += row.written_bytes = stage.written_bytes;
  }
  total.elapsed_seconds = timings.time.elapsed_seconds;
  total.held_core_seconds = held_by(timings.time);
  rows.push_back(total);
  return rows;
}

std::vector<std::string> warnings_about(const std::vector<HostRow>& hosts) {
  std::map<std::string, std::vector<std::string>> cases;
  for (const HostRow& host : hosts) {
    if (host.other_cores >= std::max(kLeastOtherCores, kLeastOtherShare * real(host.cores)))
      cases["nodes were shared, and other processes kept cores busy"].push_back(
          fmt::format("{:.1f} on {}", host.other_cores, host.host));
    if (unit_rate(host) == 0) continue;
    if (const double share = unit_rate(host) / usual_rate(host, hosts); share < kSlowShare)
      cases["nodes were slow beside others of their kind"].push_back(
          fmt::format("{} had {:.0f}% of their speed", host.host, 100 * share));
    if (const double share = host.unit_cpu_seconds / host.unit_core_seconds; share < kLeastCpuShare)
      cases["nodes were slow, since their threads lacked CPUs"].push_back(
          fmt::format("those of {} ran {:.0f}% of the time", host.host, 100 * share));
  }
  std::vector<std::string> warnings;
  for (auto& [problem, each] : cases) {
    const u64 more = each.size() - std::min(each.size(), kMostHostsNamed);
    each.resize(each.size() - more);
    if (more != 0) each.push_back(fmt::format("and {} more", more));
    warnings.push_back(fmt::format("{}: {}", problem, fmt::join(each, ", ")));
  }
  return warnings;
}

std::vector<SizeRow> rows_by_size(const std::vector<Timings>& runs) {
  std::vector<SizeRow> rows;
  for (const Timings& run : runs) {
    if (!run.finished || !run.key || !kSizeColumns.contains(run.job)) continue;
    const SizeColumns columns = kSizeColumns.at(run.job);
    const KeyParams key = KeyParams::from_json(run.key->json());
    const auto free = std::ranges::find_if(
        rows, [&](const SizeRow& row) { return row.key == *run.key && !(row.*columns.seconds); });
    SizeRow& row = free != rows.end() ? *free
                                      : rows.emplace_back(SizeRow{.key_bytes = key.key_bytes(),
                                                                  .prime_bits = key.prime_bits,
                                                                  .dummy = key.dummy,
                                                                  .key = *run.key});
    row.*columns.seconds = run.time.elapsed_seconds;
    row.*columns.cores = run.time.mean_cores;
    row.spread = std::max(row.spread, run.time.spread);
    if (columns.seconds != &SizeRow::decrypt_seconds) continue;
    // The paper's remainder tree includes making the product tree again.
    row.remainder_tree_seconds = seconds_in(run, {"tree", "reciprocal", "remainders"});
    row.cube_root_seconds = seconds_in(run, {"roots"});
    row.crt_tree_seconds = seconds_in(run, {"cofactors", "interpolation"});
  }
  std::ranges::stable_sort(rows, {}, &SizeRow::key_bytes);
  return rows;
}

}  // namespace pqrsa
