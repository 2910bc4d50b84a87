// How the jobs on one run keep out of each other's way. A lease is a symbolic link, named for a task, to the
// ID of the job that has taken it. It lasts while that job shows signs of life, so it is never renewed.
//
// A lease only avoids waste: tasks are pure and the first publication wins. So whenever the filesystem fails
// or leaves doubt, the task is granted.
#pragma once

#include <cmath>
#include <map>
#include <set>

#include "engine/scheduling/job_status.h"
#include "storage/files/files.h"

namespace pqrsa {

// Whether a job is alive, without trust in any node's clock: its status file must keep changing.

// For a job, which has the time to watch. Times are in seconds, on its own steady clock.
class JobWatch {
 public:
  JobWatch(fs::path run_dir, double lease_seconds)
      : run_dir_(std::move(run_dir)), lease_seconds_(lease_seconds) {}

  // True until the job is known to have ended, or its file has stood still for its lease since the first
  // call.
  bool is_alive(const std::string& job, double now);
  // Deletes the temporary files of jobs that are no longer alive.
  void remove_files_of_dead_jobs(double now);

 private:
  struct Watched {
    double beat = -1;  // Its age at its last sign of life, by its own clock.
    double changed = 0, looked = 0;
    bool alive = true;
  };

  fs::path run_dir_;
  double lease_seconds_;
  std::map<std::string, Watched> jobs_;
};

// For one question. A job that only the clocks call dead is watched for three of its beats, if those take at
// most `most_seconds`.
std::vector<JobStatus> living_jobs(const fs::path& run_dir, double most_seconds = INFINITY);

// The leases.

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
