// One job in virtual time: the real master, with ranks that only take time and room.
//
// A task makes room, fetches what ranks hold, reads files, computes and writes, in that order. Each link,
// disk and thread for MPI is a queue, and so is the shared filesystem. A transfer ends when all the queues
// that it needs have served it. Ranks pass values in small parcels, so a long transfer goes in pieces.
#pragma once

#include <queue>
#include <unordered_map>

#include "campaign/forecast/cost_model.h"
#include "campaign/forecast/simulated_store.h"
#include "engine/scheduling/master.h"

namespace pqrsa {

// Seconds of a rank, on average. They add up to the time on the clock.
struct Waits {
  double arithmetic = 0, network = 0, local_disk = 0, filesystem = 0, idle = 0;

  double total() const { return arithmetic + network + local_disk + filesystem + idle; }
};
PQRSA_RECORD(Waits, arithmetic, network, local_disk, filesystem, idle)

struct SimulatedStage {
  std::string stage;
  double seconds = 0;
  Waits waits;
  u64 tasks = 0;
  double read_bytes = 0, written_bytes = 0, network_bytes = 0, local_bytes = 0;
};
PQRSA_RECORD(SimulatedStage, stage, seconds, waits, tasks, read_bytes, written_bytes, network_bytes,
             local_bytes)

// What outlasts a job.
struct SimulatedRun {
  MemoryCatalog catalog;
  u64 budget_bytes = UINT64_MAX, segment_limbs = kGiB / kLimbBytes;
  std::set<std::string> keystreams;   // Integers that are computed, and not read.
  std::deque<SimulatedStage> stages;  // In the order in which they began.
  u64 most_local_bytes = 0, most_frontier = 0;
  double most_unsaved_seconds = 0;
};

struct SimulatedNodes {
  Fleet fleet;  // Ranks with the same host share its link and its disk.
  Links links;
  std::function<TaskTime(const Task&, u64 rank)> time;
  // For tests, as a task ends. It may give another outcome than success.
  std::function<std::optional<WorkerMessage>(const Task&, u64 rank)> outcome;
  // Runs the master's code, and returns the time that passes meanwhile.
  std::function<double(const std::function<void()>&)> timed = [](const std::function<void()>& work) {
    work();
    return 0.0;
  };
};

class SimulatedJob {
 public:
  SimulatedJob(SimulatedRun& run, const Job& job, SimulatedNodes nodes, const MasterOptions& options);

  // Nothing if it is killed, after that many seconds or tasks. Throws if a rank's memory, its disk or the
  // budget is exceeded, or if nothing can run.
  std::optional<Ending> run(double most_seconds = INFINITY, u64 most_tasks = UINT64_MAX);

  double now() const { return now_; }
  const Master& master() const { return master_; }

 private:
  enum class Phase { kSpill, kFetch, kRead, kCompute, kKeep, kWrite, kEnd };
  struct Queue {
    double free_at = 0;
  };
  struct Host {
    Queue in, out, disk, filesystem;
  };
  struct Supply {
    double bytes = 0, from_disk = 0;
  };
  struct Rank {
    Host* host = nullptr;
    Queue wire;
    SimulatedRankStore store;
    std::optional<Task> task;
    SimulatedStage* stage = nullptr;
    Phase phase = Phase::kEnd;
    TaskTime time;
    TaskRecord record;
    u64 spill_bytes = 0, fetches = 0;  // These three are yet to be done.
    double file_bytes = 0;
    std::map<u64, Supply> supplies;  // Of each fetch, by rank.
    double until = 0, *wait = nullptr;
    u64 turn = 0;  // Events of earlier turns are void.
    std::vector<HeldShard> made;
  };
  using Event = std::tuple<double, u64, u64>;  // Its time, the rank and the turn.

  void tell(const std::function<void()>& work);
  void pass_time(double until);
  void obey(u64 rank, MasterMessage order);
  void stop_task(Rank& own);
  void advance(u64 rank);
  void conclude(u64 rank);
  std::optional<WorkerMessage> missing_operand(const Task& task) const;

  // In simulated_task.cpp. A phase moves the rank's `until`.
  double served(Queue& queue, double bytes, double bytes_per_second) const;
  void wait(Rank& own, double Waits::*kind, double seconds) const;
  void begin_spill(u64 rank, u64 bytes);
  void spill(Rank& own);
  void use_filesystem(Rank& own, double bytes);
  void make_room(u64 rank);
  std::map<u64, Supply> supplies_for(Rank& own) const;
  void begin_fetches(Rank& own) const;
  void fetch(u64 rank);
  void keep(u64 rank);
  void write(Rank& own);
  void publish(Rank& own);

  SimulatedRun& run_;
  SimulatedNodes nodes_;
  Master master_;
  std::map<std::string, Host> hosts_;
  std::vector<Rank> ranks_;
  Queue filesystem_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::deque<std::pair<u64, MasterMessage>> orders_;
  // Of the integers that this job has made, and of those that it has begun.
  std::unordered_map<std::string, u64> integer_bytes_, part_bytes_;
  SimulatedStage* latest_ = nullptr;  // Idle time counts for the stage that last began a task.
  u64 busy_ = 0, ended_tasks_ = 0, last_id_ = 0;
  double now_ = 0;
};

Error simulation_failed(const std::string& problem);

}  // namespace pqrsa
