#include "campaign/slurm/submission.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/clock.h"
#include "base/units.h"
#include "campaign/slurm/campaign.h"
#include "campaign/slurm/job_script.h"
#include "campaign/slurm/slurm_backend.h"
#include "engine/scheduling/job_status.h"
#include "engine/scheduling/leases.h"
#include "storage/files/files.h"
#include "storage/run/durable.h"
#include "storage/run/trusted.h"

namespace pqrsa {
namespace {

// None if sinfo does not answer, as at sites that hide it.
std::vector<SlurmNode> partition_nodes(const SbatchOptions& options) {
  std::vector<SlurmNode> nodes;
  try {
    nodes = slurm_nodes(value_of(options, "clusters"));
  } catch (const Error&) {
    return {};
  }
  const Words partitions = split_at(',', value_of(options, "partition"));
  std::erase_if(nodes, [&](const SlurmNode& node) {
    return partitions.empty() ? !node.by_default : std::ranges::count(partitions, node.partition) == 0;
  });
  return nodes;
}

bool lifts_time_limit(const std::string& qos) {
  try {
    return !qos.empty() && std::ranges::any_of(ask_slurm("", {"sacctmgr", "--noheader", "--parsable2", "show",
                                                              "qos", "name=" + qos, "format=flags"}),
                                               [](const auto& line) {
                                                 return line.find("PartitionTimeLimit") != std::string::npos;
                                               });
  } catch (const Error&) {
    return false;
  }
}

std::vector<SlurmNode> large_enough(std::vector<SlurmNode> all, const NodeClass& nodes) {
  std::erase_if(all, [&](const SlurmNode& node) {
    return node.cpus < nodes.cores || node.memory_bytes < nodes.memory_bytes;
  });
  return all;
}

// --test-only fails in the same words for nodes that are drained as for nodes that do not exist, but sbatch
// takes a job for the first kind.
bool only_lacks_nodes_for_now(const std::string& failure, const SbatchOptions& options,
                              const NodeClass& nodes) {
  const auto says = [&](const char* words) { return failure.find(words) != std::string::npos; };
  if (says("node not available") || says("nodes are busy") || says("not usable now")) return true;
  if (!says("node configuration is not available")) return false;
  std::vector<SlurmNode> fitting = partition_nodes(options);
  if (fitting.empty()) return true;
  fitting = large_enough(fitting, nodes);
  return fitting.size() >= nodes.nodes_per_job && !std::ranges::all_of(fitting, &SlurmNode::available);
}

u64 whole_node_bytes(const Cluster& cluster, const NodeClass& nodes) {
  u64 least = 0;
  for (const SlurmNode& node : partition_nodes(cluster.sbatch_options(nodes))) {
    if (node.cpus >= nodes.cores && (least == 0 || node.memory_bytes < least)) least = node.memory_bytes;
  }
  return least;
}

// Of several partitions, the one that allows the largest job counts.
void fit_to_partition(NodeClass& nodes, const SbatchOptions& options) {
  std::map<std::string, u64> counts;
  u64 least = 1, most = 0;
  for (const SlurmNode& node : large_enough(partition_nodes(options), nodes)) {
    const u64 allowed = std::min(++counts[node.partition], node.max_nodes);
    if (allowed > most) std::tie(least, most) = std::pair(node.min_nodes, allowed);
  }
  if (most == 0) return;
  nodes.max_nodes = std::min(nodes.top_nodes(), most);
  nodes.min_nodes = std::max(nodes.min_nodes, std::min(least, nodes.max_nodes));
}

// What a preemption may cost, unless the user says otherwise.
constexpr const char* kPreemptibleTask = "5m";
constexpr const char* kPreemptibleCheckpoint = "2m";

fs::path campaign_folder(const Submission& submission) { return submission.durable_dir / kCampaignFolder; }

// A copy named for its content, which no rebuild and no later submission changes.
struct PinnedBinary {
  std::string bytes;
  fs::path path;

