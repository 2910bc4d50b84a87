// How the jobs on one run keep out of each other's way. A lease is a symbolic link, named for a task, to the
// ID of the job that has taken it. It lasts while that job shows signs of life, so it is never renewed.
//
// A lease only avoids waste: tasks are pure and the first publication wins. So whenever the filesystem fails
// or leaves doubt, the task is granted.
#pragma once

#include <map>
#include <set>

#include "engine/scheduling/liveness.h"
#include "storage/files/files.h"

namespace pqrsa {

// Stands for a task's name, which can be longer than a file's may be.
std::string short_digest(const std::string& name);

// Times are in seconds, on this job's steady clock.
class Leases {
 public:
  Leases(fs::path run_dir, std::string job_id, double lease_seconds);

  // False if a living job holds it.
  bool claim(const std::string& task, double now);
  bool held_by_another(const std::string& task, double now);
  // Leaves alone a lease that another job has taken over.
  void release(const std::string& task);
  void release_all();

  bool is_alive(const std::string& job, double now) { return watch_.is_alive(job, now); }
  JobWatch& watch() { return watch_; }
  const fs::path& run_dir() const { return run_dir_; }
  const std::string& job_id() const { return job_id_; }

 private:
  fs::path path_of(const std::string& task) const;
  std::string holder_of(const std::string& task) const;

  fs::path run_dir_;
  std::string job_id_;
  std::set<std::string> own_;
  JobWatch watch_;
};

}  // namespace pqrsa
