// A run beside other runs, and beside its forecast.
#include <algorithm>

#include "report/timings.h"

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

double held_by(const TimeRow& time) { return time.mean_cores * time.elapsed_seconds; }

std::optional<double> ratio_of(double first, double own) {
  return first > 0 && own > 0 ? std::optional(first / own) : std::nullopt;
}

template <class Row, class Name>
void compare_rows(std::vector<Row>& rows, const std::vector<Row>& first, const Name& name_of) {
  for (Row& row : rows) {
    const auto base = std::ranges::find(first, name_of(row), name_of);
    if (base == first.end()) continue;
    row.speed_up = ratio_of(base->elapsed_seconds, row.elapsed_seconds);
    row.efficiency = ratio_of(base->held_core_seconds, row.held_core_seconds);
  }
}

}  // namespace

void compare_runs(std::vector<Timings>& runs) {
  const Timings& first = runs.front();
  for (Timings& run : runs) {
    if (!first.finished || !run.finished || !does_same_work(first, run)) continue;
    run.time.speed_up = ratio_of(first.time.elapsed_seconds, run.time.elapsed_seconds);
    run.time.efficiency = ratio_of(held_by(first.time), held_by(run.time));
    compare_rows(run.stages, first.stages, [](const StageRow& row) { return row.stage; });
    compare_rows(run.levels, first.levels,
                 [](const LevelRow& row) { return std::pair(row.stage, row.level); });
  }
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
  for (const StageRow& stage : timings.stages) {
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

}  // namespace pqrsa
