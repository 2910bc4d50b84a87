#include "campaign/launch/launch.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "campaign/forecast/price.h"
#include "campaign/report/conditions.h"
#include "engine/integers/planner.h"
#include "engine/scheduling/job_status.h"
#include "engine/scheduling/session.h"
#include "engine/scheduling/signals.h"
#include "jobs/kinds/kinds.h"
#include "jobs/seed_relay.h"
#include "math/arith/multiply.h"
#include "math/kernels/kernel.h"
#include "math/primes/primality.h"
#include "mpi/transport.h"
#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"
#include "storage/run/provenance.h"

namespace pqrsa {
namespace {

// Launchers kill the other ranks when one exits with a failure, and would then report that kill.
constexpr double kLastToLeaveSeconds = 0.2;
constexpr double kSavingShareOfGrace = 0.9;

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
  Timeouts timeouts;
};
PQRSA_RECORD(Invitation, run, run_id, job, inputs, visibility_seconds, timeouts)

// The files that rank 0 has read may not show here yet, or older ones may show in their place.
std::pair<Settings, Operations> open_invited_job(const Invitation& invitation, const Choices& choices,
                                                 u64 ranks) {
  for (Retries retries(invitation.visibility_seconds);;) {
    try {
      const RunView view = RunView::open(invitation.run);
      if (view.manifest().id != invitation.run_id)
        throw Error(Status::kUsage, invitation.run + " is another run here than on rank 0",
                    "choose a directory that every node mounts at the same path");
      const TrustedRun run = TrustedRun::open(view, traits_of(view.manifest(), choices.settings.seed_file));
      const JobSetup setup{run, with_resources(settings_for(run, choices)), invitation.job, ranks};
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
WorkerSetup set_up_worker(const Invitation& invitation, const Choices& choices, u64 ranks, bool first) {
  if (const auto problem = binding_problem(choices.settings); problem && first)
    say(Error(problem->status(), fmt::format("warning: on {}, {}", host_name(), problem->what()),
              problem->hint()));
  auto [settings, operations] = open_invited_job(invitation, choices, ranks);
  if (first) say_if_short_of_memory(settings);
  use_kernel(find_kernel(settings.kernel));
  set_thread_count(1);
  check_kernel();
  const double speed = check_multiplier() * real(settings.threads);
  const LocalDisk disk = settings.exchange == "files" ? LocalDisk() : LocalDisk::of(settings.local_dir);
  return {.info = {.host = host_name(),
                   .cpu = cpu_name(),
                   .kernel = std::string(active_kernel().name),
                   .node_class = settings.node_class,
                   .threads = settings.threads,
                   .memory_bytes = settings.memory().task_bytes(),
                   .slice_bytes = time_slice_bytes(slice_seconds(settings), speed),
                   .big = on_big_node(settings),
                   .big_only = settings.as_big_node,
                   .local_bytes = local_share_bytes(disk, settings),
                   .disk_is_scratch = disk.is_that_of(invitation.run),
                   .bytes_per_second = speed},
          .operations = std::move(operations),
          .run_dir = invitation.run,
          .local_dir = disk.folder};
}

Ending lead(Transport& transport, const PreparedRun& prepared, const Choices& choices, double started) {
  const TrustedRun& run = prepared.run;
  const JobSetup setup{run,           with_resources(settings_for(run, choices)),
                       new_job_id(),  transport.ranks(),
                       prepared.pipe, prepared.lost};
  const Settings& settings = setup.settings;
  const std::optional<Job> job = start_job(prepared, setup);
  if (!job) return {};
  if (settings.init_only) {
    fmt::print("{}\n", run.dir().string());
    return {.next = Next::kWork};
  }
  if (!settings.unattended) lift_stop(run.dir());

  const double lease_seconds = settings.lease_in(run.dir());
  BuildVersions versions = build_provenance();
  versions.mpi = mpi_version();
  const JobConditions conditions = JobConditions::of(run, settings, reported(choices.given));
  const std::optional<Document>& key = conditions.key;
  const JobRecord first_record{.provenance = Document(versions).as<Provenance>(), .conditions = conditions};
  SessionOptions options{
      .run_dir = run.dir(),
      .durable_dir = durable_of(run.dir()),
      .job_id = setup.job_id,
      .first_record = first_record,
      .started = started,
      .timeouts = {settings.stop_grace_seconds, settings.hang_seconds},
      .master = {.visibility_seconds = settings.visibility_in(run.dir()),
                 .straggler_seconds = settings.straggler_seconds,
                 .task_seconds = settings.task_seconds,
                 .hang_seconds = settings.hang_seconds,
                 .lease_seconds = lease_seconds,
                 // Long enough to see whether the other jobs are alive.
                 .idle_seconds = std::max(settings.idle_seconds, 1.5 * lease_seconds),
                 .checkpoint_seconds = settings.checkpoint_seconds,
                 .grace_seconds = kSavingShareOfGrace * task_grace_seconds(settings.stop_grace_seconds),
                 .max_seconds = settings.max_seconds > 0 ? settings.max_seconds : INFINITY,
                 .unattended = settings.unattended},
      .weigh = std::bind_front(progress_weights, job->outline,
                               key ? KeyParams::from_json(key->json()).prime_bits : 0)};
  Invitation invitation{fs::absolute(run.dir()).lexically_normal(),
                        run.manifest().id,
                        setup.job_id,
                        current_inputs(inputs_of(run)),
                        options.master.visibility_seconds,
                        options.timeouts};
  options.invitation = invitation;
  invitation.run = run.dir();
  return lead_session(transport, *job, options,
                      [=] { return set_up_worker(invitation, choices, setup.ranks, true); });
}

// The job that completes a key removes the work folder, from under any other. One that then fails begins
// again, and finds the key. wrap_up does as much for other runs.
Ending lead_past_a_quicker_job(Transport& transport, const PreparedRun& prepared, const Choices& choices,
                               double started) {
  const auto has_key = [&] {
    return prepared.run.makes_key() && file_exists(prepared.run.dir() / kSecretKeyFile);
  };
  const bool had_key = has_key();
  const Ending ending = lead(transport, prepared, choices, started);
  const bool overtaken = !had_key && !ending.unanswered && !ending.in_finish &&
                         (ending.status == Status::kUsage || ending.status == Status::kStorage) && has_key();
  return overtaken ? lead(transport, prepared, choices, started) : ending;
}

void follow(Transport& transport, const Choices& choices) {
  silence_seed_warnings();
  for (MasterMessage order = first_order(transport); order.kind == MasterMessage::kJoin;) {
    const auto invitation = order.content.value().as<Invitation>();
    order = join_session(transport, invitation.timeouts, [=, ranks = transport.ranks()] {
      return set_up_worker(invitation, choices, ranks, false);
    });
  }
}

}  // namespace

Status launch(const Choices& choices, const Preparation& prepare) {
  const double started = steady_seconds();
  catch_stop_signals(choices.settings.stop_grace_seconds);
  std::unique_ptr<Transport> transport = connect_ranks(given_hang_seconds(choices));
  keep_to_own_domains(rank_on_this_node(), ranks_on_this_node(), wanted_threads(choices.settings));
  if (transport->rank() != 0) {
    follow(*transport, choices);
    return Status::kDone;
  }
  Ending ending;
  std::optional<PreparedRun> prepared;
  try {
    set_thread_count(with_resources(choices.settings).threads);
    prepared = prepare(transport->ranks() == ranks_on_this_node())();
    relay_unstored_seeds(*transport, prepared->run.dir());
    ending = lead_past_a_quicker_job(*transport, *prepared, choices, started);
    const bool goes_on = prepared->then && ending.status == Status::kDone && !ending.unanswered;
    if (std::optional<PreparedRun> next = goes_on ? prepared->then() : std::nullopt) {
      wrap_up(*prepared, ending);
      prepared = std::move(next);
      ending = lead(*transport, *prepared, choices, started);
    }
  } catch (...) {
    ending = Ending::of(current_error());
  }
  try {
    if (prepared) wrap_up(*prepared, ending);
  } catch (...) {  // The other ranks must still be released.
    if (ending.status == Status::kDone || ending.status == Status::kStopped) say(current_error());
  }
  if (prepared && ending.status == Status::kStopped && ending.next != Next::kStopped && !ending.idle &&
      environment("PQRSA_TENDED")) {
    ending.hint =
        fmt::format("finished work is kept, and `pqrsa status {}` shows the job that goes on with it",
                    prepared->run.dir().string());
  }
  std::fflush(stdout);
  if (ending.status != Status::kDone) say(Error(ending.status, ending.message, ending.hint));
  if (ending.unanswered) transport->abort(ending.status);
  transport->send_to_others(MasterMessage{MasterMessage::kRelease});
  const bool alone = transport->ranks() == 1;
  transport.reset();
  if (!alone && ending.status != Status::kDone) sleep_seconds(kLastToLeaveSeconds);
  return ending.status;
}

}  // namespace pqrsa
