#include "campaign/slurm/job_hooks.h"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/slurm/slurm_backend.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

Words run_job_hook(const fs::path& folder, Hook hook) try {
  const Campaign campaign = Campaign::read(folder);
  if (link_to_durable(campaign.run, folder.parent_path())) say(campaign.run + " was purged, and is restored");
  const RunView run = RunView::open(campaign.run);
  const OwnJob own(clusters_of(run));
  own.describe(hook);
  const CampaignClass* nodes = campaign.class_of(hook.place);
  if (hook.moment == Hook::kBegin) {
    hook.usable_seconds = std::min(own.usable_seconds(nodes != nullptr ? nodes->limit_seconds : 0),
                                   campaign.max_seconds > 0 ? campaign.max_seconds : INFINITY);
  }
  SlurmBackend site(campaign, run, &own, hook.place);
  const HookResult result = run_hook(site, campaign, hook);
  if (result.error) throw Error(*result.error);
  if (hook.moment == Hook::kEnd) return {};
  if (!result.ranks) throw Error(Status::kStopped, "the run has no work for this job");
  Words flags;
  if (std::isfinite(result.ranks->seconds))
    flags.push_back(fmt::format("--max-time={:.3f}s", result.ranks->seconds));
  // These must leave the top to its own job.
  if (nodes->helper || (nodes->primes && !nodes->tree)) flags.emplace_back("--primes-only");
  return flags;
} catch (const Error& error) {
  // A job that cannot use the durable directory, or restore the run, comes back to try again.
  if (error.status() == Status::kStorage && !hook.cancelled && OwnJob::restarts() < kMostBlindRestarts) {
    say(error);
    OwnJob({}).requeue(0, "");
  }
  throw;
}

}  // namespace

Words begin_job(const fs::path& folder, const std::string& place) {
  return run_job_hook(folder, {.moment = Hook::kBegin, .place = place});
}

void end_job(const fs::path& folder, const std::string& place, Status ranks, bool cancelled) {
  run_job_hook(folder, {.moment = Hook::kEnd, .place = place, .ranks = ranks, .cancelled = cancelled});
}

}  // namespace pqrsa
