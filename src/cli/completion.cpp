#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "campaign/slurm/job_script.h"
#include "cli/command_line.h"
#include "cli/manual.h"
#include "jobs/kinds/kinds.h"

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

}  // namespace pqrsa
