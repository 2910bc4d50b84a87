// What `make install` has the program write: the man page, the modulefile and the shells' completions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/settings/options.h"
#include "campaign/slurm/job_script.h"
#include "campaign/slurm/slurm.h"
#include "cli/command_line.h"
#include "jobs/kinds/kinds.h"
#include "storage/run/provenance.h"

namespace pqrsa {
namespace {

// After `submit`, the name of a job brings that command's arguments, and the cluster's settings stay.
bool follows_submit(const Manual::Entry& command) {
  return command.name == "resume" || kind_named(command.name).submits;
}

bool is_for_submit(const Manual::Argument& argument) {
  const auto found = std::ranges::find(all_options(), argument.spelling, &Option::flag);
  return argument.spelling == "--dry-run" ||
         (found != all_options().end() && found->scope == Scope::kCluster);
}

template <class Wanted, class Word>
Words words_for(const auto& items, const Wanted& wanted, const Word& word) {
  Words words;
  for (const auto& item : items) {
    if (std::invoke(wanted, item)) words.push_back(std::invoke(word, item));
  }
  return words;
}

const Manual::Entry& submit_in(const Manual& manual) {
  return *std::ranges::find(manual.commands, "submit", &Manual::Entry::name);
}

// The arguments for compgen. A value with no list of its own gets no offers.
std::string bash_offers(const Manual::Argument& argument) {
  if (argument.path) return argument.path == PathKind::kFolder ? "-d" : "-f";
  return "-W " + shell_word(fmt::format("{}", fmt::join(argument.choices, " ")));
}

std::string zsh_text(const std::string& text) {
  std::string out;
  for (const char c : text) {
    if (std::string_view("[]:\\").find(c) != std::string::npos) out += '\\';
    out += c;
  }
  return out;
}

std::string zsh_spec(const Manual::Argument& argument) {
  std::string action = argument.choices.empty() ? " " : fmt::format("({})", fmt::join(argument.choices, " "));
  if (argument.path) action = argument.path == PathKind::kFolder ? "_files -/" : "_files";
  if (!argument.is_flag())
    return shell_word(fmt::format("{}:{}:{}", argument.repeats ? "*" : "", zsh_text(argument.help), action));
  if (!argument.takes_value)
    return shell_word(fmt::format("{}[{}]", argument.spelling, zsh_text(argument.help)));
  return shell_word(fmt::format("*{}=[{}]:{}:{}", argument.spelling, zsh_text(argument.help),
                                argument.value_name.empty() ? "value" : argument.value_name, action));
}

constexpr auto kEach = [](const auto&) { return true; };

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

std::string bash_completion(const Manual& manual) {
  std::string flags, values;
  for (const Manual::Entry& command : manual.commands) {
    const auto positional = std::ranges::find_if(command.arguments, std::not_fn(&Manual::Argument::is_flag));
    flags += fmt::format(
        "    {}) flags='{}' offers=({}) ;;\n", command.name,
        fmt::join(words_for(command.arguments, &Manual::Argument::is_flag, &Manual::Argument::spelling), " "),
        positional == command.arguments.end() ? "" : bash_offers(*positional));
    for (const Manual::Argument& argument : command.arguments) {
      if (!argument.is_flag() || !argument.takes_value) continue;
      const bool after_any = command.name == "submit" && is_for_submit(argument);
      values += fmt::format("    {}:{}) offers=({}) ;;\n", after_any ? "*" : command.name, argument.spelling,
                            bash_offers(argument));
    }
  }
  return fmt::format(
      R"script(# shellcheck shell=bash
# Completion for pqrsa, written by the program.
_pqrsa() {{
    local word=$2 before=$3 command=${{COMP_WORDS[1]}} flags='' more='' each offers=()
    [[ $word != = ]] || word=''
    [[ $before != = ]] || before=${{COMP_WORDS[COMP_CWORD - 2]}}
    if [[ $command == submit ]]; then
        for each in "${{COMP_WORDS[@]:2:COMP_CWORD-2}}"; do
            case $each in {jobs_pattern}) command=$each more='{for_submit}' && break ;; esac
        done
    fi
    case $command in
{flags}    esac
    [[ $command != submit ]] || offers+=(-W '{jobs}')
    [[ $word != -* && ${{#offers[@]}} != 0 ]] || offers=(-W "$flags $more --help")
    case $command:$before in
{values}    esac
    ((COMP_CWORD > 1)) || offers=(-W '{commands} --help --version')
    mapfile -t COMPREPLY < <(compgen "${{offers[@]}}" -- "$word")
}}
complete -o filenames -F _pqrsa pqrsa
)script",
      fmt::arg("jobs_pattern",
               fmt::join(words_for(manual.commands, follows_submit, &Manual::Entry::name), "|")),
      fmt::arg("jobs", fmt::join(words_for(manual.commands, follows_submit, &Manual::Entry::name), " ")),
      fmt::arg(
          "for_submit",
          fmt::join(words_for(submit_in(manual).arguments, is_for_submit, &Manual::Argument::spelling), " ")),
      fmt::arg("commands", fmt::join(words_for(manual.commands, kEach, &Manual::Entry::name), " ")),
      fmt::arg("flags", flags), fmt::arg("values", values));
}

std::string zsh_completion(const Manual& manual) {
  const auto described = [](const Manual::Entry& command) {
    return shell_word(command.name + ":" + command.summary);
  };
  std::string cases;
  for (const Manual::Entry& command : manual.commands) {
    cases += fmt::format("{}) specs+=(\n    {}) ;;\n", command.name,
                         fmt::join(words_for(command.arguments, kEach, zsh_spec), "\n    "));
  }
  return fmt::format(
      R"script(#compdef pqrsa
# Completion for pqrsa, written by the program.
local -a specs=('--help[Print the help]') commands=(
    {commands})
if ((CURRENT == 2)); then
    _describe command commands
    return
fi
shift words && ((CURRENT--))
if [[ $words[1] == submit ]] && ((CURRENT == 2)); then
    compadd {jobs}
elif [[ $words[1] == submit && $words[2] == ({jobs_pattern}) ]]; then
    shift words && ((CURRENT--))
    specs+=(
    {for_submit})
fi
case $words[1] in
{cases}esac
_arguments $specs
)script",
      fmt::arg("commands", fmt::join(words_for(manual.commands, kEach, described), "\n    ")),
      fmt::arg("jobs_pattern",
               fmt::join(words_for(manual.commands, follows_submit, &Manual::Entry::name), "|")),
      fmt::arg("jobs", fmt::join(words_for(manual.commands, follows_submit, &Manual::Entry::name), " ")),
      fmt::arg("for_submit",
               fmt::join(words_for(submit_in(manual).arguments, is_for_submit, zsh_spec), "\n    ")),
      fmt::arg("cases", cases));
}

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
