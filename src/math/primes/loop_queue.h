// Parallel loops for threads that have other work. The thread that runs a loop posts it here and starts on
// it, and the others join in as they come by. So no thread waits at a barrier, or through another's serial
// steps.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "base/threads.h"

namespace pqrsa {

class LoopQueue {
 public:
  // As parallel_for.
  void run(u64 count, const std::function<void(u64)>& body);

  // Works on a posted loop until it has no index left. False, at the cost of no lock, if there was none.
  bool help();

  // A thread with nothing to do waits until there is news that it has not seen: a loop, or an announcement.
  u64 news() const { return news_; }
  void wait(u64 seen);
  void announce();

  u64 locks() const { return locks_; }

 private:
  struct Loop;

  std::unique_lock<std::mutex> locked();
  void work_on(Loop& loop);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Loop*> posted_;
  u64 locks_ = 0;
  alignas(64) std::atomic<bool> any_posted_{false};
  std::atomic<u64> news_{0};
};

}  // namespace pqrsa
