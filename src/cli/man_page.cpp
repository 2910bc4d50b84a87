#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/settings/options.h"
#include "campaign/slurm/process.h"
#include "cli/commands.h"
#include "cli/manual.h"
#include "storage/run/provenance.h"

namespace pqrsa {
namespace {

// A line that no dot or quote at its start makes a request.
std::string roff_line(const std::string& text) {
  std::string line = "\\&";
  for (const char c : text)
    line += c == '\\' ? "\\e"
                      : (c == '-' ? "\\-" : (c == '~' ? "\\(ti" : (c == '^' ? "\\(ha" : std::string(1, c))));
  return line + "\n";
}

std::string roff_examples(const std::string& examples) {
  std::string text = ".PP\n.EX\n";
  for (const std::string& line : split_at('\n', examples)) text += roff_line(line);
  return text + ".EE\n";
}

std::string usage_of(const Manual::Argument& argument) {
  const std::string value = argument.value_name.empty()
                                ? fmt::format("{}", fmt::join(argument.choices, " | "))
                                : argument.value_name;
  return value.empty() ? argument.spelling : argument.spelling + " " + value;
}

std::string roff_entry(const std::string& usage, const std::string& help) {
  return ".TP\n.B " + roff_line(usage) + roff_line(help);
}

const Option* setting_of(const Manual::Argument& argument) {
  const auto found = std::ranges::find(all_options(), argument.spelling, &Option::flag);
  return found != all_options().end() && found->help() == argument.help ? &*found : nullptr;
}

// Settings are named here, and described once.
std::string roff_command(const Manual::Entry& command) {
  std::string usage = "pqrsa " + command.name, own;
  std::vector<std::string> settings;
  for (const Manual::Argument& argument : command.arguments) {
    if (argument.required)
      usage += " " + usage_of(argument) + (argument.repeats && !argument.is_flag() ? "..." : "");
    if (!argument.required && !argument.is_flag()) usage += " [" + argument.spelling + "]";
    if (setting_of(argument) != nullptr) {
      settings.push_back(argument.spelling);
    } else {
      own += roff_entry(usage_of(argument), argument.help);
    }
  }
  if (!settings.empty()) own += ".PP\n" + roff_line(fmt::format("Settings: {}.", fmt::join(settings, ", ")));
  return ".SS " + roff_line(usage) + roff_line(command.summary + ".") + own + roff_examples(command.examples);
}

std::string tcl_word(const std::string& text) {
  std::string word = "\"";
  for (const char c : text) {
    if (std::string_view("\\\"$[]{}").find(c) != std::string::npos) word += '\\';
    word += c;
  }
  return word + '"';
}

}  // namespace

std::string man_page(const Manual& manual) {
  std::string page = fmt::format(
      ".TH PQRSA 1 \"\" \"pqrsa {}\"\n.nr HY 0\n.nh\n.ad l\n.SH NAME\npqrsa \\- {}\n.SH SYNOPSIS\n.B pqrsa\n"
      ".I COMMAND\n[\\fIARGUMENTS\\fR]\n.SH DESCRIPTION\n"
      "pqrsa makes and uses RSA keys of up to 2 TiB, on a laptop, under mpirun or under Slurm.\n"
      "A run is a folder that holds all of one computation, which can be killed and resumed.\n"
      "Defaults are in square brackets.\n{}",
      build_provenance().pqrsa, manual.summary, roff_examples(manual.examples));
  std::string group;
  for (const Manual::Entry& command : manual.commands) {
    if (std::exchange(group, command.group) != command.group) {
      std::string heading = group;
      std::ranges::transform(heading, heading.begin(), [](unsigned char c) { return std::toupper(c); });
      page += ".SH " + roff_line(heading);
    }
    page += roff_command(command);
  }
  page += ".SH SETTINGS\nEach is also a key of the config file, with underscores for its dashes.\n";
  for (const Option& option : all_options())
    page += roff_entry(usage_of({option.flag(), option.value.name}), option.help());
  return page + ".SH EXIT STATUS\n" + roff_line(manual.exit_statuses) +
         ".SH SEE ALSO\nThe manual, in share/pqrsa/docs beside the program's bin. Begin with cluster.md.\n";
}

std::string modulefile(const Manual& manual, const std::string& prefix, const std::string& programs) {
  std::string text = fmt::format(
      "#%Module1.0\nmodule-whatis {}\nconflict pqrsa\n"
      "# Load here the modules that pqrsa was built with, as in: module load gcc openmpi hdf5\n",
      tcl_word(fmt::format("pqrsa {}: {}", build_provenance().pqrsa, manual.summary)));
  if (!programs.empty()) text += "prepend-path PATH " + tcl_word(programs) + "\n";
  // The empty entry keeps the system's own pages in reach.
  return text + fmt::format("prepend-path PATH {}\nprepend-path MANPATH {}\nappend-path MANPATH \"\"\n",
                            tcl_word(prefix + "/bin"), tcl_word(prefix + "/share/man"));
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

}  // namespace pqrsa
