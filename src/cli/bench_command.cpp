#include <fmt/format.h>

#include "base/threads.h"
#include "bench/bench.h"
#include "campaign/doctor/diagnosis.h"
#include "cli/commands.h"
#include "mpi/resources.h"
#include "mpi/transport.h"

namespace pqrsa {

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

}  // namespace pqrsa
