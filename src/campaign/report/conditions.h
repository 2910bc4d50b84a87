// What jobs and `submit` write down for reports.
#pragma once

#include "storage/run/manifest.h"
#include "storage/run/settings.h"

namespace pqrsa {

// What a job ran under, as it writes that down for reports.

struct JobConditions {
  StoredSettings settings;      // Those that it was given, and rank 0's threads and memory.
  u64 memory_bytes = 0;         // Of rank 0.
  std::string filesystem;       // The run's, by its type.
  std::optional<Document> key;  // As key_params_of gave it, since the timings outlast the key's file.

  static JobConditions of(const RunView& run, const Settings& settings, StoredSettings given);
};
PQRSA_RECORD(JobConditions, settings, memory_bytes, filesystem, key)

// The parameters of the key that the run makes or uses, if they can be read.
std::optional<Document> key_params_of(const RunView& run);

// What reports read of the forecast that `submit` leaves in the durable directory.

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
