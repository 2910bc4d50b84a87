#include "campaign/slurm/campaign.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>

#include "base/clock.h"
#include "campaign/report/status.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/kinds/kinds.h"

namespace pqrsa {
namespace {

constexpr const char* kPlacesFolder = "places";
constexpr const char* kLockFile = "lock";
// It has an empty file for each cluster: its name, after the mark.
constexpr const char* kClustersFolder = "jobs/clusters";
constexpr std::string_view kClusterMark = "on-";
constexpr std::string_view kPrefix = "pqrsa-";

std::string suffix_of(const std::string& run_id) { return "-" + run_id.substr(0, 12); }

SlotUsage read_account(const fs::path& path) {
  return Document::read<SlotUsage>(read_note(path).value_or("")).value_or(SlotUsage());
}

// Slurm's arrays end here by default.
constexpr u64 kMostArrayIndex = 1000;

u64 index_of(const std::string& place) { return std::stoull(place.substr(place.find('.') + 1)); }

}  // namespace

RunStage stage_of(const RunView& run) {
  const Next next = run_status(run, false).next;
  if (next == Next::kDone) return RunStage::kDone;
  if (next == Next::kStopped) return RunStage::kStopped;
  if (kind_of(run).makes_key() && !file_exists(run.dir() / kPublicKeyFile)) {
    const std::vector<StageProgress> meters = survey_batches(run.dir(), KeyLayout::of(run));
    if (!meters.empty() && meters.back().done < meters.back().total) return RunStage::kPrimes;
  }
  return next == Next::kBigNode ? RunStage::kBigNode : RunStage::kTree;
}

bool NodeRoles::include(RunStage stage) const {
  return (stage == RunStage::kPrimes && primes) || (stage == RunStage::kTree && tree) ||
         (stage == RunStage::kBigNode && big);
}

const CampaignClass* Campaign::class_of(const std::string& place) const {
  const u64 dot = place.find('.');
  const auto found = std::ranges::find(classes, place.substr(0, dot), &CampaignClass::name);
  if (dot == std::string::npos || found == classes.end()) return nullptr;
  return std::strtoull(&place[dot + 1], nullptr, 10) < found->places ? &*found : nullptr;
}

NodeRoles Campaign::roles_of(const std::string& place) const {
  const CampaignClass* nodes = class_of(place);
  return nodes != nullptr ? nodes->roles() : NodeRoles();
}

Campaign Campaign::read(const fs::path& folder) {
  auto campaign = Document::read<Campaign>(read_text(folder / kCampaignFile, kMiB)).value_or(Campaign());
  if (campaign.format != kCampaignFormat)
    throw Error(Status::kUsage, folder.string() + " was written by another release",
                "run `pqrsa submit` again");
  if (campaign.run.empty())
    throw Error(Status::kUsage, (folder / kCampaignFile).string() + " is damaged",
                "delete it, and run `pqrsa submit` again");
  const std::optional<std::string> saved = read_note(folder.parent_path() / kSubmitEnvironmentFile);
  campaign.environment = saved ? split_at('\0', *saved) : environment_for_jobs();
  campaign.folder = folder;
  return campaign;
}

void Campaign::write() const {
  std::string entries;
  for (const std::string& entry : environment) entries += entry + '\0';
  replace_text(folder.parent_path() / kSubmitEnvironmentFile, entries, Access::kOwner);
  replace_text(folder / kCampaignFile, Document(*this).text(2) + "\n", Access::kUmask);
}

void SlotUsage::begin(bool has_successor) {
  unseen = postponed = reserved = false;
  awaited = has_successor;
  attempt = requeued = ended = "";
}

void SlotUsage::open_account(const std::string& slurm_attempt, double now, double seconds, u64 job_cores) {
  attempt = slurm_attempt;
  started = now;
  granted_seconds = std::isfinite(seconds) ? seconds : 0;
  cores = job_cores;
  empty_requeues = 0;
}

void SlotUsage::change(const fs::path& folder, const std::string& place,
                       const std::function<void(SlotUsage&)>& edit) {
  SlotUsage account = read_account(folder / kPlacesFolder / place);
  edit(account);
  make_folders(folder / kPlacesFolder);
  replace_text(folder / kPlacesFolder / place, Document(account).text() + "\n", Access::kUmask);
}

PlaceAccounts read_accounts(const fs::path& folder) {
  PlaceAccounts accounts;
  for (const fs::path& path : list_folder(folder / kPlacesFolder)) {
    if (!path.filename().string().starts_with('.')) accounts[path.filename()] = read_account(path);
  }
  return accounts;
}

bool CampaignLock::is_held(const fs::path& folder) { return !link_target(folder / kLockFile).empty(); }

CampaignLock::CampaignLock(const fs::path& folder) : path_(folder / kLockFile), token_(random_hex(8)) {
  constexpr double kLongestHoldSeconds = 30;
  std::string holder;
  double since = steady_seconds();
  for (double pause = 0.02; symlink(token_.c_str(), path_.c_str()) != 0 && errno == EEXIST;
       pause = std::min(2 * pause, 1.0)) {
    if (const std::string now = link_target(path_); std::exchange(holder, now) != now)
      since = steady_seconds();
    if (holder == token_) break;
    if (steady_seconds() - since > kLongestHoldSeconds && unlink(path_.c_str()) != 0 && errno != ENOENT)
      return;
    sleep_seconds(pause);
  }
  renewing_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    const std::chrono::duration<double> interval(kLongestHoldSeconds / 6);
    while (!std::condition_variable_any().wait_for(lock, stop, interval,
                                                   [&] { return stop.stop_requested(); })) {
      const fs::path fresh = temporary_beside(path_);
      token_ = fresh.filename();
      if (symlink(token_.c_str(), fresh.c_str()) == 0) rename(fresh.c_str(), path_.c_str());
    }
  });
}