  PinnedBinary(const NodeClass& nodes, const fs::path& folder) {
    const fs::path source = nodes.binary.empty() ? "/proc/self/exe" : nodes.binary;
    bytes = read_text(source, kGiB);
    if (access(source.c_str(), X_OK) != 0)
      throw Error(Status::kUsage, source.string() + " is not a program",
                  "name the pqrsa that was built for these nodes");
    path = folder / "bin" / ("pqrsa-" + to_hex(Sha256().add(bytes).finish()).substr(0, 12));
  }

  void pin() const {
    make_folders(path.parent_path());
    if (!file_exists(path)) publish_text(path, bytes, Access::kOwner);
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_exec);
  }
};

Words arguments_for(const Submission& submission, const NodeClass& nodes) {
  std::map<std::string, std::string> flags = submission.flags;
  flags["--durable"] = submission.durable_dir;
  flags.emplace("--node-class", nodes.section());
  if (nodes.task_seconds) flags["--task-time"] = fmt::format("{:.3f}s", *nodes.task_seconds);
  if (!nodes.local.empty()) flags["--local"] = nodes.local;
  if (nodes.local_bytes != 0) flags["--local-size"] = std::to_string(nodes.local_bytes);
  if (nodes.preemptible)
    flags.insert({{"--task-time", kPreemptibleTask}, {"--checkpoint-interval", kPreemptibleCheckpoint}});
  if (const NodeClass* big = submission.cluster.big_class())
    flags.emplace("--big-memory", std::to_string(big->rank_memory_bytes()));
  Words words{submission.run_dir, "--unattended"};
  if (nodes.big) words.emplace_back("--as-big-node");
  for (const auto& [flag, value] : flags)
    words.push_back(value.empty() ? flag : fmt::format("{}={}", flag, value));
  return words;
}

std::string script_for(const Submission& submission, const NodeClass& nodes, const PinnedBinary& binary) {
  return job_script(submission.cluster, nodes, campaign_folder(submission), binary.path,
                    arguments_for(submission, nodes));
}

Campaign campaign_of(const Submission& submission) {
  const Cluster& cluster = submission.cluster;
  Campaign campaign{.run = submission.run_dir,
                    .config = submission.config,
                    .most_running = cluster.most_running_jobs(),
                    .max_jobs = cluster.max_jobs,
                    .max_core_hours = cluster.max_core_hours,
                    .give_up_after = cluster.give_up_after,
                    .search_core_hours = submission.search_core_hours,
                    .tree_core_hours = submission.tree_core_hours,
                    .earlier_core_hours = submission.earlier_core_hours,
                    .retry_seconds = cluster.retry_seconds,
                    .max_seconds = submission.max_seconds,
                    .mails = !cluster.mail.empty(),
                    .environment = environment_for_jobs(),
                    .folder = campaign_folder(submission)};
  for (const NodeClass& nodes : cluster.classes) {
    const SbatchOptions options = cluster.sbatch_options(nodes);
    campaign.classes.push_back(
        {nodes.name, std::min(nodes.jobs(), cluster.max_jobs), nodes.max_nodes * nodes.cores, nodes.array,
         nodes.primes, nodes.tree, nodes.big, value_of(options, "clusters"), value_of(options, "exclude"),
         nodes.helper, nodes.max_nodes > nodes.nodes_per_job ? nodes.max_nodes : 0, nodes.limit_seconds});
  }
  return campaign;
}

}  // namespace

Cluster with_classes(Cluster cluster, const std::vector<NodeClass>& classes) {
  cluster.describe(classes);
  for (NodeClass& nodes : cluster.classes) {
    if (nodes.all_memory && nodes.memory_bytes == 0) nodes.memory_bytes = whole_node_bytes(cluster, nodes);
    if (nodes.tree && nodes.top_nodes() > 1) fit_to_partition(nodes, cluster.sbatch_options(nodes));
  }
  return cluster;
}

