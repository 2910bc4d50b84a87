#include <fmt/format.h>
#include <gmp.h>
#include <sys/resource.h>

#include <csignal>

#include "base/clock.h"
#include "base/units.h"
#include "cli/computing.h"
#include "cli/key_making.h"
#include "cli/launch.h"
#include "mpi/transport.h"
#include "report/bench.h"
#include "report/info.h"
#include "report/report.h"
#include "report/status.h"
#include "report/timings.h"

namespace pqrsa {
namespace {

// GMP cannot unwind, and would abort.
void* or_exit(void* memory) {
  if (memory != nullptr) return memory;
  say(out_of_memory());
  std::_Exit(static_cast<int>(Status::kStorage));
}

void prepare_process() {
  mp_set_memory_functions(
      [](std::size_t size) { return or_exit(std::malloc(size)); },
      [](void* old, std::size_t, std::size_t size) { return or_exit(std::realloc(old, size)); }, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A file-size limit then fails the write, as a full disk does.
  std::signal(SIGPIPE, SIG_IGN);  // And so does a closed pipe, after which the job still tidies up.
  const rlimit none{0, 0};        // A core file would hold the seed.
  setrlimit(RLIMIT_CORE, &none);
}

Status status_command(const Invocation& invocation) {
  const Json status = run_status(Run::open(invocation.argument("RUN")));
  fmt::print("{}", invocation.has("--json") ? to_text(status, 2) + "\n" : format_status(status));
  return Status::kDone;
}

Status report_command(const Invocation& invocation) {
  fmt::print("{}", format_report(sum_timings(Run::open(invocation.argument("RUN"))),
                                 invocation.argument("--format"), invocation.argument("--table")));
  return Status::kDone;
}

Status info_command(const Invocation& invocation) {
  const Json info = file_info(invocation.argument("FILE"), invocation.has("--verify"));
  fmt::print("{}", invocation.has("--json") ? to_text(info, 2) + "\n" : format_info(info));
  if (info.value("damaged_blocks", Json::array()).empty()) return Status::kDone;
  throw Error(Status::kRejected, invocation.argument("FILE") + " is damaged",
              "copy those blocks, or the whole file, again");
}

Status bench_command(const Invocation& invocation) {
  const Choices choices = interpret(invocation.given);
  BenchOptions options{.kernel = choices.settings.kernel,
                       .prime_bits = choices.key.prime_bits,
                       .memory_bytes = with_resources(choices.settings).memory_bytes};
  options.key = invocation.argument("--key");
  options.seed_file = choices.settings.seed_file;
  if (invocation.has("--size"))
    options.size_bytes = std::clamp(parse_size(invocation.argument("--size")), kKiB, 4 * kGiB);
  if (invocation.has("--seconds")) options.seconds = std::stod(invocation.argument("--seconds"));
  fmt::print("{}", run_benchmarks(invocation.argument("SUITE"), options, invocation.has("--json")));
  return Status::kDone;
}

Status run(int argc, char** argv) {
  static const std::map<std::string, Status (*)(const Invocation&)> kCommands{
      {"keygen", keygen_command}, {"resume", resume_command},     {"status", status_command},
      {"report", report_command}, {"check", check_command},       {"export", export_command},
      {"bench", bench_command},   {"multiply", multiply_command}, {"import", import_command},
      {"info", info_command}};
  try {
    const std::optional<Invocation> invocation = parse_command_line(argc, argv);
    if (!invocation) return Status::kDone;
    const auto command = kCommands.find(invocation->command);
    const Status status = (command == kCommands.end() ? key_use_command : command->second)(*invocation);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw FileError("write", "standard output", errno);
    return status;
  } catch (...) {
    // Every rank meets the same mistake here. The others wait, or their exit would have rank 0 killed
    // unheard.
    const Error error = current_error();
    launched_rank().value_or(0) == 0 ? say(error) : sleep_seconds(1);
    return error.status();
  }
}

}  // namespace
}  // namespace pqrsa

int main(int argc, char** argv) {
  pqrsa::prepare_process();
  const pqrsa::Status status = pqrsa::run(argc, argv);
  // Without destructors, since a task that did not stop in time may still be running.
  std::fflush(nullptr);
  std::_Exit(static_cast<int>(status));
}
