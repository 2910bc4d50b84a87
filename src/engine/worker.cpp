#include "engine/worker.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/machine.h"
#include "base/threads.h"
#include "engine/transport.h"

namespace pqrsa {
namespace {

constexpr double kProgressSeconds = 0.5;
constexpr double kSampleSeconds = 0.05;

struct Usage {
  double wall = steady_seconds();
  double cpu = cpu_seconds();
  double io = io_seconds();
  u64 read = bytes_read();
  u64 written = bytes_written();
};

}  // namespace

Json outcome_of(const Operations& operations, const fs::path& run_dir, const Task& task,
                TaskContext& context) {
  const auto bad = [](const Error& error, const std::string& name, bool absent, const std::string& culprit) {
    return Json{{"type", "bad"},
                {"name", name},
                {"absent", absent},
                {"culprit", culprit},
                {"error", error_to_json(error)}};
  };
  try {
    const TrustInListings trust(!task.patient);
    despite_passing_faults(run_dir, [&] { operations.at(task.operation)(task, context); });
    return {{"type", "done"}};
  } catch (const Interrupted&) {
    return {{"type", "interrupted"}};
  } catch (const BetterElsewhere&) {
    return {{"type", "elsewhere"}};
  } catch (const WrongResult& error) {
    return {{"type", "wrong"}, {"error", error_to_json(error)}};
  } catch (const WrongShard& error) {
    return bad(error, error.name(), false, error.host());
  } catch (const BadShard& error) {
    return bad(error, error.name(), error.absent(), "");
  } catch (const FileError& error) {
    // Another job on the run may have published or deleted the file just now. If not, the retries fail too.
    if (error.code() != ENOENT) throw;
    return bad(error, "", true, "");
  }
}

class Worker::Thread : public TaskContext {
 public:
  explicit Thread(std::shared_ptr<Mailbox> mailbox) : mailbox_(std::move(mailbox)) {}

  void run(const std::function<WorkerSetup()>& set_up) {
    try {
      const WorkerSetup setup = set_up();
      set_thread_count(setup.info.threads);
      post({{"type", "hello"}, {"worker", setup.info}});
      while (const std::optional<Json> message = await(false)) perform(setup, message->at("task"));
    } catch (const WrongResult& error) {
      post({{"type", "unfit"}, {"host", host_name()}, {"error", error_to_json(error)}});
    } catch (...) {
      post({{"type", "failed"}, {"host", host_name()}, {"error", error_to_json(current_error())}});
    }
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->out.push_back({{"type", "bye"}});
    mailbox_->ended = true;
    mailbox_->changed.notify_all();
  }

  void progress(u64 work_done) override {
    if (steady_seconds() < next_progress_) return;
    next_progress_ = steady_seconds() + kProgressSeconds;
    post({{"type", "progress"}, {"work", work_done}});
  }

  void account(const Details& details) override {
    const Usage now;
    Json record{{"task", task_.name},
                {"stage", task_.stage},
                {"level", task_.level},
                {"from", 0},
                {"work", task_.work},
                {"wall_seconds", now.wall - since_.wall},
                {"cpu_seconds", now.cpu - since_.cpu},
                {"io_seconds", now.io - since_.io},
                {"read_bytes", now.read - since_.read},
                {"written_bytes", now.written - since_.written},
                {"peak_bytes", task_peak_bytes()}};
    record.update(Json(details));
    since_ = now;
    post({{"type", "record"}, {"record", record}});
    await(true);
  }

 private:
  void post(Json message) {
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->out.push_back(std::move(message));
    mailbox_->changed.notify_all();
  }

  // The master's next message. A reply comes even while the job is ending.
  std::optional<Json> await(bool reply) {
    std::unique_lock lock(mailbox_->mutex);
    mailbox_->waiting = true;
    mailbox_->changed.wait(lock, [&] { return !mailbox_->in.empty() || (mailbox_->ending && !reply); });
    mailbox_->waiting = false;
    if (mailbox_->ending && !reply) return std::nullopt;
    Json message = std::move(mailbox_->in.front());
    mailbox_->in.pop_front();
    return message;
  }

  void perform(const WorkerSetup& setup, const Task& task) {
    task_ = task;
    trim_kept_memory(task.memory_bytes);
    begin_task_peak();
    since_ = Usage();
    next_progress_ = 0;
    post(outcome_of(setup.operations, setup.run_dir, task, *this));
  }

  std::shared_ptr<Mailbox> mailbox_;
  Task task_;
  Usage since_;
  double next_progress_ = 0;
};

Worker::Worker(std::function<WorkerSetup()> set_up) : mailbox_(std::make_shared<Mailbox>()) {
  set_interrupt(false);
  thread_ = std::thread([mailbox = mailbox_, set_up = std::move(set_up)] { Thread(mailbox).run(set_up); });
}

Worker::~Worker() {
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

void Worker::deliver(const Json& message) {
  const std::string type = message.at("type");
  const std::lock_guard lock(mailbox_->mutex);
  if (type == "end") mailbox_->ending = true;
  if (type != "ack") set_interrupt(type != "task" || mailbox_->ending);
  if (type == "task" || type == "ack") mailbox_->in.push_back(message);
  mailbox_->changed.notify_all();
}

std::deque<Json> Worker::collect(double seconds) {
  if (steady_seconds() >= next_sample_) {
    sample_task_peak();
    next_sample_ = steady_seconds() + kSampleSeconds;
  }
  std::unique_lock lock(mailbox_->mutex);
  mailbox_->changed.wait_for(lock, std::chrono::duration<double>(seconds),
                             [&] { return !mailbox_->out.empty(); });
  return std::exchange(mailbox_->out, {});
}

double Worker::thread_seconds() {
  clockid_t clock{};
  return pthread_getcpuclockid(thread_.native_handle(), &clock) == 0 ? read_clock(clock) : 0;
}

bool Worker::waiting() const {
  const std::lock_guard lock(mailbox_->mutex);
  return mailbox_->waiting;
}

}  // namespace pqrsa
