// How a run knows again what it has written.
#pragma once

#include "base/crypto.h"
#include "storage/files/files.h"
#include "storage/run/manifest.h"

namespace pqrsa {

// A small file by which one job tells the next that something is so. Only a key's holder can make one.

// A mark holds for one file name, and one claim.
void set_mark(const fs::path& path, const Secret& key, std::string_view claim = {});
bool has_mark(const fs::path& path, const Secret& key, std::string_view claim = {});

// The user's files that a run writes, and how it knows them again.

// Holds a mark for each file that a job has been about to give an output's name.
constexpr const char* kDeliveringFolder = "work/delivering.d";

// For the complete `file`, just before it is named `out`. A later job then takes it for the run's own, for as
// long as nobody changes it.
void claim_output(const Store& store, const fs::path& out, const fs::path& file);
bool is_own_output(const Store& store, const fs::path& out);

// Text that changes if any output does. It tells nothing of their content, which may be secret.
std::string stamps_of_outputs(const std::vector<std::string>& outputs);

// Removes the hidden files that the run's jobs have left beside its outputs.
void remove_unfinished_outputs(const std::string& run_id, const std::vector<std::string>& outputs);

}  // namespace pqrsa
