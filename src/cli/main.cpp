#include <fmt/format.h>

#include <csignal>

#include "base/clock.h"
#include "base/library_exits.h"
#include "base/machine.h"
#include "base/secret_memory.h"
#include "base/threads.h"
#include "base/units.h"
#include "bench/bench.h"
#include "cli/cluster_commands.h"
#include "cli/computing.h"
#include "cli/doctor.h"
#include "cli/estimate.h"
#include "cli/fingerprint.h"
#include "cli/info.h"
#include "cli/key_exchange.h"
#include "cli/key_making.h"
#include "cli/launch.h"
#include "cli/manual.h"
#include "cli/outputs.h"
#include "cli/paths.h"
#include "cli/restore.h"
#include "cli/standard_streams.h"
#include "cli/submit_places.h"
#include "cluster/queue_status.h"
#include "engine/signals.h"
#include "formats/precious.h"
#include "mpi/transport.h"
#include "report/report.h"
#include "report/status.h"
#include "report/timings.h"

namespace pqrsa {
namespace {

void prepare_process() {
  catch_library_exits();
  // Ranks on one node may copy from each other's memory.
  prevent_core_dumps(is_launched_with_others());
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then fails the write, as a full disk does.
  guard_standard_streams();
  watch_stop_signals();
  if (!environment("TMPDIR")) unsetenv("TMPDIR");  // An empty one is none, as for other programs.
}

Status status_command(const Invocation& invocation) {
  Words paths = invocation.repeats.at("RUN");
  paths.insert(paths.begin(), invocation.argument("RUN"));
  std::vector<RunStatus> runs;
  for (const std::string& path : paths) {
    // Of several runs, those that are there know their own durable directories.
    const bool knows = paths.size() > 1 && RunView::exists(path);
    runs.push_back(full_status(path, knows ? fs::path() : durable_for(invocation, path)));
  }
  fmt::print("{}", format_statuses(runs, invocation.has("--json")));
  return Status::kDone;
}

// One durable directory cannot be that of several runs.
Status report_command(const Invocation& invocation) {
  const std::vector<std::string>& others = invocation.repeats.at("RUN");
  if (!others.empty() && !invocation.settings.durable_dir.empty()) {
    throw Error(Status::kUsage, invocation.given.at("durable").origin + " cannot serve several runs",
                "leave it out, and name a purged run by its durable directory");
  }
  std::vector<Timings> runs{
      sum_timings(RunView::find(invocation.argument("RUN"), invocation.settings.durable_dir))};
  for (const std::string& other : others) runs.push_back(sum_timings(RunView::find(other, {})));
  fmt::print("{}",
             format_report(std::move(runs), invocation.argument("--format"), invocation.argument("--table")));
  return Status::kDone;
}

Status generate_command(const Invocation& invocation) {
  const Manual manual = declared_manual();
  const std::string what = invocation.argument("WHAT");
  fmt::print("{}", what == "man"    ? man_page(manual)
                   : what == "bash" ? bash_completion(manual)
                   : what == "zsh"  ? zsh_completion(manual)
                                    : modulefile(manual, invocation.argument("--prefix"),
                                                 invocation.argument("--programs")));
  return Status::kDone;
}

Status bench_command(const Invocation& invocation) {
  BenchOptions options{.kernel = invocation.settings.kernel,
                       .prime_bits = invocation.key.prime_bits,
                       .memory_bytes = with_resources(invocation.settings).memory_bytes,
                       .threads = with_resources(invocation.settings).threads};
  options.primes = invocation.key.primes;
  options.key = invocation.argument("--key");
  options.fft_small = invocation.argument("--fft-small");
  options.crypto_mb = invocation.argument("--crypto-mb");
  options.seed_file = invocation.settings.seed_file;
  if (invocation.has("--size"))
    options.size_bytes = std::clamp(parse_size(invocation.argument("--size")), kKiB, 4 * kGiB);
  if (invocation.has("--seconds")) options.seconds = std::stod(invocation.argument("--seconds"));
  if (const std::string suite = invocation.argument("SUITE"); suite == "rates" || suite == "wire") {
    const LocalDisk disk = LocalDisk::of(invocation.settings.local_dir);
    const std::unique_ptr<Transport> transport = connect_ranks(given_hang_seconds(invocation));
    options.links = LinkRates::measure(*transport, disk.free_bytes == 0 || suite == "wire" ? "" : disk.folder,
                                       options.seconds / (suite == "wire" ? 1 : 5));
    if (suite == "rates") {
      set_thread_count(options.threads);
      options.filesystem =
          FilesystemRate::measure(*transport, fs::temp_directory_path(), options.seconds / 2);
    }
    if (launched_rank().value_or(0) != 0) return Status::kDone;
    for (const Finding& finding : options.filesystem.judge(invocation.cluster, invocation.classes)) {
      if (!finding.ok) say(fmt::format("warning: in TMPDIR, {}\nhint: {}", finding.message, finding.hint));
    }
    options.ranks_per_node = ranks_on_this_node();
  }
  fmt::print("{}", run_benchmarks(invocation.argument("SUITE"), options, invocation.has("--json")));
  return Status::kDone;
}

// `submit RUN` continues any run, or makes a key's.
Preparation prepare_job(const Invocation& invocation) {
  static const std::map<std::string, Preparation (*)(const Invocation&)> kJobs{
      {"keygen", prepare_keygen}, {"resume", prepare_resume},     {"check", prepare_check},
      {"repair", prepare_check},  {"multiply", prepare_multiply}, {"primes", prepare_primes},
      {"audit", prepare_audit},   {"restore", prepare_restore}};
  if (invocation.command == "submit") {
    return [&](bool one_node) {
      return (look_for_run(invocation.argument("RUN"), invocation) ? prepare_resume
                                                                   : prepare_keygen)(invocation)(one_node);
    };
  }
  const auto job = kJobs.find(invocation.command);
  return (job == kJobs.end() ? prepare_key_use : job->second)(invocation);
}

void begin_command(const Invocation& invocation, bool is_job) {
  check_paths(invocation, is_job);
  refuse_other_fingerprint(invocation);
  if (!invocation.submitted) remove_dead_temporary_runs();
  check_outputs(invocation);
}

bool reads_stdin(const Invocation& invocation) {
  const auto is_stdin = [](const fs::path& path) {
    return path == "-" || is_same_file(path, kStandardInput);
  };
  return is_stdin(invocation.argument("--in")) || is_stdin(invocation.settings.seed_file);
}

Status perform(const Invocation& invocation) {
  static const std::map<std::string, Status (*)(const Invocation&)> kCommands{
      {"status", status_command},
      {"report", report_command},
      {"export", export_command},
      {"bench", bench_command},
      {"import", import_command},
      {"info", info_command},
      {"plan", plan_command},
      {"stop", stop_command},
      {"doctor", doctor_command},
      {"tend", tend_command},
      {"tend-template", tend_template_command},
      {"generate", generate_command},
      {"estimate", estimate_command}};
  if (const auto command = kCommands.find(invocation.command); command != kCommands.end()) {
    if (launched_rank().value_or(0) == 0) begin_command(invocation, false);
    return command->second(invocation);
  }
  const Preparation prepare = [&](bool one_node) {
    begin_command(invocation, true);
    return prepare_job(invocation)(one_node);
  };
  if (launched_rank().value_or(0) != 0 && reads_stdin(invocation)) discard_stdin();
  return invocation.submitted ? submit_command(invocation, prepare) : launch(invocation, prepare);
}

Status run(int argc, char** argv) {
  try {
    prepare_process();
    std::optional<Invocation> invocation = parse_command_line(argc, argv);
    if (!invocation) return Status::kDone;
    set_visibility_delay(invocation->settings.visibility_seconds);
    choose_places(*invocation);
    const Status status = perform(*invocation);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw FileError("write", "standard output", errno);
    return status;
  } catch (...) {
    // Every rank meets the same mistake here. The others wait, or their exit would have rank 0 killed
    // unheard.
    const Error error = current_error();
    if (launched_rank().value_or(0) == 0) {
      say(error);
    } else {
      std::signal(SIGTERM, SIG_DFL);  // The launcher's kill, once rank 0 has left, is no news.
      sleep_seconds(10);              // On a busy node, rank 0 can be seconds behind.
    }
    return error.status();
  }
}

}  // namespace
}  // namespace pqrsa

int main(int argc, char** argv) { pqrsa::leave(pqrsa::run(argc, argv)); }
