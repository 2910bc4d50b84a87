#include "engine/session.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/machine.h"
#include "engine/progress.h"
#include "engine/signals.h"

namespace pqrsa {
namespace {

// A blocking receive burns a core, so ranks poll: often when an answer is due, and otherwise seldom.
constexpr double kEagerPollSeconds = 0.001;
constexpr double kLazyPollSeconds = 0.02;
constexpr double kDisplaySeconds = 0.25;
constexpr double kSweepSeconds = 300;
constexpr double kAnswerSeconds = 10;  // For a rank to report that it has left its task behind.

// Relays between a rank's worker and the master, and speaks for a worker that cannot.
class WorkerLink {
 public:
  WorkerLink(std::function<WorkerSetup()> set_up, double grace_seconds)
      : worker_(std::move(set_up)), grace_seconds_(grace_seconds) {}

  void deliver(const Json& message) {
    if (message.at("type") == "end" && !ending_since_) ending_since_ = steady_seconds();
    worker_.deliver(message);
  }

  std::deque<Json> collect(bool eager) {
    std::deque<Json> messages = worker_.collect(eager ? kEagerPollSeconds : kLazyPollSeconds);
    if (stop_signal() != nullptr && !std::exchange(signalled_, true)) {
      messages.push_back({{"type", "signal"}, {"signal", stop_signal()}});
    }
    if (ending_since_ && steady_seconds() - *ending_since_ > grace_seconds_ &&
        !std::exchange(gave_up_, true)) {
      messages.push_back({{"type", "bye"}});
    }
    return messages;
  }

  bool waiting() const { return worker_.waiting() || ending_since_; }

 private:
  Worker worker_;
  double grace_seconds_;
  std::optional<double> ending_since_;
  bool signalled_ = false;
  bool gave_up_ = false;
};

// Keeps the job's status file and its progress display current.
class Reporter {
 public:
  Reporter(const SessionOptions& options, const Journal& journal, const Master& master, u64 ranks)
      : run_dir_(options.run_dir), journal_(journal), master_(master) {
    status_.id = options.job_id;
    status_.host = host_name();
    status_.process_namespace = process_namespace();
    status_.pid = getpid();
    status_.started = unix_seconds() - (steady_seconds() - options.started);
    status_.beat_seconds = std::max(0.5, options.master.visibility_seconds / 8);
    status_.ranks = ranks;
  }

  void step(double now) {
    if (now < next_display_) return;
    next_display_ = now + kDisplaySeconds;
    refresh(now);
    display_.show(status_);
    if (now >= next_beat_) {
      next_beat_ = now + status_.beat_seconds;
      journal_.beat(status_);
    }
    if (now >= next_sweep_) {
      next_sweep_ = now + kSweepSeconds;
      remove_dead_temporaries(run_dir_);
    }
  }

  void finish(double now, const Ending& ending) {
    refresh(now);
    status_.running = false;
    status_.next = ending.next;
    status_.waits_until = ending.waits_until;
    if (ending.status != Status::kDone && ending.status != Status::kStopped) status_.error = ending.message;
    journal_.beat(status_);
  }

 private:
  void refresh(double now) {
    status_.updated = unix_seconds();
    status_.seconds = now;
    status_.cores = master_.cores();
    status_.idle_core_seconds = master_.idle_core_seconds();
    status_.meters = master_.meters();
    const Meter& meter = status_.current();
    if (meter.stage != stage_) {
      stage_ = meter.stage;
      stage_since_ = now;
      stage_work_ = master_.work_added(stage_);
    }
    const u64 added = master_.work_added(stage_) - stage_work_;
    status_.rate = added == 0 ? 0 : real(added) / (now - stage_since_);
    status_.seconds_left = added == 0 ? -1 : real(meter.total - meter.done) / status_.rate;
  }

  fs::path run_dir_;
  const Journal& journal_;
  const Master& master_;
  JobStatus status_;
  ProgressDisplay display_;
  std::string stage_;
  double stage_since_ = 0;
  u64 stage_work_ = 0;
  double next_display_ = 0, next_beat_ = 0, next_sweep_ = 0;
};

Ending failure() {
  const Error error = current_error();
  return {error.status(), "work", error.what(), error.hint()};
}

}  // namespace

Ending lead_session(Transport& transport, const Job& job, const SessionOptions& options,
                    std::function<WorkerSetup()> set_up) {
  const auto now = [&] { return steady_seconds() - options.started; };
  Journal journal(options.run_dir, options.job_id);
  journal.record({{"type", "job"}, {"format", kJournalFormat}, {"provenance", options.provenance}});
  FolderShelf shelf(options.run_dir);
  std::optional<WorkerLink> own;
  Master master(
      job, shelf, transport.ranks(), options.master,
      {.send = [&](u64 rank,
                   const Json& body) { rank == 0 ? own->deliver(body) : transport.send(rank, body); },
       .record = [&](const Json& record) { journal.record(record); }});
  Reporter reporter(options, journal, master, transport.ranks());
  for (u64 rank = 1; rank < transport.ranks(); ++rank) transport.send(rank, options.invitation);
  own.emplace(std::move(set_up), options.stop_grace_seconds);

  std::deque<Message> inbox;
  for (double deadline = INFINITY; !master.all_left() && now() < deadline;) {
    for (Json& body : own->collect(transport.ranks() > 1)) inbox.push_back({0, std::move(body)});
    while (std::optional<Message> message = transport.receive()) inbox.push_back(std::move(*message));
    try {
      while (!inbox.empty()) {
        const Message message = std::move(inbox.front());
        inbox.pop_front();
        master.receive(message, now());
      }
      if (options.max_seconds > 0 && now() >= options.max_seconds) {
        master.stop("--max-time");
      }
      reporter.step(now());
      master.step(now());
    } catch (...) {
      master.end(failure());
    }
    if (master.ending()) deadline = std::min(deadline, now() + options.stop_grace_seconds + kAnswerSeconds);
  }
  own.reset();

  Ending ending = master.ending().value();
  try {
    if (ending.status == Status::kDone) {
      job.finish();
      shelf.remove(kWorkFolder);
    }
  } catch (...) {
    ending = failure();
  }
  shelf.remove(temporaries_of(options.job_id));
  const double ended = now();
  master.step(ended);
  reporter.finish(ended, ending);
  ending.unanswered = !master.all_left();
  return ending;
}

void join_session(Transport& transport, double stop_grace_seconds, std::function<WorkerSetup()> set_up) {
  WorkerLink link(std::move(set_up), stop_grace_seconds);
  while (true) {
    for (const Json& body : link.collect(link.waiting())) transport.send(0, body);
    while (const std::optional<Message> message = transport.receive()) {
      if (message->body.at("type") == "release") return;
      link.deliver(message->body);
    }
  }
}

void release_ranks(Transport& transport) {
  for (u64 rank = 1; rank < transport.ranks(); ++rank) transport.send(rank, {{"type", "release"}});
}

}  // namespace pqrsa
