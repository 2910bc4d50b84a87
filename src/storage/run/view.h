// A run as anyone may read it, without its seed. Nothing vouches for what it says, so no task runs on it.
#pragma once

#include "storage/run/manifest.h"
#include "storage/store/shard.h"

namespace pqrsa {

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
