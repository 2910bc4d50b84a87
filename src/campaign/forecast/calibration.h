// `pqrsa plan --like`: a factor for each stage, from what finished runs took beside their own forecasts.
#pragma once

#include "campaign/forecast/rates.h"
#include "storage/run/manifest.h"

namespace pqrsa {

struct Calibration {
  // Over all the runs that had the stage, in jobs that are priced alike.
  struct Stage {
    std::string job, stage;
    double forecast_core_hours = 0, core_hours = 0;
    std::optional<double> factor;  // Nothing if it was too short to tell.
    JobWork work = JobWork::kKeygen;
  };
  std::vector<std::string> runs;
  std::vector<Stage> stages;

  // Forecasts the run with its own key and `settings`, on as many of the plan's nodes as it had. Throws
  // unless it is a finished run that made or used a key.
  void add(const RunView& run, const Settings& settings, const Proposal& plan, RateSource& source);
  void apply_to(Proposal& plan) const;
  std::string text() const;
};
PQRSA_PARTIAL_RECORD(Calibration::Stage, (work), job, stage, forecast_core_hours, core_hours, factor)
PQRSA_RECORD(Calibration, runs, stages)

}  // namespace pqrsa
