// A rank's worker: a thread that performs one task at a time, and a mailbox that the main thread serves.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "engine/scheduling/messages.h"
#include "engine/scheduling/transport.h"
#include "storage/store/rank_store.h"

namespace pqrsa {

struct WorkerSetup {
  WorkerInfo info;
  Operations operations;
  fs::path run_dir;
  fs::path local_dir;
};

// Performs a task, and returns the message that tells the master how it went. Throws what must end the job.
WorkerMessage outcome_of(const Operations& operations, const fs::path& run_dir, const Task& task,
                         TaskContext& context);

class Worker {
 public:
  // `set_up` runs on the worker's thread. If it throws WrongResult, the job goes on without this rank.
  Worker(std::function<WorkerSetup()> set_up, Transport& transport, double hang_seconds);
  ~Worker();

  void deliver(const MasterMessage& order);

  // The messages for the master. Waits up to `seconds` for one.
  std::deque<WorkerMessage> collect(double seconds);

  // For any thread: cuts that wait short.
  void wake();
  // The CPU time of its thread, which stands still if it hangs.
  double thread_seconds();

 private:
  class Thread;
  struct Mailbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<MasterMessage> in;
    std::deque<WorkerMessage> out;
    std::vector<ParcelRange> spent;
    bool woken = false;
    bool ending = false;
    bool ended = false;
  };

  std::shared_ptr<Mailbox> mailbox_;  // Shared, because a thread that does not stop in time is left behind.
  std::shared_ptr<RankStore> rank_store_;
  std::thread thread_;
  double next_sample_ = 0;
};

}  // namespace pqrsa
