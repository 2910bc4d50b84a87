#include "engine/scheduling/worker.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "storage/store/rank_store.h"

namespace pqrsa {
namespace {

constexpr double kProgressSeconds = 0.5;
constexpr double kSampleSeconds = 0.05;

}  // namespace

WorkerMessage outcome_of(const Operations& operations, const fs::path& run_dir, const Task& task,
                         TaskContext& context) {
  try {
    const TrustInListings trust(!task.awaits_visibility);
    WorkerMessage done{WorkerMessage::kDone};
    despite_passing_faults(run_dir, [&] {
      HeldShards held(context.rank_store(), task.held, task.hosts, task.holds);
      operations.at(task.operation)(task, context);
      if (task.holds) done.made = held.hand_over();
    });
    return done;
  } catch (const Interrupted&) {
    return {WorkerMessage::kInterrupted};
  } catch (const BetterElsewhere&) {
    return {WorkerMessage::kElsewhere};
  } catch (const WrongResult& error) {
    return {.kind = WorkerMessage::kWrong, .failure = Failure::of(error)};
  } catch (const BadShard& error) {
    return {.kind = WorkerMessage::kBadInput, .failure = Failure::of(error)};
  } catch (const FileError& error) {
    // Another job on the run may have published or deleted the file just now. If not, the retries fail too.
    if (error.code() != ENOENT) throw;
    Failure failure = Failure::of(error);
    failure.absent = true;
    return {.kind = WorkerMessage::kBadInput, .failure = failure};
  }
}

class Worker::Thread : public TaskContext {
 public:
  Thread(std::shared_ptr<Mailbox> mailbox, std::shared_ptr<RankStore> rank_store)
      : mailbox_(std::move(mailbox)), rank_store_(std::move(rank_store)) {}

  void run(const std::function<WorkerSetup()>& set_up, double hang_seconds) {
    try {
      WorkerSetup setup = set_up();
      rank_store_->set_limits(
          {setup.info.memory_bytes, setup.info.local_bytes == 0 ? "" : setup.local_dir, hang_seconds});
      limit_memory(setup.info.memory_bytes, setup.info.threads);
      set_thread_count(setup.info.threads);
      setup.info.threads = thread_count();
      post({WorkerMessage::kHello, setup.info});
      while (const std::optional<MasterMessage> order = await(false)) perform(setup, order->task.value());
    } catch (const WrongResult& error) {
      post({.kind = WorkerMessage::kUnfit, .host = host_name(), .failure = Failure::of(error)});
    } catch (...) {
      post({.kind = WorkerMessage::kFailed, .host = host_name(), .failure = Failure::of(current_error())});
    }
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->out.push_back({WorkerMessage::kBye});
    mailbox_->ended = true;
    mailbox_->changed.notify_all();
  }

  RankStore& rank_store() override { return *rank_store_; }

  void progress(u64 work_done) override {
    if (steady_seconds() < next_progress_) return;
    next_progress_ = steady_seconds() + kProgressSeconds;
    post({.kind = WorkerMessage::kProgress, .work = work_done});
  }

  void account(const Details& details) override {
    const Usage now{rank_store_->traffic()};
    const TaskRecord record{.task = task_.name,
                            .stage = details.stage.value_or(task_.stage),
                            .level = details.level.value_or(task_.level),
                            .from = details.from.value_or(0),
                            .work = details.work.value_or(task_.work),
                            .wall_seconds = now.wall - since_.wall,
                            .cpu_seconds = now.cpu - since_.cpu,
                            .io_seconds = now.io - since_.io,
                            .read_bytes = now.read - since_.read,
                            .written_bytes = now.written - since_.written,
                            .peak_bytes = task_peak_bytes(),
                            .network_seconds = now.tiles.waiting_seconds - since_.tiles.waiting_seconds,
                            .network_bytes = now.tiles.fetched_bytes - since_.tiles.fetched_bytes,
                            .local_bytes = now.tiles.spilled_bytes - since_.tiles.spilled_bytes,
                            .products = details.products,
                            .tiles = details.tiles,
                            .fused = details.fused,
                            .sieve_bounds_log2 = details.sieve_bounds_log2,
                            .exchange = details.exchange,
                            .held = task_.is_volatile() ? std::optional(true) : std::nullopt,
                            .cpu_use = cpu_meter_.sample()};
    since_ = now;
    post({.kind = WorkerMessage::kRecord, .record = record});
    await(true);
  }

 private:
  struct Usage {
    RankStore::Traffic tiles;
    double wall = steady_seconds();
    double cpu = cpu_seconds();
    double io = io_seconds();
    u64 read = bytes_read();
    u64 written = bytes_written();
  };

