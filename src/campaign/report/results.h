// What a finished run has left, as far as names and headers show.
#pragma once

#include "storage/run/view.h"

namespace pqrsa {

constexpr const char* kUserKeysKind = "users' keys";

struct ResultFile {
  std::string kind, path;
  u64 bytes = 0;
  bool in_run = false;  // So a purge takes it.
  bool back_up = false;
};
PQRSA_RECORD(ResultFile, kind, path, bytes, in_run, back_up)

// Whether the run's key.pub and key.sec are both its own.
bool key_files_match(const RunView& run);

// Of the run's key, from key.pub or from the copy of key.sec. Nothing if neither is there.
std::optional<std::string> fingerprint_of_run(const RunView& run);

// Those that exist. The ones to back up are all that is needed to keep a key.
std::vector<ResultFile> result_files(const RunView& run);

}  // namespace pqrsa
