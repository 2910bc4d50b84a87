#include "math/primes/loop_queue.h"

namespace pqrsa {

struct LoopQueue::Loop {
  u64 count;
  const std::function<void(u64)>& body;
  std::atomic<u64> next{0};

  // The queue's lock guards these.
  u64 helpers = 0;
  std::condition_variable left;
  std::exception_ptr failure;
};

std::unique_lock<std::mutex> LoopQueue::locked() {
  std::unique_lock lock(mutex_);
  ++locks_;
  return lock;
}

void LoopQueue::run(u64 count, const std::function<void(u64)>& body) {
  Loop loop{count, body};
  {
    const auto lock = locked();
    posted_.push_back(&loop);
    any_posted_ = true;
    ++news_;
  }
  work_on(loop);
  auto lock = locked();
  std::erase(posted_, &loop);
  any_posted_ = !posted_.empty();
  loop.left.wait(lock, [&] { return loop.helpers == 0; });
  if (loop.failure) std::rethrow_exception(loop.failure);
}

// Each thread that finds work left wakes two more, so a short loop wakes few.
void LoopQueue::work_on(Loop& loop) {
  try {
    u64 i = loop.next++;
    for (u64 woken = 1; woken <= 2 && i + woken < loop.count; ++woken) changed_.notify_one();
    for (; i < loop.count; i = loop.next++) loop.body(i);
  } catch (...) {
    loop.next = loop.count;
    const auto lock = locked();
    if (!loop.failure) loop.failure = std::current_exception();
  }
}

bool LoopQueue::help() {
  if (!any_posted_) return false;
  auto lock = locked();
  std::erase_if(posted_, [](const Loop* loop) { return loop->next >= loop->count; });
  any_posted_ = !posted_.empty();
  if (posted_.empty()) return false;
  Loop& loop = *posted_.front();
  ++loop.helpers;
  lock.unlock();
  work_on(loop);
  lock = locked();
  if (--loop.helpers == 0) loop.left.notify_one();
  return true;
}

void LoopQueue::wait(u64 seen) {
  auto lock = locked();
  changed_.wait(lock, [&] { return news_ != seen; });
}

void LoopQueue::announce() {
  {
    const auto lock = locked();
    ++news_;
  }
  changed_.notify_all();
}

}  // namespace pqrsa