  void post(WorkerMessage news) {
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->out.push_back(std::move(news));
    mailbox_->changed.notify_all();
  }

  // The master's next message. A reply comes even while the job is ending.
  std::optional<MasterMessage> await(bool reply) {
    std::unique_lock lock(mailbox_->mutex);
    while (true) {
      mailbox_->changed.wait(lock, [&] {
        return !mailbox_->in.empty() || (!reply && (mailbox_->ending || !mailbox_->spent.empty()));
      });
      if (reply || mailbox_->ending || mailbox_->spent.empty()) break;
      const std::vector<ParcelRange> spent = std::exchange(mailbox_->spent, {});
      lock.unlock();
      for (const ParcelRange& range : spent) rank_store_->forget(range);
      lock.lock();
    }
    if (mailbox_->ending && !reply) return std::nullopt;
    MasterMessage order = std::move(mailbox_->in.front());
    mailbox_->in.pop_front();
    return order;
  }

  void perform(const WorkerSetup& setup, const Task& task) {
    task_ = task;
    since_ = Usage{rank_store_->traffic()};
    set_thread_count(task.exchange ? threads_beside_wire(setup.info.threads) : setup.info.threads);
    rank_store_->make_room(task.memory_bytes, task.held_bytes);
    // The tasks of an exchange follow each other in the same memory.
    const u64 all_bytes = setup.info.memory_bytes;
    const bool has_room = !task.fills_rank && task.memory_bytes <= all_bytes / 2;
    if (!task.exchange) expect_memory(task.memory_bytes + slab_bytes_in_use(), has_room ? all_bytes / 2 : 0);
    begin_task_peak();
    next_progress_ = 0;
    post(outcome_of(setup.operations, setup.run_dir, task, *this));
  }

  std::shared_ptr<Mailbox> mailbox_;
  std::shared_ptr<RankStore> rank_store_;
  Task task_;
  Usage since_;
  CpuMeter cpu_meter_;
  double next_progress_ = 0;
};

Worker::Worker(std::function<WorkerSetup()> set_up, Transport& transport, double hang_seconds)
    : mailbox_(std::make_shared<Mailbox>()),
      rank_store_(std::make_shared<RankStore>(transport.rank(), transport.wire())) {
  set_interrupt(false);
  try {
    rank_store_->read_in_background();
    thread_ = std::thread([mailbox = mailbox_, rank_store = rank_store_, set_up = std::move(set_up),
                           hang_seconds] { Thread(mailbox, rank_store).run(set_up, hang_seconds); });
  } catch (...) {  // The master must hear of it, or the other ranks would wait.
    mailbox_->out = {
        {.kind = WorkerMessage::kFailed, .host = host_name(), .failure = Failure::of(current_error())},
        {WorkerMessage::kBye}};
  }
}

Worker::~Worker() {
  rank_store_->close();
  if (!thread_.joinable()) return;
  std::unique_lock lock(mailbox_->mutex);
  const bool ended = mailbox_->ended;
  lock.unlock();
  if (!ended) {
    thread_.detach();
    return;
  }
  thread_.join();
  set_interrupt(false);
}

void Worker::deliver(const MasterMessage& order) {
  const std::lock_guard lock(mailbox_->mutex);
  if (order.kind == MasterMessage::kEnd) mailbox_->ending = true;
  if (order.spent) mailbox_->spent.insert(mailbox_->spent.end(), order.spent->begin(), order.spent->end());
  if (order.kind != MasterMessage::kRecorded && order.kind != MasterMessage::kForget)
    set_interrupt(order.kind != MasterMessage::kTask || mailbox_->ending);
  if (order.kind == MasterMessage::kTask || order.kind == MasterMessage::kRecorded)
    mailbox_->in.push_back(order);
  mailbox_->changed.notify_all();
}

std::deque<WorkerMessage> Worker::collect(double seconds) {
  if (steady_seconds() >= next_sample_) {
    sample_task_peak();
    next_sample_ = steady_seconds() + kSampleSeconds;
  }
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->changed.wait_for(lock, std::chrono::duration<double>(seconds),
                             [&] { return std::exchange(mailbox_->woken, false) || !mailbox_->out.empty(); });
  return std::exchange(mailbox_->out, {});
}

double Worker::thread_seconds() {
  clockid_t clock{};
  return thread_.joinable() && pthread_getcpuclockid(thread_.native_handle(), &clock) == 0 ? read_clock(clock)
                                                                                           : 0;
}

void Worker::wake() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->woken = true;
  mailbox_->changed.notify_all();
}

}  // namespace pqrsa
