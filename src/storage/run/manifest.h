// The names within a run, its manifest, run.json, which says what it computes, and the reading of both.
#pragma once

#include <map>
#include <string>

#include "base/crypto.h"
#include "base/record.h"
#include "storage/files/files.h"
#include "storage/store/shard.h"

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

constexpr const char* kWorkSeedFile = "work/random.seed";
constexpr const char* kSubmitEnvironmentFile = "slurm/environment";  // In the durable directory.
constexpr const char* kFinishedFile = "jobs/finished";
constexpr const char* kVerdictFile = "audit.json";

constexpr const char* kSpoolFile = "piped-input";  // The start of a ciphertext that came through a pipe.

struct KeyParams;
// As manifests and key files hold them.
Document document_of(const KeyParams& params);

// By name, as the user wrote them.
using StoredSettings = std::map<std::string, std::string>;

// The part of a layout that every run has.
struct StoreLayout {
  u64 segment_size = kGiB;
};
PQRSA_RECORD(StoreLayout, segment_size)

// The part that says whether its shards and random values also rest on kWorkSeedFile.
struct WorkSeedLayout {
  bool work_seed = false;
};
PQRSA_RECORD(WorkSeedLayout, work_seed)

struct Manifest {
  std::string job;
  Document params;          // What the job computes. Its kind knows the type.
  Document layout;          // What the names of its shards mean.
  StoredSettings settings;  // Defaults for later jobs on the run.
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
};
// What the MAC covers.
PQRSA_PARTIAL_RECORD(Manifest, (mac, mark_mac), job, params, layout, settings, id, seed_check, seed_file,
                     format)

// Other programs give their files its names too.
bool is_manifest(const fs::path& path);

// A run as anyone may read it, without its seed. Nothing vouches for what it says, so no task runs on it.

class RunView {
 public:
  static bool exists(const fs::path& dir);
  static RunView open(const fs::path& dir);

  // The run at `path`, or the one whose durable directory `path` or `durable_dir` is, even if it was purged.
  // It changes nothing, and throws if the run's links do not lead to its own files.
  static RunView find(const fs::path& path, const fs::path& durable_dir);

  const fs::path& dir() const { return dir_; }
  const Manifest& manifest() const { return manifest_; }

  // Only its durable directory is left.
  bool purged() const { return purged_; }
  // Empty if it has none.
  fs::path durable_dir() const;
  // The folder that holds `jobs` and `timings`.
  const fs::path& records_dir() const { return records_dir_; }

  // A run that is not a key's has nothing left to show that it is done, so it gets a mark.
  bool marked_finished() const;

  // Throws unless the run is of this kind.
  void require_job(const std::string& job) const;

  // Throws unless `is_same`: the run was created with the `what` that a command asks for. The message quotes
  // `stored`, if that is given.
  void require_same(bool is_same, const std::string& what, const std::string& stored = "") const;

  // Throws unless it computes what a run with this manifest would.
  void require_same_work(const Manifest& wanted) const;

  // Its shards, for one who has its secret.
  Store store(const Secret& secret, const std::string& job, const StoreOptions& options) const;

 private:
  friend class TrustedRun;
  friend class RunUpgrade;

  RunView(const fs::path& dir, Manifest manifest)
      : dir_(dir), records_dir_(dir), manifest_(std::move(manifest)) {}

  fs::path dir_, records_dir_;
  Manifest manifest_;
  bool purged_ = false;
};

}  // namespace pqrsa