void refuse_long_jobs(const Cluster& cluster, const NodeClass& nodes) {
  const SbatchOptions options = cluster.sbatch_options(nodes);
  const std::vector<SlurmNode> candidates = partition_nodes(options);
  if (candidates.empty() || !value_of(options, "time-min").empty()) return;
  const SlurmNode& longest = *std::ranges::max_element(candidates, {}, &SlurmNode::limit_seconds);
  if (nodes.limit_seconds <= longest.limit_seconds || lifts_time_limit(value_of(options, "qos"))) return;
  throw Error(
      Status::kUsage,
      fmt::format("[nodes.{}] has a time_limit of {}, above the {} of the partition {}, so its jobs would "
                  "never start",
                  nodes.section(), format_duration(nodes.limit_seconds),
                  format_duration(longest.limit_seconds), longest.partition),
      fmt::format(
          "set time_limit = \"{:.0f}m\" or less in that section; a run takes as many jobs as it needs",
          longest.limit_seconds / 60));
}

void require_admission(const Cluster& cluster, const NodeClass& nodes, const std::string& script) {
  refuse_long_jobs(cluster, nodes);
  const TemporaryName file(temporary_beside(fs::temp_directory_path() / "pqrsa.sbatch"));
  publish_text(file.path(), script, Access::kOwner);
  try {
    run_command({"sbatch", "--test-only", file.path()}, environment_for_jobs(), kSlurmTimeoutSeconds);
  } catch (const Error& error) {
    if (is_silence(error.what())) throw;
    if (only_lacks_nodes_for_now(error.what(), cluster.sbatch_options(nodes), nodes))
      return say(fmt::format("the nodes for [nodes.{}] are not available now; its jobs will wait for them",
                             nodes.section()));
    throw Error(error.status(), fmt::format("[nodes.{}]: {}", nodes.section(), error.what()),
                fmt::format("its jobs ask for {} cores{} on each node; compare its keys with what `sinfo "
                            "-o '%P %c %m %l'` shows",
                            nodes.cores,
                            nodes.memory_bytes == 0
                                ? ""
                                : fmt::format(" and {} megabytes", ceil_div(nodes.memory_bytes, kMiB))));
  }
}

std::string preview(const Submission& submission) {
  const fs::path folder = campaign_folder(submission);
  if (submission.config.empty() && file_exists(folder / kCampaignFile)) {
    if (const std::string config = Campaign::read(folder).config; !config.empty()) {
      throw Error(Status::kUsage,
                  "this run was submitted with a description of the cluster, and now has none",
                  "add --config " + shell_word(config));
    }
  }
  std::string text;
  for (const NodeClass& nodes : submission.cluster.classes) {
    text += fmt::format("==> {} <==\n{}\n", (folder / (nodes.name + ".sbatch")).string(),
                        script_for(submission, nodes, PinnedBinary(nodes, folder)));
  }
  RunStage stage = submission.has_primes ? RunStage::kPrimes : RunStage::kTree;
  std::string id = "ID";
  if (RunView::exists(submission.run_dir)) {
    const RunView run = RunView::open(submission.run_dir);
    id = run.manifest().id;
    if (const RunStage now = stage_of(run); now != RunStage::kStopped) stage = now;
  }
  const Campaign campaign = campaign_of(submission);
  const auto show = [&](const char* title, const Words& places, const Words& options) {
    if (!places.empty()) text += fmt::format("==> {} <==\n", title);
    for (const SbatchCall& call : group_places(campaign, places))
      text += shell_line(sbatch_command(campaign, id, call, stage, options)) + "\n";
  };
  const Words first = places_to_fill(campaign, stage, {}, [](const std::string&) { return false; });
  show("The first jobs, if none is queued; they submit the rest", first, {});
  if (!is_over(stage))
    show("Held for later stages, until a node shows that it may submit",
         places_to_reserve(campaign, stage, {first.begin(), first.end()}), {"--hold"});
  return text;
}

void require_admission(const Submission& submission) {
  for (const NodeClass& nodes : submission.cluster.classes)
    require_admission(submission.cluster, nodes,
                      script_for(submission, nodes, PinnedBinary(nodes, campaign_folder(submission))));
}

