// The command line, and the commands that it leads to. command_list.cpp says what it may hold.
#pragma once

#include <variant>

#include "campaign/launch/invocation.h"
#include "campaign/settings/options.h"

namespace pqrsa {

using PlainCommand = Status (*)(const Invocation&);
using JobCommand = Preparation (*)(const Invocation&);  // All ranks then work on its run.
using Handler = std::variant<PlainCommand, JobCommand>;

struct CommandLine {
  Invocation invocation;
  Handler handler;
};

// Nothing if the arguments asked only for help or the version, which rank 0 has then printed.
std::optional<CommandLine> parse_command_line(int argc, char** argv);

// The man page, the shells' completions and the modulefile, which `make install` has the program write.

// The command line, as it is declared.
struct Manual {
  struct Argument {
    std::string spelling;  // --name, or NAME for a positional one.
    std::string value_name, help;
    std::vector<std::string> choices;
    std::optional<PathKind> path;
    bool takes_value = false, required = false, repeats = false;

    bool is_flag() const { return spelling.starts_with("--"); }
  };
  struct Entry {
    std::string name, group, summary, examples;
    std::vector<Argument> arguments;
  };

  std::string summary, examples, exit_statuses;
  std::vector<Entry> commands;
};

Manual declared_manual();

// These are in generate_command.cpp.
std::string man_page(const Manual& manual);
// `programs` is a folder that must be on PATH too, or empty.
std::string modulefile(const Manual& manual, const std::string& prefix, const std::string& programs);
std::string bash_completion(const Manual& manual);
std::string zsh_completion(const Manual& manual);

// The commands that are no jobs. Each calls the code for its work, and prints the result.

Status plan_command(const Invocation& invocation);
Status stop_command(const Invocation& invocation);
Status doctor_command(const Invocation& invocation);
Status estimate_command(const Invocation& invocation);
Status status_command(const Invocation& invocation);
Status report_command(const Invocation& invocation);
Status info_command(const Invocation& invocation);
Status export_command(const Invocation& invocation);
Status import_command(const Invocation& invocation);
Status bench_command(const Invocation& invocation);
Status tend_command(const Invocation& invocation);
Status tend_template_command(const Invocation& invocation);
Status generate_command(const Invocation& invocation);

// `--fingerprint`, by which a command refuses any other key.

// The value of a flag that takes a fingerprint or a digest, in lower case.
std::string hash_in(const Invocation& invocation, const std::string& flag);

// Throws if the flag is given, and the command's key, file or run is of another key.
void refuse_other_fingerprint(const Invocation& invocation);

}  // namespace pqrsa
