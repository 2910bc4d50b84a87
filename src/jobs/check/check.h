// Checking a run, finished or not. It is a job with a run of its own. Unless it repairs, it changes nothing
// that it checks.
#pragma once

#include <map>
#include <set>

#include "engine/integers/stored.h"
#include "jobs/job_setup.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {

// What `check` looks at, and what it finds. A part is what one task reads.

struct Findings {
  std::set<std::string> problems;
  std::set<std::string> lost;  // The files that must be made again.
  u64 checked = 0;
  Residue residue = ResidueRing::kZero;  // Modulo the check's own primes, which are new each time.

  // Runs `work`, and notes the shard that it finds bad. Any other damage is in `file`.
  void attempt(const std::string& file, const std::function<void()>& work);
};
PQRSA_RECORD(Findings, problems, lost, checked, residue)

// It has one of these.
struct Part {
  std::vector<u64> place;  // A batch, the start of a range, or a product's level and index.
  std::vector<std::string> shards;
};
PQRSA_RECORD(Part, place, shards)

using Parts = std::map<std::string, std::vector<Part>>;  // By kind.

// A key's run. Its parts are batches of primes, ranges of N, and stored products.
class KeyInspection {
 public:
  KeyInspection(KeyLayout layout, const Secret& seed, TaskEnvironment theirs, TaskEnvironment ours, bool full,
                bool finished);

  Parts parts() const;
  void check(Findings& findings, const std::string& kind, const std::vector<u64>& part) const;
  // Adds to `all` what only the parts together show. Returns what to say if nothing is wrong.
  std::string conclude(Findings& all, const std::map<std::string, std::vector<Findings>>& by_kind) const;

 private:
  void check_batch(Findings& findings, u64 batch) const;
  void check_range(Findings& findings, u64 first) const;
  void check_product(Findings& findings, u64 level, u64 index) const;
  void check_key_files(Findings& findings) const;
  void lose_key(Findings& findings, const std::string& problem) const;

  KeyLayout layout_;
  Secret seed_;

  TaskEnvironment theirs_, ours_;
  bool full_, finished_;
  u64 range_bytes_;
};

// The job.

constexpr const char* kCheckJob = "check";

// What a check with a durable directory has printed.
constexpr const char* kCheckVerdictFile = "jobs/verdict";

// With `full`, every prime is tested again. With `repairs`, any job on the check's run sets aside what is
// lost.
Manifest check_manifest(const RunView& target, bool full, bool repairs = false);

// Its `finish` prints the verdict. If anything is wrong it throws with Status::kRejected, or, if the setup
// has a list for what is lost, sets those files aside and lists them.
Job check_job(const JobSetup& setup);

}  // namespace pqrsa
