#include "engine/scheduling/session.h"

#include <fmt/format.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "engine/scheduling/job_status.h"
#include "engine/scheduling/reporter.h"
#include "engine/scheduling/signals.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

constexpr double kTickSeconds = 0.02;  // Unless a message comes sooner.
constexpr double kAnswerSeconds = 10;  // For a rank to report that it has left its task behind.

// Relays between a rank's worker and the master, and speaks for a worker that cannot.
class WorkerLink {
 public:
  WorkerLink(std::function<WorkerSetup()> set_up, Transport& transport, const Timeouts& timeouts)
      : worker_(std::move(set_up), transport, timeouts.hang_seconds),
        transport_(transport),
        timeouts_(timeouts) {
    catch_stop_signals(timeouts.stop_grace_seconds);
    transport.on_message([this] { worker_.wake(); });
    worker_.wake();
  }
  WorkerLink(const WorkerLink&) = delete;
  ~WorkerLink() { transport_.on_message({}); }

  void deliver(const MasterMessage& order) {
    if (order.kind == MasterMessage::kEnd && !ending_since_) ending_since_ = steady_seconds();
    worker_.deliver(order);
  }

  std::deque<WorkerMessage> collect() {
    std::deque<WorkerMessage> messages = worker_.collect(kTickSeconds);
    if (stop_signal() != nullptr && !std::exchange(signalled_, true)) {
      messages.push_back({.kind = WorkerMessage::kSignal, .signal = stop_signal()});
    }
    if (steady_seconds() >= next_pulse_ && !ending_since_) {
      next_pulse_ = steady_seconds() + timeouts_.hang_seconds / 4;
      const double used = worker_.thread_seconds();
      if (std::exchange(thread_seconds_, used) != used) messages.push_back({WorkerMessage::kPulse});
    }
    if (ending_since_ &&
        steady_seconds() - *ending_since_ > task_grace_seconds(timeouts_.stop_grace_seconds) &&
        !std::exchange(gave_up_, true)) {
      messages.push_back({WorkerMessage::kBye});
    }
    return messages;
  }

 private:
  Worker worker_;
  Transport& transport_;
  Timeouts timeouts_;
  double next_pulse_ = 0, thread_seconds_ = 0;
  std::optional<double> ending_since_;
  bool signalled_ = false;
  bool gave_up_ = false;
};

// What other jobs, the user and the site may have done to the run.
void look_at_run(Master& master, const SessionOptions& options) {
  if (!options.durable_dir.empty() && link_to_durable(options.run_dir, options.durable_dir)) {
    say(fmt::format("{} was purged, and is restored from {}", options.run_dir.string(),
                    options.durable_dir.string()));
    master.replan();
  }
  for (const auto& [host, reason] : barred_hosts(options.run_dir)) master.dismiss(host, reason);
  if (const auto reason = stop_reason(options.run_dir); reason && !master.ending())
    master.end({Status::kStopped, Next::kStopped, *reason, ""});
}

// A job that waits its turn finds the run finished, or takes over from one that died.
void finish_job(const Job& job, Leases& leases, Reporter& reporter, const std::function<double()>& now) {
  constexpr double kPauseSeconds = 0.02;
  if (!job.delivers) return job.finish();
  const std::jthread beating([&](const std::stop_token& token) {
    for (; !token.stop_requested(); sleep_seconds(kPauseSeconds)) reporter.beat(now());
  });
  for (; !leases.claim("delivery", now()); sleep_seconds(kPauseSeconds)) throw_if_stopped();
  job.finish();
}

}  // namespace

Ending lead_session(Transport& transport, const Job& job, const SessionOptions& options,
                    std::function<WorkerSetup()> set_up) {
  const auto now = [&] { return steady_seconds() - options.started; };
  Journal journal(options.run_dir, options.job_id);
  journal.record(options.first_record);
  FolderCatalog catalog(options.run_dir);
  Leases leases(options.run_dir, options.job_id, options.master.lease_seconds);
  RunProgress run_progress(job, options.weigh, options.run_dir, options.job_id);
  std::optional<WorkerLink> own;
  Master master(job, catalog, transport.ranks(), options.master,
                {.send =
                     [&](u64 rank, const MasterMessage& order) {
                       rank == 0 ? own->deliver(order) : transport.send(rank, order);
                     },
                 .record = [&](const TimingRecord& record) { journal.record(record); },
                 .bar = std::bind_front(bar_host, options.run_dir),
                 .leases = &leases,
                 .run_progress = &run_progress});
  Reporter reporter(leases, run_progress,
                    {.id = options.job_id, .started = unix_seconds() - now(), .ranks = transport.ranks()},
                    options.master, master);
  transport.send_to_others(MasterMessage{.kind = MasterMessage::kJoin, .content = options.invitation});
  own.emplace(std::move(set_up), transport, options.timeouts);

  std::deque<std::pair<u64, WorkerMessage>> inbox;
  for (double deadline = INFINITY;
       !master.all_left() && now() < deadline && !(master.ending() && stop_is_overdue());) {
    for (WorkerMessage& news : own->collect()) inbox.emplace_back(0, std::move(news));
    try {
      while (const auto message = transport.receive())
        inbox.emplace_back(message->from, message->body.as<WorkerMessage>());
      if (reporter.step(now())) look_at_run(master, options);
      while (!inbox.empty()) {
        const auto [rank, news] = std::move(inbox.front());
        inbox.pop_front();
        if (news.kind == WorkerMessage::kSignal) share_stop_signal(news.signal.value());
        master.receive(rank, news, now());
      }
      master.step(now());
    } catch (...) {
      master.end(Ending::of(current_error()));
    }
    if (master.ending())
      deadline = std::min(deadline, now() + options.timeouts.stop_grace_seconds + kAnswerSeconds);
  }
  own.reset();
  expect_memory(0);  // Delivering may need it.

  Ending ending = master.ending().value();
  try {
    if (ending.status == Status::kDone) {
      finish_job(job, leases, reporter, now);
      if (job.partial) ending.next = Next::kWork;
      if (!job.partial) catalog.remove(kWorkFolder);
    }
  } catch (...) {
    ending = Ending::of(current_error());
    ending.in_finish = true;
  }
  leases.release_all();
  catalog.remove(temporaries_of(options.job_id));
  const double ended = now();
  master.step(ended);
  reporter.finish(ended, ending);
  ending.unanswered = !master.all_left();
  return ending;
}

MasterMessage join_session(Transport& transport, const Timeouts& timeouts,
                           std::function<WorkerSetup()> set_up) {
  WorkerLink link(std::move(set_up), transport, timeouts);
  while (true) {
    transport.require_peers();
    for (const WorkerMessage& news : link.collect()) transport.send(0, news);
    while (const std::optional<Message> message = transport.receive()) {
      auto order = message->body.as<MasterMessage>();
      if (order.kind == MasterMessage::kRelease || order.kind == MasterMessage::kJoin) return order;
      link.deliver(order);
    }
  }
}

}  // namespace pqrsa
