#include "cli/launch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "arith/multiply.h"
#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "cli/seed_relay.h"
#include "engine/job_status.h"
#include "engine/notices.h"
#include "engine/session.h"
#include "engine/signals.h"
#include "formats/seed.h"
#include "huge/planner.h"
#include "jobs/input_file.h"
#include "jobs/job_setup.h"
#include "kernels/kernel.h"
#include "mpi/transport.h"
#include "primes/primality.h"
#include "run/durable.h"
#include "run/outputs.h"
#include "run/provenance.h"

namespace pqrsa {
namespace {

// Launchers kill the other ranks when one exits with a failure, and would then report that kill.
constexpr double kLastToLeaveSeconds = 0.2;

// For another job to get from naming its output to marking the run finished.
constexpr double kDeliverySeconds = 1;

// Half of --max-time lets a job finish a task that it takes early. The large-memory node is meant for long
// ones.
double slice_seconds(const Settings& settings) {
  const double of_job = settings.max_seconds > 0 ? settings.max_seconds / 2 : INFINITY;
  return on_big_node(settings) ? of_job : std::min(of_job, settings.task_seconds);
}

// What rank 0 tells the others of a job. It has opened the run, and has seen these inputs.
struct Invitation {
  std::string run, run_id, job;
  std::vector<InputFile> inputs;
  double visibility_seconds = 0;
  Patience patience;
};
PQRSA_RECORD(Invitation, run, run_id, job, inputs, visibility_seconds, patience)

// The files that rank 0 has read may not show here yet, or older ones may show in their place.
std::pair<Settings, Operations> open_invited_job(const Invitation& invitation, const Given& given,
                                                 u64 ranks) {
  for (Retries retries(invitation.visibility_seconds);;) {
    try {
      const RunView view = RunView::open(invitation.run);
      if (view.manifest().id != invitation.run_id)
        throw Error(Status::kUsage, invitation.run + " is another run here than on rank 0",
                    "choose a directory that every node mounts at the same path");
      const TrustedRun run =
          TrustedRun::open(view, seed_source(view.manifest(), interpret(given).settings.seed_file));
      const JobSetup setup{run, with_resources(settings_for(run, given)), invitation.job, ranks};
      set_visibility_delay(setup.settings.visibility_seconds);
      for (const InputFile& input : invitation.inputs) input.require_same_content();
      return {setup.settings, open_job(setup).operations};
    } catch (const Error& error) {
      throw_if_interrupted();
      if (error.status() != Status::kUsage || !retries.wait()) throw;
    }
  }
}

// Runs on the worker's thread.
WorkerSetup set_up_worker(const Invitation& invitation, const Given& given, u64 ranks, bool first) {
  if (const auto problem = binding_problem(interpret(given).settings); problem && first)
    say(Error(problem->status(), fmt::format("warning: on {}, {}", host_name(), problem->what()),
              problem->hint()));
  auto [settings, operations] = open_invited_job(invitation, given, ranks);
  if (first) say_if_short_of_memory(settings);
  use_kernel(find_kernel(settings.kernel));
  set_thread_count(1);
  check_kernel();
  const double speed = check_multiplier() * real(settings.threads);
  return {.info = {.host = host_name(),
                   .cpu = cpu_name(),
                   .kernel = std::string(active_kernel().name),
                   .node_class = settings.node_class,
                   .threads = settings.threads,
                   .memory_bytes = settings.memory().task_bytes(),
                   .slice_bytes = time_slice_bytes(slice_seconds(settings), speed),
                   .big = on_big_node(settings),
                   .big_only = settings.as_big_node},
          .operations = std::move(operations),
          .run_dir = invitation.run};
}

// The mark also tells a second job on the run that the work folder is gone for a good reason.
void mark_when_finished(Job& job, const PreparedRun& prepared) {
  const TrustedRun& run = prepared.run;
  job.goal = [goal = job.goal](const Fleet& fleet) {
    return Node{.name = kFinishedFile, .recipe = [=] { return Recipe{.inputs = {goal(fleet)}}; }};
  };
  // What has gone through a pipe cannot go again.
  const bool repeatable = !prepared.pipe && std::ranges::none_of(outputs_of(run.manifest()), is_stream);
  job.finish = [run, repeatable, finish = job.finish] {
    if (run.finished()) return;
    refuse_changed_inputs(run.manifest().params);
    repeatable ? despite_passing_faults(run.dir(), finish) : finish();
    run.mark_finished();
  };
  job.delivers = run.manifest().job != "check";
}

Ending lead(Transport& transport, const PreparedRun& prepared, const Given& given, double started) {
  const TrustedRun& run = prepared.run;
  const JobSetup setup{run,           with_resources(settings_for(run, given)),
                       new_job_id(),  transport.ranks(),
                       prepared.pipe, prepared.lost};
  const Settings& settings = setup.settings;
  catch_stop_signals(settings.stop_grace_seconds);
  if (prepared.lifetime == Lifetime::kTemporary)
    on_abrupt_exit([run] { remove_unfinished_outputs(run.manifest()); });
  set_visibility_delay(settings.visibility_seconds);
  const bool finished = is_finished(prepared);
  Job job = finished ? Job() : open_job(setup);
  if (job.vet) job.vet();
  if (!settings.durable_dir.empty() && prepared.lifetime == Lifetime::kKept)
    link_to_durable(run.dir(), settings.durable_dir);
  if (finished) return {};
  if (!run.manifest().makes_key()) mark_when_finished(job, prepared);
  if (settings.init_only) {
    fmt::print("{}\n", run.dir().string());
    return {.next = Next::kWork};
  }
  if (!settings.unattended) lift_stop(run.dir());

  const double lease_seconds = settings.lease_in(run.dir());
  SessionOptions options{.run_dir = run.dir(),
                         .durable_dir = durable_of(run.dir()),
                         .job_id = setup.job_id,
                         .provenance = build_provenance(),
                         .started = started,
                         .max_seconds = settings.max_seconds,
                         .patience = {settings.stop_grace_seconds, settings.hang_seconds},
                         .master = {.visibility_seconds = settings.visibility_in(run.dir()),
                                    .straggler_seconds = settings.straggler_seconds,
                                    .task_seconds = settings.task_seconds,
                                    .hang_seconds = settings.hang_seconds,
                                    .lease_seconds = lease_seconds,
                                    // Long enough to see whether the other jobs are alive.
                                    .idle_seconds = std::max(settings.idle_seconds, 1.5 * lease_seconds),
                                    .unattended = settings.unattended}};
  options.provenance["mpi"] = mpi_version();
  Invitation invitation{fs::absolute(run.dir()).lexically_normal(),
                        run.manifest().id,
                        setup.job_id,
                        current_inputs(run.manifest().params),
                        options.master.visibility_seconds,
                        options.patience};
  options.invitation = invitation;
  invitation.run = run.dir();
  return lead_session(transport, job, options,
                      [=] { return set_up_worker(invitation, given, setup.ranks, true); });
}

void follow(Transport& transport, const Given& given) {
  silence_seed_warnings();
  for (Order order = first_order(transport, given.contains("seed_file") ? given.at("seed_file").text : "");
       order.kind == Order::kJoin;) {
    const auto invitation = order.content.value().as<Invitation>();
    order = join_session(transport, invitation.patience, [=, ranks = transport.ranks()] {
      return set_up_worker(invitation, given, ranks, false);
    });
  }
}

// Tidies up after the job, and completes the message for one that was stopped.
void wrap_up(const PreparedRun& prepared, Ending& ending) {
  const TrustedRun& run = prepared.run;
  if (ending.status != Status::kDone &&
      !prepared.was_finished) {  // Perhaps only because another job finished the run.
    if (file_exists(run.dir() / kDeliveringFolder)) sleep_seconds(kDeliverySeconds);
    if (run.finished()) ending = {.unanswered = ending.unanswered};
  }
  const bool temporary = prepared.lifetime == Lifetime::kTemporary;
  clean_up(run, prepared.lifetime, ending.status, ending.next == Next::kDone);
  if (temporary && (ending.status == Status::kStopped || ending.status == Status::kStorage)) {
    ending.hint = "nothing is kept without --run DIR, which also puts the scratch files there";
  }
  if (ending.status != Status::kStopped || !ending.hint.empty()) return;
  if (ending.idle) {
    ending.hint = "they go on without this one";
    return;
  }
  ending.hint =
      prepared.lifetime == Lifetime::kDisposable
          ? "run the command again to continue"
          : fmt::format("finished work is kept; continue with `pqrsa resume {}`", run.dir().string());
}

}  // namespace

bool is_finished(const PreparedRun& prepared) {
  const TrustedRun& run = prepared.run;
  if (run.finished() && prepared.pipe) {
    throw Error(Status::kUsage,
                run.dir().string() + " is finished, and cannot tell whether the pipe holds the same input",
                "name a new --run");
  }
  if (!run.finished() || !is_stream(run.manifest().params.value("in", "")))
    refuse_changed_inputs(run.manifest().params);
  if (!run.finished()) return false;
  const auto refuse = [&](const std::string& problem) {
    return Error(Status::kUsage,
                 fmt::format("{} is finished, and its output {}", run.dir().string(), problem),
                 "name a new --run to compute it again");
  };
  const std::vector<std::string> outputs = outputs_of(run.manifest());
  for (const std::string& out : outputs) {
    if (is_stream(out) || !file_exists(out)) throw refuse(out + " is gone");
  }
  if (!run.has_its_outputs()) throw refuse(fmt::format("{} has changed since", fmt::join(outputs, " or ")));
  return true;
}

Status launch(const Given& given, const Preparation& prepare) {
  const double started = steady_seconds();
  catch_stop_signals(interpret(given).settings.stop_grace_seconds);
  std::unique_ptr<Transport> transport = connect_ranks();
  if (transport->rank() != 0) {
    follow(*transport, given);
    return Status::kDone;
  }
  Ending ending;
  std::optional<PreparedRun> prepared;
  try {
    set_thread_count(with_resources(interpret(given).settings).threads);
    prepared = prepare(transport->ranks() == ranks_on_this_node());
    relay_piped_seed(*transport, interpret(given).settings.seed_file);
    ending = lead(*transport, *prepared, given, started);
    const bool goes_on = prepared->then && ending.status == Status::kDone && !ending.unanswered;
    if (std::optional<PreparedRun> next = goes_on ? prepared->then() : std::nullopt) {
      wrap_up(*prepared, ending);
      prepared = std::move(next);
      ending = lead(*transport, *prepared, given, started);
    }
  } catch (...) {
    ending = Ending::of(current_error());
  }
  try {
    if (prepared) wrap_up(*prepared, ending);
  } catch (...) {  // The other ranks must still be released.
    if (ending.status == Status::kDone || ending.status == Status::kStopped) say(current_error());
  }
  std::fflush(stdout);
  if (ending.status != Status::kDone) say(Error(ending.status, ending.message, ending.hint));
  if (ending.unanswered) transport->abort(ending.status);
  transport->send_to_others(Order{Order::kRelease});
  const bool alone = transport->ranks() == 1;
  transport.reset();
  if (!alone && ending.status != Status::kDone) sleep_seconds(kLastToLeaveSeconds);
  return ending.status;
}

}  // namespace pqrsa
