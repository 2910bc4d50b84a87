// What the master may do with a run's shards: see, delete and set them aside by name, but never read them.
#pragma once

#include <map>
#include <string>

#include "base/record.h"
#include "storage/files/files.h"

namespace pqrsa {

// What the master must drop, beside a bad shard.
struct FaultScope {
  std::vector<std::string> suspects;  // In this order.
  std::optional<u64> rank;
  bool silent = false;
  std::string culprit;  // The host that is known to have computed a wrong result.
};
PQRSA_RECORD(FaultScope, suspects, rank, silent, culprit)

// A shard that is missing, fails authentication, or holds a wrong result. It is computed again.
class BadShard : public Error {
 public:
  BadShard(const std::string& name, const std::string& problem)
      : Error(Status::kStorage, name + " " + problem, "check the filesystem and the nodes, then resume"),
        name_(name) {}

  static BadShard missing(const std::string& name, const std::string& problem = "is missing") {
    BadShard error(name, problem);
    error.absent_ = true;
    return error;
  }

  // The same, for a value that this rank holds. If it is `silent`, so are all its others.
  BadShard on_rank(u64 rank, bool silent = false) const {
    BadShard error = *this;
    error.scope.rank = rank;
    error.scope.silent = silent;
    return error;
  }

  // The same, where the fault may also lie in these shards or folders.
  BadShard with(const std::vector<std::string>& suspects) const {
    BadShard error = *this;
    error.scope.suspects.insert(error.scope.suspects.end(), suspects.begin(), suspects.end());
    return error;
  }

  // For one that shows after the last task, and has been removed.
  Error for_next_job() const { return {status(), what(), "run the command again, which computes it again"}; }

  const std::string& name() const { return name_; }

  // The file may yet show up, or be there for other nodes, so it is never moved or deleted for this.
  bool absent() const { return absent_; }

  FaultScope scope;

 private:
  std::string name_;
  bool absent_ = false;
};

// A name is a path below the run. The segments of a large integer NAME lie in the folder parts_of(NAME).
inline std::string parts_of(const std::string& name) { return name + ".d"; }

// The integer that a segment belongs to, or an empty string.
inline std::string head_of(const std::string& name) {
  const u64 parts = name.rfind(parts_of("") + "/");
  return parts == std::string::npos ? "" : name.substr(0, parts);
}

// Everything in this folder of a run is scratch, and goes when the run is done.
constexpr const char* kWorkFolder = "work";

constexpr const char* kDamagedFolder = "work/damaged/";

class Catalog {
 public:
  virtual ~Catalog() = default;

  // A quick look, which may be stale.
  virtual bool has(const std::string& name) const = 0;
  // Waits until this host sees the shard and its parts as they are.
  virtual bool surely_has(const std::string& name) const { return has(name); }

  // Removes a file with its parts, or a folder.
  virtual void remove(const std::string& name) = 0;

  // The same for one that is old enough to show, which spares the server a question.
  virtual void remove_old(const std::string& name) { remove(name); }
  // Moves a bad shard out of the way.
  virtual void set_aside(const std::string& name) = 0;

  // The shards in the work folder, with their bytes.
  virtual std::map<std::string, u64> work_files() const = 0;
  // A text for the next job, which may be lost. One that is missing is empty.
  virtual std::string note(const std::string& name) const = 0;
  virtual void set_note(const std::string& name, const std::string& text) = 0;
};

class FolderCatalog : public Catalog {
 public:
  explicit FolderCatalog(fs::path root) : root_(std::move(root)) {}

  bool has(const std::string& name) const override { return seems_to_exist(root_ / name); }
  bool surely_has(const std::string& name) const override;
  void remove(const std::string& name) override;
  void remove_old(const std::string& name) override;
  void set_aside(const std::string& name) override;
  std::map<std::string, u64> work_files() const override;
  std::string note(const std::string& name) const override {
    return read_unsynced(root_ / name).value_or("");
  }
  void set_note(const std::string& name, const std::string& text) override {
    replace_unsynced(root_ / name, text);
  }

 private:
  fs::path root_;
};

}  // namespace pqrsa
