// The commands that measure and report: status, report, estimate and bench.
#include <fmt/format.h>

#include "base/json.h"
#include "base/threads.h"
#include "bench/bench.h"
#include "campaign/doctor/diagnosis.h"
#include "campaign/launch/run_access.h"
#include "campaign/report/report.h"
#include "campaign/report/security.h"
#include "campaign/report/timings.h"
#include "campaign/settings/options.h"
#include "campaign/slurm/queue_status.h"
#include "cli/command_line.h"
#include "mpi/resources.h"
#include "mpi/transport.h"
#include "storage/formats/key_file.h"

namespace pqrsa {
namespace {

// A config may describe a key too. --key and --security come before it, but not before a flag.
SecurityEstimate asked_estimate(const Invocation& invocation) {
  const Given& given = invocation.given;
  const auto flagged = [&](const char* name) {
    return given.contains(name) && given.at(name).origin.starts_with("--");
  };
  const bool of_file = invocation.has("--key"), searched = invocation.has("--security");
  const bool sized = flagged("key_size") || flagged("primes") || flagged("modulus_bits");
  if (of_file ? searched || sized || flagged("prime_bits") : searched ? sized : !is_sized(given)) {
    throw Error(Status::kUsage, "estimate takes one of a size, a key and a security level",
                "give --key-size, such as 1TiB, or --key, or --security, such as 100");
  }
  if (of_file) return SecurityEstimate::of_file(invocation.argument("--key"));
  const KeyParams& key = invocation.key;
  if (searched) {
    if (const std::string why = why_no_estimate(key); !why.empty())
      throw Error(Status::kUsage, "no such key has a known security, since " + why, "ask for a plain key");
    return {least_key(std::stod(invocation.argument("--security")),
                      given.contains("prime_bits") ? std::optional(key.prime_bits) : std::nullopt)};
  }
  key.validate();
  return SecurityEstimate::of(key);
}

}  // namespace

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
    for (const Finding& finding :
         judge_filesystem(options.filesystem, invocation.cluster, invocation.classes)) {
      if (!finding.ok) say(fmt::format("warning: in TMPDIR, {}\nhint: {}", finding.message, finding.hint));
    }
    options.ranks_per_node = ranks_on_this_node();
  }
  fmt::print("{}", run_benchmarks(invocation.argument("SUITE"), options, invocation.has("--json")));
  return Status::kDone;
}

Status estimate_command(const Invocation& invocation) {
  const SecurityEstimate estimate = asked_estimate(invocation);
  if (invocation.has("--security"))
    say("these parameters have no margin for a better attack; the paper takes 4096-bit primes");
  fmt::print("{}", invocation.has("--json") ? to_text(estimate.json(), 2) + "\n" : estimate.text());
  return Status::kDone;
}

}  // namespace pqrsa
