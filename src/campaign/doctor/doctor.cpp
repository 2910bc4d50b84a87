#include "campaign/doctor/doctor.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "base/units.h"
#include "campaign/doctor/diagnosis.h"
#include "campaign/forecast/transfer_rates.h"
#include "campaign/slurm/submission.h"
#include "mpi/resources.h"
#include "mpi/transport.h"
#include "storage/run/provenance.h"
#include "storage/store/shard.h"

namespace pqrsa {
namespace {

constexpr double kMostSkewSeconds = 30;

// What rank 0 has. Its probes are by the name of their check.
struct Briefing {
  std::string commit, seed;
  std::map<std::string, std::string> probes;
  double time = 0;
};
PQRSA_RECORD(Briefing, commit, seed, probes, time)

struct Answer {
  std::string host;
  std::vector<Finding> findings;
  std::map<std::string, double> seconds;  // For which each probe's names were stale.
};
PQRSA_RECORD(Answer, host, findings, seconds)

std::string own_commit() { return build_provenance().commit; }

std::vector<Answer> hear_all(Transport& transport) {
  std::vector<Answer> answers;
  while (answers.size() + 1 < transport.ranks()) answers.push_back(transport.await().body.as<Answer>());
  return answers;
}

// A hidden folder in `dir`, or in the nearest above it.
class Probe {
 public:
  explicit Probe(const fs::path& dir) : path_(temporary_beside(nearest_folder(dir) / "probe")) {}
  Probe(const Probe&) = delete;
  ~Probe() { remove_tree(path_); }
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// The classes that this allocation may be of.
std::vector<NodeClass> classes_here(const Invocation& invocation) {
  std::vector<NodeClass> classes = invocation.classes;
  std::erase_if(classes, [&](const NodeClass& nodes) {
    const std::string& partition =
        nodes.words.partition.empty() ? invocation.cluster.words.partition : nodes.words.partition;
    return !partition.empty() && partition != environment("SLURM_JOB_PARTITION");
  });
  return classes;
}

// The class's folder wins, as in its jobs.
fs::path named_local_dir(const Invocation& invocation) {
  for (const NodeClass& nodes : classes_here(invocation)) {
    if (!nodes.local.empty()) return nodes.local;
  }
  return invocation.settings.local_dir;
}

// Every rank calls this at once.
std::vector<Finding> examine_links(const Invocation& invocation, Transport& transport) {
  constexpr double kSeconds = 0.5;
  const std::vector<NodeClass> classes = classes_here(invocation);
  fs::path usable;
  std::vector findings{probe_local_disk(usable, named_local_dir(invocation), classes)};
  if (std::ranges::all_of(classes, [](const NodeClass& nodes) {
        return nodes.network_bytes + nodes.local_bandwidth_bytes == 0;
      }))
    return findings;
  const LinkRates rates = LinkRates::measure(transport, usable, kSeconds);
  for (const NodeClass& nodes : classes) {
    for (const auto& [key, described, per_byte] :
         {std::tuple("network", nodes.network_bytes, rates.parcels.seconds),
          {"local_bandwidth", nodes.local_bandwidth_bytes, rates.local_per_byte}}) {
      if (described != 0 && per_byte != 0)
        findings.push_back(judge_rate(nodes, key, described, real(ranks_on_this_node()) / per_byte));
    }
  }
  return findings;
}

// Every rank calls this at once. Without a stated speed to judge, a rough figure will do.
FilesystemRate time_filesystem(const Invocation& invocation, Transport& transport, const fs::path& dir) {
  const bool stated = invocation.cluster.bandwidth_bytes + invocation.cluster.node_bandwidth_bytes != 0;
  set_thread_count(wanted_threads(invocation.settings));
  FilesystemRate rate = FilesystemRate::measure(transport, nearest_folder(dir), stated ? 3 : 0.2);
  set_thread_count(1);
  return rate;
}

// The probes that show here are `watched`.
std::vector<Finding> examine_node(const Invocation& invocation, const Briefing& briefing, u64 rank,
                                  std::map<std::string, StaleProbe>& watched,
                                  const std::vector<Finding>& of_links) {
  const Settings& given = invocation.settings;
  const Settings settings = with_resources(given);
  const double skew = std::abs(unix_seconds() - briefing.time);
  std::vector<Finding> findings{
      probe_memory(settings.memory_bytes, ranks_on_this_node(), granted_memory_bytes()),
      probe_kernel(settings.kernel)};
  const auto installed = static_cast<u64>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const NodeClass& nodes : classes_here(invocation)) {
    if (nodes.memory_bytes <= installed && nodes.cores <= online_cpus()) continue;
    findings.push_back({"class", false,
                        fmt::format("[nodes.{}] asks for more than this node's {} cores and {}", nodes.name,
                                    online_cpus(), format_size(installed)),
                        "lower its cores or memory, unless it is meant for other nodes of this partition"});
  }
  if (const auto problem = binding_problem(given)) {
    findings.push_back({"cores", false, problem->what(), problem->hint()});
  } else if (settings.threads == 1 && given.threads == 0 && environment("SLURM_JOB_ID") &&
             !environment("SLURM_CPUS_PER_TASK") && online_cpus() > ranks_on_this_node()) {
    findings.push_back({"cores", false, "a rank has one core of a larger node",
                        "give sbatch and srun `--cpus-per-task`, or --threads 1 if that is meant"});
  } else {
    findings.push_back(
        {"cores", true,
         fmt::format("a rank has {} thread{}", settings.threads, settings.threads == 1 ? "" : "s")});
  }
  const bool same = own_commit() == briefing.commit;
  findings.push_back({"build", same, same ? "the same commit" : "another commit than rank 0's",
                      same ? "" : "install one release for all nodes of a job"});
  const bool in_step = skew < kMostSkewSeconds;
  findings.push_back(
      {"clock", in_step, in_step ? "in step" : fmt::format("{:.0f} s from rank 0's", skew),
       in_step ? "" : "tell the site; no work depends on it, but the times in logs and reports do"});
  for (const auto& [check, folder] : briefing.probes) {
    const fs::path probe = folder, dir = probe.parent_path();
    try {
      if (!await_file(probe / "token", settings.visibility_in(dir)))
        throw Error(Status::kStorage, "a file that rank 0 wrote there does not show");
      publish_text(probe / fmt::format("rank-{}", rank), "", Access::kOwner);
      findings.push_back({check, true, dir.string() + " is shared"});
      watched.emplace(check, probe);
    } catch (const Error& error) {
      findings.push_back({check, false, fmt::format("{} is not shared: {}", dir.string(), error.what()),
                          "choose a directory that every node mounts at the same path, and can write"});
    }
  }
  findings.insert(findings.end(), of_links.begin(), of_links.end());
  if (!briefing.seed.empty() && !file_exists(briefing.seed)) {
    findings.push_back({"seed", false, briefing.seed + " does not show",
                        "keep it where every node can read it, such as in the durable directory"});
  }
  return findings;
}

std::map<std::string, double> await_changes(const std::map<std::string, StaleProbe>& watched,
                                            const Settings& settings) {
  const double changed = steady_seconds();
  std::map<std::string, double> seconds;
  for (const auto& [check, probe] : watched)
    seconds[check] = probe.seconds_stale(changed, settings.visibility_seconds);
  return seconds;
}

// The other ranks look at two names, rank 0 changes both, and they time how long that takes to show.
void examine_stale_names(DoctorFindings& found, Transport& transport,
                         const std::map<std::string, StaleProbe>& watched, const Settings& settings) {
  transport.send_to_others({});
  hear_all(transport);
  for (const auto& entry : watched) entry.second.change();
  transport.send_to_others({});
  const std::vector<Answer> answers = hear_all(transport);
  for (const auto& [check, probe] : watched) {
    std::optional<double> longest;
    std::string slowest = host_name();
    for (const Answer& answer : answers) {
      const auto stale = answer.seconds.find(check);
      if (answer.host == host_name() || stale == answer.seconds.end() || stale->second < longest.value_or(0))
        continue;
      longest = stale->second;
      slowest = answer.host;
    }
    found.add(probe.judge(longest, settings.visibility_seconds), slowest);
  }
}

Finding judge_launch(u64 ranks) {
  const u64 nodes = std::strtoull(environment("SLURM_JOB_NUM_NODES").value_or("1").c_str(), nullptr, 10);
  const u64 tasks = std::strtoull(environment("SLURM_NTASKS").value_or("1").c_str(), nullptr, 10);
  if (ranks == 1 && (nodes > 1 || (tasks > 1 && !launched_rank()))) {
    return {"launcher", false,
            fmt::format("one rank runs, in an allocation of {} {}", nodes > 1 ? nodes : tasks,
                        nodes > 1 ? "nodes" : "tasks"),
            "launch this as the job will be: `srun --mpi=pmix pqrsa doctor`"};
  }
  return {"launcher", true, fmt::format("{} rank{} in one world", ranks, ranks == 1 ? "" : "s")};
}

}  // namespace

void DoctorFindings::add(const Finding& finding, const std::string& host) {
  const auto same = std::ranges::find_if(rows, [&](const auto& row) { return row.first == finding; });
  (same == rows.end() ? rows.emplace_back(finding, std::set<std::string>()) : *same).second.insert(host);
}

std::optional<DoctorFindings> examine_allocation(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  DoctorFindings found;
  std::unique_ptr<Transport> transport;
  try {
    transport = connect_ranks(given_hang_seconds(invocation));
  } catch (const Error& error) {  // Each of the worlds has come here.
    if (launched_rank().value_or(0) != 0 || environment("SLURM_PROCID").value_or("0") != "0")
      return std::nullopt;
    found.add({"launcher", false, error.what(), error.hint()}, host_name());
    return found;
  }
  const std::vector<Finding> of_links = examine_links(invocation, *transport);
  const fs::path dir = invocation.has("DIR") ? invocation.argument("DIR") : ".";
  const FilesystemRate filesystem = time_filesystem(invocation, *transport, dir);
  std::map<std::string, StaleProbe> watched;
  if (transport->rank() != 0) {
    const auto briefing = transport->await().body.as<Briefing>();
    transport->send(
        0, Answer{host_name(), examine_node(invocation, briefing, transport->rank(), watched, of_links)});
    // A cache would begin to forget the names while it waits for the slowest rank.
    transport->await();
    for (const auto& entry : watched) entry.second.look();
    transport->send(0, {});
    transport->await();
    transport->send(0, Answer{.host = host_name(), .seconds = await_changes(watched, settings)});
    return std::nullopt;
  }

  found.add(judge_launch(transport->ranks()), host_name());
  for (const NodeClass& nodes : invocation.classes) {
    try {
      refuse_long_jobs(invocation.cluster, nodes);
    } catch (const Error& error) {
      found.add({"class", false, error.what(), error.hint()}, host_name());
    }
  }
  std::map<std::string, Probe> probes;
  probes.emplace("run", dir);
  if (!settings.durable_dir.empty()) probes.emplace("durable", settings.durable_dir);
  Briefing briefing{own_commit()};
  if (!settings.seed_file.empty() && file_exists(settings.seed_file))
    briefing.seed = fs::absolute(settings.seed_file);
  for (const auto& [check, probe] : probes) {
    try {
      make_folders(probe.path());
      replace_text(probe.path() / "token", "", Access::kOwner);
      StaleProbe(probe.path()).prepare();
      briefing.probes[check] = probe.path().string();
      Finding finding = probe_filesystem(probe.path());
      finding.message = fmt::format("{}: {}", probe.path().parent_path().string(), finding.message);
      found.add(finding, host_name());
      if (check == "run") found.add(probe_striping(probe.path()), host_name());
    } catch (const Error& error) {
      found.add({check, false, error.what(), error.hint()}, host_name());
    }
  }
  for (const Finding& finding : judge_filesystem(filesystem, invocation.cluster, invocation.classes)) {
    for (const std::string& host : filesystem.hosts) found.add(finding, host);
  }
  briefing.time = unix_seconds();
  transport->send_to_others(briefing);
  for (const Finding& finding : examine_node(invocation, briefing, 0, watched, of_links))
    found.add(finding, host_name());
  for (const Answer& answer : hear_all(*transport)) {
    for (const Finding& finding : answer.findings) found.add(finding, answer.host);
  }
  examine_stale_names(found, *transport, watched, settings);
  return found;
}

}  // namespace pqrsa
