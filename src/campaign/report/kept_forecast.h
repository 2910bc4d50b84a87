// What reports read of the forecast that `submit` leaves in the durable directory.
#pragma once

#include "storage/run/view.h"

namespace pqrsa {

constexpr const char* kForecastFile = "forecast.json";

struct KeptForecast {
  struct Stage {
    std::string stage;
    double seconds = 0, core_hours = 0;
    u64 written_bytes = 0;
  };
  std::vector<Stage> stages;
  Stage total;

  // Nothing if the run has none, or it is damaged.
  static std::optional<KeptForecast> of(const RunView& run);
};
PQRSA_RECORD(KeptForecast::Stage, stage, seconds, core_hours, written_bytes)
PQRSA_RECORD(KeptForecast, stages, total)

inline std::optional<KeptForecast> KeptForecast::of(const RunView& run) {
  if (run.durable_dir().empty()) return std::nullopt;
  return Document::read<KeptForecast>(read_unsynced(run.durable_dir() / kForecastFile).value_or(""));
}

}  // namespace pqrsa