std::string submit(const Submission& submission) {
  const RunView run = RunView::open(submission.run_dir);
  if (stage_of(run) == RunStage::kDone) return "the run is done, and needs no job\n";
  const fs::path folder = campaign_folder(submission);
  const Campaign campaign = campaign_of(submission);
  make_folders(campaign.logs());
  const CampaignLock lock(folder);
  for (const NodeClass& nodes : submission.cluster.classes) {
    const PinnedBinary binary(nodes, folder);
    binary.pin();
    replace_text(folder / (nodes.name + ".sbatch"), script_for(submission, nodes, binary), Access::kUmask);
  }
  if (file_exists(folder /
                  kCampaignFile)) {  // Its jobs may be on the default cluster, which needs no record.
    for (const std::string& cluster : clusters_of(run)) record_cluster(run, cluster);
  }
  for (const CampaignClass& nodes : campaign.classes) {
    for (const std::string& cluster : split_at(',', nodes.clusters)) record_cluster(run, cluster);
  }
  campaign.write();
  SlurmBackend site(campaign, run, nullptr, "");
  const auto act = [&](Hook::Moment moment) {
    const HookResult result = run_hook(site, campaign, {moment});
    if (result.error) throw Error(*result.error);
    return std::pair(result.queued, result.held);
  };
  act(Hook::kReplace);
  lift_stop(run.dir());
  for (const fs::path& path : {run.dir() / kScriptFailureFile, folder / kMailedFile}) {
    if (file_exists(path)) remove_tree(path);
  }
  const auto [jobs, held] = act(Hook::kFill);
  return fmt::format(
      "submitted {} job{}; each queues its own successor\n{}logs:   {}\nstatus: pqrsa status {}\n", jobs,
      jobs == 1 ? "" : "s",
      held == 0
          ? ""
          : fmt::format("held:   {} more for later stages, until a node shows that it may submit\n", held),
      campaign.logs(), shell_word(run.dir()));
}

std::string stop_run(const RunView& run) {
  std::set<std::string> slurm_ids;
  double timeout = 0;
  u64 withdrawn = 0;
  for (const JobStatus& job : read_recent_statuses(run.dir())) {
    if (!job.slurm_attempt.empty()) slurm_ids.insert(job.slurm_id());
    timeout = std::max(timeout, 2 * job.lease_seconds);
  }
  std::vector<JobStatus> living = living_jobs(run.dir());
  const u64 running = living.size();
  // After the count, since a job may obey at once.
  if (stage_of(run) != RunStage::kDone) post_stop(run.dir(), "stopped by `pqrsa stop`");
  forget_submit_environment(run.dir());
  const fs::path durable = durable_of(run.dir());
  const bool submitted = !durable.empty() && file_exists(durable / kCampaignFolder);
  // A running job that is not the run's by name may be the user's own allocation. With several clusters, an
  // ID does not identify a job either; a template's job that is left in the queue ends as soon as it begins.
  ClusterNames clusters = clusters_of(run);
  if (!submitted) clusters.insert("");
  const auto cancel = [&](bool waiting_only) {
    std::vector<QueuedJob> jobs;
    for (const QueuedJob& job :
         submitted || !slurm_ids.empty() ? queued_jobs(clusters) : std::vector<QueuedJob>()) {
      const bool named = purpose_of(run.manifest().id, job).has_value();
      if (job.waits() ? !named && (clusters.size() > 1 || !slurm_ids.contains(job.id))
                      : !named || waiting_only)
        continue;
      jobs.push_back(job);
      withdrawn += job.waits() ? 1 : 0;
    }
    cancel_jobs(jobs);
  };
  cancel(true);
  // The jobs that were alive are watched, since the clocks may not show them so.
  JobWatch watch(run.dir(), std::min(timeout / 2, 3.0));
  const auto any_alive = [&] {
    std::erase_if(living, [&](const JobStatus& job) { return !watch.is_alive(job.id, steady_seconds()); });
    return !living.empty() || !living_jobs(run.dir(), 0).empty();
  };
  for (const double deadline = steady_seconds() + timeout; any_alive() && steady_seconds() < deadline;)
    sleep_seconds(std::max(0.1, timeout / 200));
  cancel(false);
  if (any_alive())
    throw Error(Status::kStopped, "some jobs have not stopped yet",
                "they will when they next look at the run; see `pqrsa status`");
  return fmt::format("stopped {} running and {} queued jobs; {} to go on\n", running, withdrawn,
                     submitted ? "repeat the submit command" : "resume the run");
}

}  // namespace pqrsa
