#include "cli/submit_flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "jobs/kinds/kinds.h"

namespace pqrsa {
namespace {

// Whether a class puts a value of its own in place of this setting's.
bool overrides(const NodeClass& nodes, const std::string& name) {
  const SlurmWords& words = nodes.words;
  const std::map<std::string, bool> own{{"partition", !words.partition.empty()},
                                        {"account", !words.account.empty()},
                                        {"qos", !words.qos.empty()},
                                        {"constraint", !words.constraint.empty()},
                                        {"modules", !words.modules.empty()},
                                        {"launcher", !words.launcher.empty()},
                                        {"local", !nodes.local.empty()},
                                        {"local_size", nodes.local_bytes != 0},
                                        {"task_time", nodes.task_seconds.has_value()}};
  return own.contains(name) && (own.at(name) || !value_of(words.options, name).empty());
}

// Why a setting would do nothing, and what to do instead. Empty if it does something.
std::pair<std::string, std::string> objection(const Invocation& invocation, const Option& option,
                                              const std::string& job, bool forecast) {
  const std::string& name = option.name;
  const GivenValue& value = invocation.given.at(name);
  const std::vector<NodeClass>& classes = invocation.classes;
  if (option.value.name.empty() && value.text != "true") return {};
  if (name == "init_only")
    return {"would submit no job", "use --dry-run, or give it to the command without submit"};
  if (name == "as_big_node")
    return {"is set by submit, for each job", R"(give that node's class stages = ["big"])"};
  if (name == "primes_only")
    return {"is set by submit, for each job", R"(give a class stages = ["primes"], or use `pqrsa stop`)"};
  if (name == "node_class" && !classes.empty())
    return {"is set by submit, for each job", "rename the [nodes.NAME] section"};
  if (name == "local" && !value.text.starts_with('/'))
    return {"is a folder on other nodes, so it needs a full path",
            "begin it with /, or leave it out for each job's TMPDIR"};
  if (value.origin != option.flag()) return {};
  if (name == "bandwidth" || name == "node_bandwidth")
    return {"only informs a forecast", "give it to `pqrsa plan`"};
  if ((name == "quota" || name == "max_files") && !forecast)
    return {"cannot be checked for this kind of job", "leave it out; --scratch bounds a run's disk"};
  if (!classes.empty() &&
      std::ranges::all_of(classes, [&](const auto& nodes) { return overrides(nodes, name); }))
    return {"would reach no job, since every class of nodes sets its own", "change it in the config"};
  if (!value_of(invocation.cluster.words.options, name).empty())
    return {"is also in sbatch_options", "keep one of them"};
  const bool continues = invocation.command == "submit" || invocation.command == "resume";
  if ((option.scope == Scope::kKey || option.scope == Scope::kLayout) && continues &&
      !kind_named(job).makes_key() && !invocation.given.contains("users"))
    return {fmt::format("cannot change a run of {}", job), "leave it out, or name a new run"};
  return {};
}

}  // namespace

void refuse_idle_settings(const Invocation& invocation, const std::string& job, bool forecast) {
  for (const auto& [name, value] : invocation.given) {
    const auto [problem, hint] = objection(invocation, *find_option(name), job, forecast);
    if (!problem.empty()) throw Error(Status::kUsage, value.origin + " " + problem, hint);
  }
}

std::map<std::string, std::string> flags_for_jobs(const Given& given) {
  std::map<std::string, std::string> flags;
  for (const auto& [name, value] : given) {
    const Option& option = *find_option(name);
    if ((option.scope != Scope::kJob && option.scope != Scope::kRun) || name == "unattended") continue;
    if (!option.value.name.empty())
      flags[option.flag()] = name == "seed_file" ? fs::absolute(value.text).string() : value.text;
    if (option.value.name.empty() && value.text == "true") flags[option.flag()] = "";
  }
  return flags;
}

void mention_ignored_variables() {
  Words names = environment_without({""}, {"SBATCH_", "SLURM_CLUSTERS="});
  for (std::string& name : names) name.resize(name.find('='));
  if (!names.empty())
    say(fmt::format("submit ignores {}; put what the jobs need in sbatch_options", fmt::join(names, ", ")));
}

}  // namespace pqrsa
