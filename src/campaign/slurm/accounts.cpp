#include "campaign/slurm/accounts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "campaign/slurm/job_script.h"

namespace pqrsa {
namespace {

// For a tree that takes longer than its forecast.
constexpr double kTreeMargin = 1.25;

}  // namespace

void settle_account(SlotUsage& account, const Campaign& campaign, const std::string& place,
                    const JobStatus* job, std::optional<Status> status, std::optional<double> until) {
  const JobStatus said = job != nullptr ? *job : JobStatus();
  account.attempt.clear();
  account.core_seconds += std::max(0.0, until ? *until - account.started : said.seconds + said.beat_seconds) *
                          real(account.cores);
  const CampaignClass* nodes = campaign.class_of(place);
  const bool waiting =
      !said.running && (said.idle || (said.next == Next::kBigNode && nodes != nullptr && !nodes->big));
  double done = 0;
  for (const StageProgress& meter : said.meters)
    done += real(meter.done) / real(std::max<u64>(1, meter.total));
  // A job that failed may have done the same work as the one before it.
  const bool advanced = said.records != 0 && (said.error.empty() || done > account.furthest);
  account.furthest = advanced ? done : std::max(done, account.furthest);
  account.idles = said.idle ? (advanced ? 0 : account.idles) + 1 : 0;
  if (advanced) {
    account.fruitless_jobs = 0;
  } else if (!waiting) {
    ++account.fruitless_jobs;
    account.trouble =
        status ? fmt::format("it ended with status {}; see {}", static_cast<int>(*status), campaign.logs())
               : "it was killed or preempted before it finished any work";
    if (!said.running && status == Status::kStopped)
      account.trouble =
          campaign.max_seconds > 0
              ? "it finished no work in its time; raise time_limit and max_time, or lower task_time"
              : "it finished no work in its time; raise time_limit, or lower task_time";
    if (!said.error.empty()) account.trouble = said.error;
  }
}

// A cap that is too low for the whole key is shared as that key's stages would share it.
double core_hours_for_tree(const Campaign& campaign) {
  const double tree = kTreeMargin * campaign.tree_core_hours;
  return tree == 0
             ? 0
             : tree * std::min(1.0, real(campaign.max_core_hours) / (campaign.search_core_hours + tree));
}

CoreHourAllowance grant_time(const Campaign& campaign, const PlaceAccounts& accounts, Stage stage, u64 cores,
                             double usable_seconds) {
  if (campaign.max_core_hours == 0) return {usable_seconds};
  double unspent = 3600 * real(campaign.max_core_hours), promised = 0;
  for (const auto& [place, account] : accounts) {
    unspent -= account.core_seconds;
    promised += account.attempt.empty() ? 0 : account.granted_seconds * real(account.cores);
  }
  const double kept = stage == Stage::kPrimes ? 3600 * core_hours_for_tree(campaign) : 0;
  const double affordable = std::floor((unspent - promised - kept) / real(cores));
  // A shorter job is not worth its start.
  if (affordable >= (std::isfinite(usable_seconds) ? std::clamp(usable_seconds / 100, 1.0, 60.0) : 1))
    return {std::min(usable_seconds, affordable)};
  return {.spent = promised == 0, .left_core_hours = std::max(0.0, unspent / 3600)};
}

std::string about_spent_cap(const Campaign& campaign, const Observation& seen,
                            const CoreHourAllowance& grant) {
  const std::string spent =
      fmt::format("the cap of {} core-hours is spent", format_count(campaign.max_core_hours));
  const char* advice = "raise max_core_hours and submit again";
  if (seen.stage != Stage::kPrimes) return fmt::format("{}; {}", spent, advice);
  const double share =
      campaign.tree_core_hours == 0 ? 0 : grant.left_core_hours / (kTreeMargin * campaign.tree_core_hours);
  const auto primes = static_cast<u64>(std::min(real(seen.leading_primes), share * real(seen.primes)));
  if (primes < 2) return fmt::format("{}; {}, or see keygen --from", spent, advice);
  return fmt::format(
      "{}, but for what the tree needs; {}, or finish a key of {} with `pqrsa submit NEW --from {} --primes "
      "{} "
      "--max-core-hours {:.0f} --durable DIR{}`",
      spent, advice, format_size(static_cast<u64>(real(seen.key_bytes) / real(seen.primes) * real(primes))),
      shell_word(campaign.run), primes, std::max(1.0, std::floor(grant.left_core_hours)),
      campaign.config.empty() ? "" : " --config " + shell_word(campaign.config));
}

}  // namespace pqrsa