CampaignLock::~CampaignLock() {
  renewing_ = {};
  if (link_target(path_) == token_) unlink(path_.c_str());
}

ClusterNames clusters_of(const RunView& run) {
  ClusterNames clusters;
  for (const fs::path& path : list_folder(run.records_dir() / kClustersFolder)) {
    if (const std::string name = path.filename(); name.starts_with(kClusterMark))
      clusters.insert(name.substr(kClusterMark.size()));
  }
  return clusters.empty() ? ClusterNames{""} : clusters;
}

void record_cluster(const RunView& run, const std::string& cluster) {
  const fs::path path = run.dir() / kClustersFolder / fmt::format("{}{}", kClusterMark, cluster);
  if (seems_to_exist(path)) return;
  make_folders(path.parent_path());
  publish_text(path, "", Access::kUmask);
}

std::string job_name(const std::string& run_id, const std::string& purpose) {
  return fmt::format("{}{}{}", kPrefix, purpose, suffix_of(run_id));
}

std::optional<std::string> purpose_of(const std::string& run_id, const QueuedJob& job) {
  const std::string suffix = suffix_of(run_id);
  if (job.name.size() <= kPrefix.size() + suffix.size() || !job.name.starts_with(kPrefix) ||
      !job.name.ends_with(suffix))
    return std::nullopt;
  const std::string purpose =
      job.name.substr(kPrefix.size(), job.name.size() - kPrefix.size() - suffix.size());
  return job.index == "N/A" ? purpose : purpose + "." + job.index;
}

Words places_to_fill(const Campaign& campaign, RunStage stage, const Places& taken,
                     const std::function<bool(const std::string&)>& barred) {
  u64 running = taken.size();
  for (const CampaignClass& nodes : campaign.classes)
    running -= nodes.big ? taken.count(nodes.name + ".0") : 0;
  const u64 most_places = std::ranges::max(campaign.classes, {}, &CampaignClass::places).places;
  Words places;
  for (u64 index = 0; index < most_places; ++index) {
    for (const CampaignClass& nodes : campaign.classes) {
      const bool has_room = nodes.big || running < campaign.most_running;
      if (!has_room || index >= nodes.places || !nodes.roles().include(stage)) continue;
      const std::string place = nodes.name + "." + std::to_string(index);
      if (taken.contains(place) || barred(place)) continue;
      ++running;
      places.push_back(place);
    }
  }
  return places;
}

Words places_to_reserve(const Campaign& campaign, RunStage stage, const Places& taken) {
  const auto none = [](const std::string&) { return false; };
  Words places;
  if (stage == RunStage::kPrimes) {
    Places staying = taken;
    std::erase_if(staying, [&](const std::string& place) { return !campaign.roles_of(place).tree; });
    places = places_to_fill(campaign, RunStage::kTree, staying, none);
    // These stand in the successors' part of the queue, and leave room for the first one to be tried.
    const u64 entries = 2 * campaign.most_running, least = campaign.max_jobs > 2 ? 1 : 0;
    places.resize(
        std::min<u64>(places.size(), entries > taken.size() + 1 ? entries - taken.size() - 1 : least));
  }
  for (const std::string& place : places_to_fill(campaign, RunStage::kBigNode, taken, none))
    places.push_back(place);
  return places;
}

std::vector<SbatchCall> group_places(const Campaign& campaign, const Words& places) {
  std::vector<SbatchCall> calls;
  for (const std::string& place : places) {
    const CampaignClass* nodes = campaign.class_of(place);
    const bool in_array = nodes->array && index_of(place) <= kMostArrayIndex;
    const auto array = std::ranges::find_if(calls, [&](const SbatchCall& call) {
      return in_array && call.array && campaign.class_of(call.places[0]) == nodes;
    });
    array == calls.end() ? calls.push_back({{place}, in_array}) : array->places.push_back(place);
  }
  return calls;
}

Words sbatch_command(const Campaign& campaign, const std::string& run_id, const SbatchCall& call,
                     RunStage stage, const Words& options) {
  const CampaignClass& nodes = *campaign.class_of(call.places[0]);
  std::vector<u64> indices(call.places.size());
  std::ranges::transform(call.places, indices.begin(), index_of);
  Words command{"sbatch", "--parsable",
                "--job-name=" + job_name(run_id, call.array ? nodes.name : call.places[0])};
  command.insert(command.end(), options.begin(), options.end());
  if (call.array) {
    const bool unbroken = indices.back() - indices[0] + 1 == indices.size();
    command.push_back(unbroken ? fmt::format("--array={}-{}", indices[0], indices.back())
                               : fmt::format("--array={}", fmt::join(indices, ",")));
  }
  if (stage == RunStage::kPrimes && nodes.primes && nodes.range_nodes != 0)
    command.push_back(fmt::format("--nodes={}", nodes.range_nodes));
  command.push_back(campaign.folder / (nodes.name + ".sbatch"));
  if (!call.array) command.push_back(std::to_string(indices[0]));
  return command;
}

}  // namespace pqrsa
