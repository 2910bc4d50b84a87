#include "campaign/slurm/campaign.h"

#include <fmt/format.h>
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

}  // namespace

Stage stage_of(const RunView& run) {
  const Next next = run_status(run, false).next;
  if (next == Next::kDone) return Stage::kDone;
  if (next == Next::kStopped) return Stage::kStopped;
  if (kind_of(run).makes_key() && !file_exists(run.dir() / kPublicKeyFile)) {
    const std::vector<StageProgress> meters = survey_batches(run.dir(), KeyLayout::of(run));
    if (!meters.empty() && meters.back().done < meters.back().total) return Stage::kPrimes;
  }
  return next == Next::kBigNode ? Stage::kBigNode : Stage::kTree;
}

bool NodeRoles::include(Stage stage) const {
  return (stage == Stage::kPrimes && primes) || (stage == Stage::kTree && tree) ||
         (stage == Stage::kBigNode && big);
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

}  // namespace pqrsa
