#include <fmt/format.h>

#include <csignal>

#include "base/clock.h"
#include "base/library_exits.h"
#include "base/machine.h"
#include "base/secret_memory.h"
#include "cli/commands.h"
#include "cli/fingerprint.h"
#include "cli/launch.h"
#include "cli/outputs.h"
#include "cli/paths.h"
#include "cli/standard_streams.h"
#include "cli/submit_places.h"
#include "engine/scheduling/signals.h"
#include "mpi/transport.h"
#include "storage/formats/protected_files.h"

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
  if (const auto* command = std::get_if<PlainCommand>(&invocation.handler)) {
    if (launched_rank().value_or(0) == 0) begin_command(invocation, false);
    return (*command)(invocation);
  }
  const Preparation prepare = [&](bool one_node) {
    begin_command(invocation, true);
    return std::get<JobCommand>(invocation.handler)(invocation)(one_node);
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
