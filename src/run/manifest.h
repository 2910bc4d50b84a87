// The names within a run, and its manifest, run.json, which says what it computes.
#pragma once

#include "base/crypto.h"
#include "base/json.h"
#include "files/files.h"

namespace pqrsa {

constexpr u64 kRunFormat = 2;
constexpr u64 kUnsignedRunFormat = 1;  // The first release's, which has no MAC.

constexpr const char* kManifestFile = "run.json";
constexpr const char* kDurableLink = "durable";
constexpr const char* kRunSeedFile = "run.seed";
constexpr const char* kHintsFolder = "hints";
constexpr const char* kJobsFolder = "jobs";
constexpr const char* kTimingsFolder = "timings";
constexpr const char* kUsersFolder = "users";

constexpr const char* kFinishedFile = "jobs/finished";
constexpr const char* kVerdictFile = "audit.json";

constexpr const char* kSpoolFile = "piped-input";  // The start of a ciphertext that came through a pipe.

struct Manifest {
  std::string job;
  Json params = Json::object();    // What the job computes.
  Json layout = Json::object();    // What the names of its shards mean.
  Json settings = Json::object();  // Defaults for later jobs on the run, as the user wrote them.
  std::string id;
  std::string seed_check;
  std::string seed_file;  // Absolute. Empty if the seed came through a pipe.

  u64 format = kRunFormat;
  std::string mac;       // Of all the above, under the run's secret.
  std::string mark_mac;  // The same under the key of its marks, which outlives that secret.

  // Throws if the file is damaged. It takes a key to tell whether it was forged.
  static Manifest read(const fs::path& path);
  std::string text() const;
  std::string mac_under(const Secret& key) const;

  // The first release drew shorter ids. So a later run cannot be passed off as one of its, with no MAC, and
  // still open its shards.
  static std::string new_id();
  bool began_unsigned() const;

  // A key's run is kept for good, with its seed and hints. Any other leaves only its outputs.
  bool makes_key() const { return job == "keygen"; }
  Access access() const { return makes_key() ? Access::kUmask : Access::kOwner; }
};

}  // namespace pqrsa
