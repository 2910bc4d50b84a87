// What a campaign's jobs have cost and achieved, as their places' accounts keep it. It reads no file.
#pragma once

#include "campaign/slurm/next_job.h"

namespace pqrsa {

// Accounts for the place's last job, which last said `job`, if anything. With no exit status, it was killed
// or cancelled. `until` is when it ended, if that is known.
void settle_account(SlotUsage& account, const Campaign& campaign, const std::string& place,
                    const JobStatus* job, std::optional<Status> status, std::optional<double> until);

// The part of the cap that a search for primes must leave.
double core_hours_for_tree(const Campaign& campaign);

// What a job of this many cores may have of the core-hour cap.
struct CoreHourAllowance {
  double seconds = 0;  // Zero if too little is left.
  bool spent = false;  // And no running job will give any back.
  double left_core_hours = 0;
};
CoreHourAllowance grant_time(const Campaign& campaign, const PlaceAccounts& accounts, Stage stage, u64 cores,
                             double usable_seconds);

// Why the run stops, with the smaller key that can still be finished.
std::string about_spent_cap(const Campaign& campaign, const Observation& seen,
                            const CoreHourAllowance& grant);

}  // namespace pqrsa
