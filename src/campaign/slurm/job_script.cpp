#include "campaign/slurm/job_script.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/machine.h"

namespace pqrsa {
namespace {

bool is_plain(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(c)) != std::string::npos;
  });
}

// With `escape` before each of the `special` characters.
std::string escaped(const std::string& text, std::string_view special, std::string_view escape) {
  std::string out;
  for (const char c : text) {
    if (special.find(c) != std::string::npos) out += escape;
    out += c;
  }
  return out;
}

// sbatch reads these lines itself. It knows quotes and backslashes, and nothing that could span lines.
std::string directive(const std::string& option, const std::string& value) {
  if (value.empty()) return fmt::format("#SBATCH --{}\n", option);
  if (value.find_first_of("\n\r") != std::string::npos)
    throw Error(Status::kUsage, fmt::format("the value for --{} has a line break", option), "remove it");
  return fmt::format("#SBATCH --{}={}\n", option,
                     is_plain(value) ? value : '"' + escaped(value, "\\\"", "\\") + '"');
}

}  // namespace

std::string shell_word(const std::string& text) {
  return is_plain(text) ? text : "'" + escaped(text, "'", "'\\'") + "'";
}

std::string shell_line(const Words& words) {
  Words quoted(words.size());
  std::ranges::transform(words, quoted.begin(), shell_word);
  return fmt::format("{}", fmt::join(quoted, " "));
}

std::string slurm_template(const std::string& name) {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  for (const char* folder : {"share/pqrsa/slurm", "slurm"}) {
    if (file_exists(prefix / folder / name)) return read_text(prefix / folder / name, kMiB);
  }
  throw Error(Status::kUsage,
              fmt::format("the template {} is not in {}", name, (prefix / "share/pqrsa/slurm").string()),
              "submit with a pqrsa that `make install` has installed");
}

std::string job_script(const Cluster& cluster, const NodeClass& nodes, const fs::path& folder,
                       const fs::path& binary, const Words& arguments) {
  if (folder.string().find('\\') != std::string::npos) {
    throw Error(Status::kUsage, "Slurm cannot write logs to a path with a backslash",
                "choose another durable directory");
  }
  const std::string range = nodes.max_nodes > nodes.nodes_per_job ? fmt::format("-{}", nodes.max_nodes) : "";
  const auto minutes = static_cast<u64>(std::ceil(nodes.limit_seconds / 60));
  SbatchOptions options{
      {"nodes", std::to_string(nodes.nodes_per_job) + range},
      {"ntasks-per-node", std::to_string(nodes.ranks_per_node)},
      {"cpus-per-task", std::to_string(nodes.rank_cores())},
      {"time", fmt::format("{}-{:02}:{:02}:00", minutes / 1440, minutes / 60 % 24, minutes % 60)},
      {"chdir", "/"},
      {"output", escaped(folder / "logs", "%", "%") + "/" + nodes.name + "-%j.out"}};
  // With --ntasks-per-node, Slurm counts the tasks of a range's lower end, and grants no more nodes than
  // tasks. So a range asks for one task with all of a node's cores, and the script divides them.
  if (!range.empty()) {
    std::erase_if(options, [](const SbatchOption& option) { return option.name == "ntasks-per-node"; });
    std::ranges::find(options, "cpus-per-task", &SbatchOption::name)->value = std::to_string(nodes.cores);
  }
  if (!cluster.mail.empty())
    options.insert(options.end(), {{"mail-user", cluster.mail}, {"mail-type", "FAIL"}});
  std::string directives;
  for (const auto& [option, value] : overlay(cluster.sbatch_options(nodes), options))
    directives += directive(option, value);

  std::string settings =
      fmt::format("pqrsa={}\ncampaign={}\nclass={}\n", shell_word(binary), shell_word(folder), nodes.name);
  if (const Words modules = split_at_spaces(cluster.word(nodes, &SlurmSettings::modules)); !modules.empty()) {
    // With --export, a job may not inherit these.
    for (const char* name : {"MODULESHOME", "MODULEPATH"}) {
      if (const auto value = environment(name))
        settings += fmt::format("[[ ${{{0}:-}} ]] || export {0}={1}\n", name, shell_word(*value));
    }
    settings += "load_modules " + shell_line(modules) + " || fail 'cannot load its modules'\n";
  }
  if (const std::string launcher = cluster.word(nodes, &SlurmSettings::launcher); !launcher.empty())
    settings += "PQRSA_LAUNCHER=" + shell_word(launcher) + "\n";
  if (!range.empty())
    settings += fmt::format("divide_nodes {} {}\n", nodes.ranks_per_node, nodes.rank_cores());
  settings += "arguments=(\n";
  for (const std::string& argument : arguments) settings += "    " + shell_word(argument) + "\n";

  // The script holds all its shell code, so that no later submission changes a job that is queued.
  const std::map<std::string, std::string> parts{{"#@DIRECTIVES", directives},
                                                 {"#@SETTINGS", settings + ")\n"},
                                                 {"#@LAUNCH", slurm_template("launch.sh")}};
  std::string script;
  for (const std::string& line : split_at('\n', slurm_template("class.sbatch")))
    script += parts.contains(line) ? parts.at(line) : line + "\n";
  return script;
}

}  // namespace pqrsa
