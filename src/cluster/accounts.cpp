#include "cluster/accounts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"

namespace pqrsa {

void Accounts::settle(Ledger& ledger, const std::string& place, std::optional<Status> status,
                      bool until_now) const {
  if (ledger.attempt.empty()) return;
  const std::optional<JobStatus> job = status_of_attempt(run, std::exchange(ledger.attempt, ""));
  const double seconds =
      until_now ? unix_seconds() - ledger.started : (job ? job->seconds + job->beat_seconds : 0);
  ledger.core_seconds += std::max(0.0, seconds) * real(ledger.cores);
  const CampaignClass* nodes = campaign.class_of(place);
  const bool waiting =
      job && !job->running && (job->idle || (job->next == Next::kBigNode && nodes != nullptr && !nodes->big));
  double done = 0;
  for (const Meter& meter : job ? job->meters : std::vector<Meter>())
    done += real(meter.done) / real(std::max<u64>(1, meter.total));
  // A job that failed may have done the same work as the one before it.
  const bool advanced = job && job->records != 0 && (job->error.empty() || done > ledger.furthest);
  ledger.furthest = advanced ? done : std::max(done, ledger.furthest);
  ledger.idles = job && job->idle ? (advanced ? 0 : ledger.idles) + 1 : 0;
  if (advanced) {
    ledger.strikes = 0;
  } else if (!waiting) {
    ++ledger.strikes;
    ledger.trouble = status ? fmt::format("it ended with status {}; see {}", static_cast<int>(*status),
                                          (folder / "logs").string())
                            : "it was killed or preempted before it finished any work";
    if (job && !job->running && status == Status::kStopped)
      ledger.trouble =
          campaign.max_seconds > 0
              ? "it finished no work in its time; raise time_limit and max_time, or lower task_time"
              : "it finished no work in its time; raise time_limit, or lower task_time";
    if (job && !job->error.empty()) ledger.trouble = job->error;
  }
}

Accounts::Grant Accounts::grant(const Queue& queue, u64 cores, double usable_seconds) const {
  if (campaign.max_core_hours == 0) return {usable_seconds};
  double unspent = 3600 * real(campaign.max_core_hours), promised = 0;
  for (const std::string& place : places_used(folder)) {
    Ledger other = Ledger::read(folder, place);
    if (!other.attempt.empty() && !queue.is_running(place)) {
      settle(other, place, std::nullopt, false);
      other.write(folder, place);
    }
    unspent -= other.core_seconds;
    promised += other.attempt.empty() ? 0 : other.granted_seconds * real(other.cores);
  }
  const double affordable = std::floor((unspent - promised) / real(cores));
  if (affordable >= std::max(1.0, std::isfinite(usable_seconds) ? usable_seconds / 100 : 0))
    return {std::min(usable_seconds, affordable)};
  return {.spent = promised == 0};
}

}  // namespace pqrsa
