#include "cluster/campaign.h"

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <sstream>

#include "base/clock.h"

namespace pqrsa {
namespace {

constexpr const char* kEnvironmentFile = "environment";
constexpr const char* kPlacesFolder = "places";
constexpr std::string_view kPrefix = "pqrsa-";

std::string suffix_of(const std::string& run_id) { return "-" + run_id.substr(0, 12); }

}  // namespace

Campaign Campaign::read(const fs::path& folder) {
  const Json json = Json::parse(read_text(folder / kCampaignFile, kMiB));
  if (json.at("format") != kCampaignFormat)
    throw Error(Status::kUsage, folder.string() + " was written by another release",
                "run `pqrsa submit` again");
  Campaign campaign = json;
  std::istringstream entries(read_text(folder / kEnvironmentFile, 16 * kMiB));
  for (std::string entry; std::getline(entries, entry, '\0');) campaign.environment.push_back(entry);
  return campaign;
}

void Campaign::write(const fs::path& folder) const {
  std::string entries;
  for (const std::string& entry : environment) entries += entry + '\0';
  replace_text(folder / kEnvironmentFile, entries, Access::kOwner);
  replace_text(folder / kCampaignFile, to_text(*this, 2) + "\n", Access::kUmask);
}

Ledger Ledger::read(const fs::path& folder, const std::string& place) {
  const fs::path path = folder / kPlacesFolder / place;
  const Json json = file_exists(path) ? Json::parse(read_text(path, kMiB), nullptr, false) : Json();
  return json.is_object() ? json.get<Ledger>() : Ledger();
}

void Ledger::write(const fs::path& folder, const std::string& place) const {
  make_folders(folder / kPlacesFolder);
  replace_text(folder / kPlacesFolder / place, to_text(*this) + "\n", Access::kUmask);
}

Words places_used(const fs::path& folder) {
  Words places;
  for (const fs::path& path : list_folder(folder / kPlacesFolder)) {
    if (!path.filename().string().starts_with('.')) places.push_back(path.filename());
  }
  return places;
}

CampaignLock::CampaignLock(const fs::path& folder) : path_(folder / "lock"), token_(random_hex(8)) {
  constexpr double kLongestHoldSeconds = 30;
  std::string holder;
  double since = steady_seconds();
  for (double pause = 0.02; symlink(token_.c_str(), path_.c_str()) != 0 && errno == EEXIST;
       pause = std::min(2 * pause, 1.0)) {
    std::error_code ignored;
    if (const std::string now = fs::read_symlink(path_, ignored); std::exchange(holder, now) != now)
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
  std::error_code ignored;
  if (fs::read_symlink(path_, ignored) == token_) unlink(path_.c_str());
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
