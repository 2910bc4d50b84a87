// What a job ran under, as it writes that down for reports.
#pragma once

#include "storage/run/settings.h"
#include "storage/run/view.h"

namespace pqrsa {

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

}  // namespace pqrsa
