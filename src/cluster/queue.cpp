#include "cluster/queue.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/notices.h"

namespace pqrsa {

Queue::Queue(const Campaign& campaign, fs::path folder, const RunView& run, const OwnJob* own)
    : campaign_(campaign), folder_(std::move(folder)), run_(run), own_(own) {
  for (QueuedJob job : queued_jobs(clusters_of(run))) {
    known_ids_.insert(job.id);
    const std::optional<std::string> place = purpose_of(run.manifest().id, job);
    if (!place ||
        (own != nullptr && job.id == own->id() && (own->cluster().empty() || job.cluster == own->cluster())))
      continue;
    const Ledger ledger = Ledger::read(folder_, *place);
    // Slurm shows a job as running or ending for a while after it has settled its affairs.
    if (!job.waits() && job.id == ledger.requeued)
      job.state = ledger.reserved ? JobState::kHeld : JobState::kPending;
    if (job.state == JobState::kEnding || (job.state == JobState::kRunning && job.id == ledger.ended))
      continue;
    const bool reserved = ledger.reserved && (job.state == JobState::kHeld || job.state == JobState::kStuck);
    if (job.state == JobState::kStuck && !reserved && own != nullptr &&
        persist(1, 0, [&](bool) { release_job(job); }).empty())
      job.state = JobState::kPending;
    (reserved ? reserve_ : jobs_).emplace(*place, job);
  }
}

bool Queue::is_running(const std::string& place) const {
  const auto [first, last] = jobs_.equal_range(place);
  return std::any_of(first, last, [](const auto& entry) { return !entry.second.waits(); });
}

bool Queue::has_pending(const std::string& place) const {
  const auto [first, last] = jobs_.equal_range(place);
  return std::any_of(first, last, [](const auto& entry) {
    return entry.second.waits() && entry.second.state != JobState::kStuck;
  });
}

bool Queue::has_others(std::optional<Stage> stage) const {
  const auto is_stuck = [&](const std::string& place) {
    const auto [first, last] = jobs_.equal_range(place);
    return std::any_of(first, last, [](const auto& entry) { return entry.second.state == JobState::kStuck; });
  };
  // The successor of a stuck job waits for it.
  return std::ranges::any_of(jobs_, [&](const auto& entry) {
    const std::string& place = entry.first;
    const CampaignClass* nodes = campaign_.class_of(place);
    return (is_running(place) || !is_stuck(place)) && (nodes == nullptr || !nodes->helper) &&
           (!stage || campaign_.duties_of(place).include(*stage)) &&
           Ledger::read(folder_, place).strikes < campaign_.give_up_after;
  });
}

Places Queue::taken() const {
  Places places;
  for (const auto& entry : jobs_) places.insert(entry.first);
  return places;
}

// The other jobs on this cluster that end with the primes, each as ":ID".
std::string Queue::running_searches() const {
  std::string ids;
  for (const auto& [place, job] : jobs_) {
    const Duties duties = campaign_.duties_of(place);
    if (!job.waits() && job.cluster == own_->cluster() && duties.primes && !duties.tree) ids += ":" + job.id;
  }
  return ids;
}

// sbatch refuses a name that is not one of its cluster's nodes.
std::string Queue::exclusion(const CampaignClass& nodes) {
  if (!barred_nodes_.contains(nodes.clusters)) {
    const auto barred = barred_hosts(run_.dir());
    std::set<std::string> names;
    if (!barred.empty() && nodes.clusters.find(',') == std::string::npos) {
      for (const SlurmNode& node : slurm_nodes(nodes.clusters)) {
        if (barred.contains(node.name)) names.insert(node.name);
      }
    }
    barred_nodes_[nodes.clusters] = fmt::format("{}", fmt::join(names, ","));
  }
  const std::string& barred = barred_nodes_.at(nodes.clusters);
  return barred.empty() || nodes.excluded.empty() ? barred : nodes.excluded + "," + barred;
}

u64 Queue::submit(const Words& places, const Words& options, bool after_own, bool with_arrays) {
  const auto options_for = [&](const CampaignClass& nodes) {
    Words all = options;
    if (const std::string excluded = exclusion(nodes); !excluded.empty())
      all.push_back("--exclude=" + excluded);
    // A job's ID means something only on its own cluster.
    const bool beside_own =
        after_own && (nodes.clusters.empty() || own_->cluster().empty() ||
                      std::ranges::count(split_at(',', nodes.clusters), own_->cluster()) != 0);
    // Slurm starts a job with a range on the nodes that are free, so it waits for those of the search.
    if (beside_own)
      all.push_back("--dependency=afterany:" + own_->id() +
                    (nodes.range_nodes != 0 && !nodes.primes ? running_searches() : ""));
    const std::string clusters = beside_own && !own_->cluster().empty() ? own_->cluster() : nodes.clusters;
    if (!clusters.empty()) all.push_back("--clusters=" + clusters);
    return all;
  };
  const bool held = std::ranges::count(options, "--hold") != 0;
  const bool searches = !places.empty() && stage_of(run_) == Stage::kPrimes;
  std::set<const CampaignClass*> refused;
  u64 queued = 0;
  for (const Filling& filling :
       fillings_for(campaign_, folder_, run_.manifest().id, places, with_arrays, searches, options_for)) {
    if (refused.contains(filling.nodes)) continue;
    QueuedJob job;
    try {
      job = submit_job(filling.command, campaign_.environment,
                       own_ != nullptr ? kJobSbatchSeconds : kSlurmPatienceSeconds, clusters_of(run_),
                       known_ids_);
    } catch (const UnknownOutcome&) {
      throw;
    } catch (const Error& error) {
      refusal_ = error.what();
      refused.insert(filling.nodes);
      continue;
    }
    if (job.cluster.empty())
      job.cluster = filling.nodes->clusters.substr(0, filling.nodes->clusters.find(','));
    record_cluster(run_, job.cluster);
    for (const std::string& place : filling.places) {
      QueuedJob& added = (held ? reserve_ : jobs_).emplace(place, job)->second;
      if (filling.command.back().ends_with(".sbatch")) added.id += "_" + place.substr(place.find('.') + 1);
      known_ids_.insert(added.id);
      Ledger::change(folder_, place, [&](Ledger& ledger) {
        ledger.reserved = held;
        ledger.awaited = !held;
        ledger.unseen = !held && with_arrays;
      });
      ++queued;
    }
  }
  return queued;
}

void Queue::add_successor(const std::string& place) {
  if (has_pending(place)) return;
  const bool submitted = submit({place}, {}, true, false) != 0;
  Ledger::change(folder_, place, [&](Ledger& ledger) { ledger.refused = !submitted; });
  if (submitted) withdraw_reserve();
}

void Queue::release_reserve(const std::string& place) {
  const auto found = reserve_.find(place);
  const std::string excluded = exclusion(*campaign_.class_of(place));
  if (!excluded.empty()) postpone_job(found->second, 0, excluded);
  release_job(found->second);
  jobs_.insert(reserve_.extract(found))->second.state = JobState::kPending;
  Ledger::change(folder_, place, [](Ledger& ledger) {
    ledger.reserved = false;
    ledger.awaited = ledger.unseen = true;
  });
}

u64 Queue::fill(Stage stage, const std::string& own_place, bool after_own) {
  Places busy = taken();
  if (!own_place.empty()) busy.insert(own_place);
  // A job that never got as far as `begin` counts against its place, or a broken binary would be queued for
  // ever.
  const auto barred = [&](const std::string& place) {
    Ledger ledger = Ledger::read(folder_, place);
    if (std::exchange(ledger.unseen, false)) {
      ++ledger.strikes;
      ledger.awaited = false;
      ledger.trouble = fmt::format("it ended before pqrsa could run; see {}", (folder_ / "logs").string());
      ledger.write(folder_, place);
    }
    return ledger.strikes >= campaign_.give_up_after;
  };
  // The reserve comes first, since other places may be beyond this node's power to fill.
  u64 released = 0;
  for (const std::string& place : places_to_fill(campaign_, stage, busy, [&](const std::string& other) {
         return !reserve_.contains(other) || barred(other);
       })) {
    release_reserve(place);
    ++released;
    busy.insert(place);
  }
  return released + submit(places_to_fill(campaign_, stage, busy, barred), {}, after_own, true);
}

u64 Queue::reserve(Stage stage) {
  const Places busy = taken();
  if (busy.size() != jobs_.size()) return 0;  // A job has queued its successor, so nodes can submit.
  return submit(places_to_reserve(campaign_, stage, busy), {"--hold"}, false, true);
}

void Queue::withdraw(const std::function<bool(const std::string&, JobState)>& unwanted) {
  std::vector<QueuedJob> jobs;
  Places places;
  std::erase_if(jobs_, [&](const auto& entry) {
    if (!entry.second.waits() || !unwanted(entry.first, entry.second.state)) return false;
    jobs.push_back(entry.second);
    if (campaign_.class_of(entry.first) != nullptr) places.insert(entry.first);
    return true;
  });
  for (const std::string& place : places)
    Ledger::change(folder_, place, [](Ledger& ledger) {
      ledger.awaited = ledger.unseen = false;
      ledger.requeued.clear();
    });
  cancel_jobs(jobs);
}

void Queue::withdraw_reserve() {
  std::vector<QueuedJob> jobs;
  for (const auto& entry : reserve_) jobs.push_back(entry.second);
  cancel_jobs(jobs);
  for (const auto& entry : std::exchange(reserve_, {}))
    Ledger::change(folder_, entry.first, [](Ledger& ledger) {
      ledger.reserved = false;
      ledger.requeued.clear();
    });
}

void Queue::postpone(const std::string& place, double seconds) {
  for (auto [job, last] = jobs_.equal_range(place); job != last; ++job) {
    if (job->second.waits()) postpone_job(job->second, seconds, exclusion(*campaign_.class_of(place)));
  }
}

}  // namespace pqrsa
