// A Slurm queue in virtual time, whose commands are refused, or time out before or after they act.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>

#include "campaign/slurm/next_job.h"

namespace pqrsa {

using Counts = std::map<std::string, u64>;

class Dice {
 public:
  explicit Dice(u64 seed) : random_(seed) {}

  double between(double least, double most) {
    return least + (most - least) * real(random_() >> 11) * 0x1p-53;
  }
  u64 below(u64 count) { return random_() % count; }
  bool chance(double probability) { return probability > 0 && between(0, 1) < probability; }

 private:
  std::mt19937_64 random_;
};

struct SimulatedJob {
  enum Phase { kWaiting, kWorking, kLeaving, kCompleting };  // Slurm shows the second and third as running.

  std::string id, place;
  std::vector<std::string> after;
  double not_before = 0, appears = 0;  // The second is later than its sbatch if that timed out.
  JobState wait = JobState::kPending;
  bool named = true;  // For its run, as all are but the template that the user submits.
  Phase phase = kWaiting;
  bool requeued = false;  // It waits again once it has completed.
  u64 restarts = 0;
  double due = INFINITY;  // Its next event.

  // Of its ranks.
  enum Fate { kEnds, kPreempted, kKilled, kDismissed, kFails } fate = kEnds;
  double started = 0, seconds = 0;
  u64 cores = 0;
  bool has_work = false;

  std::string attempt() const { return id + "." + std::to_string(restarts); }
};

class SimulatedSlurm {
 public:
  struct Faults {
    double refusal = 0, timeout = 0, outage = 0;           // For each command.
    bool forbids_sbatch = false, forbids_requeue = false;  // On its nodes.
    u64 most_jobs = UINT64_MAX;
  };

  SimulatedSlurm(Dice& dice, Counts& counts) : dice_(dice), counts_(counts) {}

  Faults faults;
  double now = 0;
  std::list<SimulatedJob> jobs;

  SimulatedJob* find(const std::string& id) {
    const auto job = std::ranges::find(jobs, id, &SimulatedJob::id);
    return job == jobs.end() ? nullptr : &*job;
  }
  bool is_blocked(const SimulatedJob& job) {
    return std::ranges::any_of(job.after, [&](const std::string& id) { return find(id) != nullptr; });
  }
  SimulatedJob& add(const std::string& place) {
    return jobs.emplace_back(SimulatedJob{std::to_string(++last_id_), place});
  }

  std::vector<QueuedJob> shown() {
    std::vector<QueuedJob> all;
    all.reserve(jobs.size());
    for (const SimulatedJob& job : jobs) {
      if (job.appears > now || !job.named) continue;
      const JobState busy = job.phase == SimulatedJob::kCompleting ? JobState::kEnding : JobState::kRunning;
      all.push_back({.id = job.id,
                     .state = job.phase == SimulatedJob::kWaiting ? job.wait : busy,
                     .reason = is_blocked(job) ? "Dependency" : "Priority",
                     .place = job.place});
    }
    return all;
  }

  std::vector<QueuedJob> squeue() {
    command([] {});
    return shown();
  }

  void sbatch(const Action& action, bool on_node) {
    if ((on_node && faults.forbids_sbatch) || jobs.size() + action.places.size() > faults.most_jobs) refuse();
    const auto queue = [&](double appears) {
      for (const std::string& place : action.places) {
        EXPECT_TRUE(std::ranges::none_of(jobs,
                                         [&](const SimulatedJob& job) {
                                           return job.place == place && job.named &&
                                                  job.phase == SimulatedJob::kWaiting && job.appears == 0 &&
                                                  job.wait == JobState::kPending && job.restarts == 0;
                                         }))
            << "a second job waits for " << place;
        SimulatedJob& job = add(place);
        for (const QueuedJob& other : action.jobs) job.after.push_back(other.id);
        job.not_before = now + action.seconds;
        job.appears = appears;
        job.wait = action.held ? JobState::kHeld : JobState::kPending;
      }
    };
    if (!action.held && dice_.chance(faults.timeout / 4)) {
      queue(now + dice_.between(4, 60));
      time_out("jobs that appear after their sbatch has timed out");
    }
    command([&] { queue(0); });
  }

  // For any other command.
  template <class Effect>
  void command(const Effect& effect) {
    if (dice_.chance(faults.outage)) {
      down_until_ = now + dice_.between(10, 7200);
      ++counts_["outages of the controller"];
    }
    if (now < down_until_) throw Error(Status::kUsage, "Unable to contact slurm controller");
    if (dice_.chance(faults.refusal)) refuse();
    if (dice_.chance(faults.timeout)) time_out("timeouts before acting");
    effect();
    if (dice_.chance(faults.timeout)) time_out("timeouts after acting");
  }

  [[noreturn]] void refuse() {
    ++counts_["refusals"];
    throw Error(Status::kUsage, "refused");
  }

 private:
  [[noreturn]] void time_out(const char* kind) {
    ++counts_[kind];
    now += 10;
    throw Error(Status::kUsage, "Socket timed out");
  }

  Dice& dice_;
  Counts& counts_;
  u64 last_id_ = 0;
  double down_until_ = 0;
};

}  // namespace pqrsa
