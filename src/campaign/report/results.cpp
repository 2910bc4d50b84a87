#include "campaign/report/results.h"

#include <algorithm>

#include "jobs/kinds/kinds.h"
#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/ownership.h"
#include "storage/run/secret.h"

namespace pqrsa {
namespace {

struct KeyHeader {
  Document params;
  std::string fingerprint, seed_check;
};
PQRSA_RECORD(KeyHeader, params, fingerprint, seed_check)

KeyHeader key_header_in(const fs::path& path) {
  return read_header(File::open(path), Status::kUsage).fields.as<KeyHeader>();
}

// Nothing unless it can be read, and is of this run's key.
std::optional<std::string> own_fingerprint(const RunView& run, const fs::path& folder, const char* name) {
  try {
    if (folder.empty() || !file_exists(folder / name)) return std::nullopt;
    const KeyHeader header = key_header_in(folder / name);
    const bool own = header.params == run.manifest().params &&
                     (header.seed_check.empty() || header.seed_check == run.manifest().seed_check);
    return own ? std::optional(header.fingerprint) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Another user may ask for the status, and cannot read the seed.
bool may_be_seed_of(const RunView& run, const fs::path& path) {
  try {
    return !path.empty() && !is_piped(path) && seed_check(read_seed(path)) == run.manifest().seed_check;
  } catch (const Error& error) {
    return error.status() != Status::kUsage;
  }
}

}  // namespace

bool key_files_match(const RunView& run) {
  try {
    const KeyHeader open = key_header_in(run.dir() / kPublicKeyFile);
    if (open.params != run.manifest().params) return false;
    const KeyHeader secret = key_header_in(run.dir() / kSecretKeyFile);
    return secret.fingerprint == open.fingerprint && secret.seed_check == run.manifest().seed_check;
  } catch (const Error& error) {
    return error.status() != Status::kUsage;  // Only its owner can read key.sec.
  }
}

std::optional<std::string> fingerprint_of_run(const RunView& run) {
  const auto kept = own_fingerprint(run, run.durable_dir(), kSecretKeyFile);
  return kept || run.purged() ? kept : own_fingerprint(run, run.dir(), kPublicKeyFile);
}

std::vector<ResultFile> result_files(const RunView& run) {
  std::vector<ResultFile> files;
  const auto add = [&](const char* kind, const fs::path& path, bool back_up) {
    const std::optional<struct stat> status = path.empty() ? std::nullopt : status_of(path, true);
    if (!status || !S_ISREG(status->st_mode)) return false;
    files.push_back({kind, path, static_cast<u64>(status->st_size), lies_in_a_run(path), back_up});
    return true;
  };
  const fs::path durable = run.durable_dir();
  if (kind_of(run).result == JobKind::Result::kUserKeys) {
    const fs::path users =
        (file_exists(run.records_dir() / kUsersFolder) ? run.records_dir() : run.dir()) / kUsersFolder;
    if (file_exists(users))
      files.push_back(
          {kUserKeysKind, users, disk_used_bytes(users, 1).value_or(0), lies_in_a_run(users), true});
  }
  if (!kind_of(run).makes_key()) {
    for (const std::string& out : files_of(run.manifest()).outputs) {
      if (!is_stream(out)) add("output", out, false);
    }
    return files;
  }
  const bool kept = own_fingerprint(run, durable, kSecretKeyFile).has_value();
  if (!run.purged()) {
    add(kPublicKeyKind, run.dir() / kPublicKeyFile, false);
    add(kSecretKeyKind, run.dir() / kSecretKeyFile, !kept);
  }
  if (kept) add(kSecretKeyKind, durable / kSecretKeyFile, true);
  std::vector<fs::path> seeds = seed_places(run, true);
  std::erase_if(seeds, [&](const fs::path& path) { return !may_be_seed_of(run, path); });
  const auto safest = std::ranges::min_element(seeds, {}, lies_in_a_run);
  if (safest != seeds.end()) add("seed", *safest, true);
  return files;
}

}  // namespace pqrsa
