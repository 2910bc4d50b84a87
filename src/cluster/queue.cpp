#include "cluster/queue.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engine/notices.h"
#include "jobs/prime_batches.h"
#include "report/status.h"

namespace pqrsa {
namespace {

// Slurm's arrays end here by default.
constexpr u64 kMostArrayIndex = 1000;

// `index` is the job's place, or empty if the options make it an array.
Words sbatch_command(const fs::path& folder, const std::string& run_id, const std::string& nodes,
                     const std::string& index, const Words& options) {
  Words command{"sbatch", "--parsable",
                "--job-name=" + job_name(run_id, index.empty() ? nodes : nodes + "." + index)};
  command.insert(command.end(), options.begin(), options.end());
  command.push_back(folder / (nodes + ".sbatch"));
  if (!index.empty()) command.push_back(index);
  return command;
}

}  // namespace

Stage stage_of(const Run& run) {
  const Json next = run_status(run, false).at("next");
  if (next == "done" || next == "stopped") return next == "done" ? Stage::kDone : Stage::kStopped;
  if (run.manifest().job == "keygen" && !file_exists(run.dir() / kPublicKeyFile)) {
    const std::vector<Meter> meters = survey_batches(run.dir(), KeyLayout::of(run));
    if (!meters.empty() && meters.back().done < meters.back().total) return Stage::kPrimes;
  }
  return next == "big-node" ? Stage::kBigNode : Stage::kTree;
}

bool works_on(const CampaignClass& nodes, Stage stage) {
  return (stage == Stage::kPrimes && nodes.primes) || (stage == Stage::kTree && nodes.tree) ||
         (stage == Stage::kBigNode && nodes.big);
}

std::vector<Filling> plan_filling(const Campaign& campaign, const fs::path& folder, const std::string& run_id,
                                  Stage stage, const std::set<std::string>& taken,
                                  const std::function<bool(const std::string&)>& barred,
                                  const Words& options) {
  u64 running = taken.size();
  for (const CampaignClass& nodes : campaign.classes)
    running -= nodes.big ? taken.count(nodes.name + ".0") : 0;
  const u64 most_places = std::ranges::max(campaign.classes, {}, &CampaignClass::places).places;
  std::vector<Filling> fillings;
  std::map<std::string, std::vector<u64>> arrays;
  for (u64 index = 0; index < most_places; ++index) {
    for (const CampaignClass& nodes : campaign.classes) {
      const std::string place = fmt::format("{}.{}", nodes.name, index);
      const bool has_room = nodes.big || running < campaign.most_running;
      if (!has_room || index >= nodes.places || !works_on(nodes, stage) || taken.contains(place) ||
          barred(place))
        continue;
      ++running;
      if (nodes.array && index <= kMostArrayIndex) {
        arrays[nodes.name].push_back(index);
      } else {
        fillings.push_back(
            {sbatch_command(folder, run_id, nodes.name, std::to_string(index), options), {place}});
      }
    }
  }
  for (const auto& [name, indices] : arrays) {
    Words all = options;
    const bool unbroken = indices.back() - indices[0] + 1 == indices.size();
    all.push_back(unbroken ? fmt::format("--array={}-{}", indices[0], indices.back())
                           : fmt::format("--array={}", fmt::join(indices, ",")));
    Filling& filling = fillings.emplace_back(Filling{sbatch_command(folder, run_id, name, "", all)});
    for (const u64 index : indices) filling.places.push_back(fmt::format("{}.{}", name, index));
  }
  return fillings;
}

Queue::Queue(const Campaign& campaign, fs::path folder, const Run& run, std::string own_id)
    : campaign_(campaign), folder_(std::move(folder)), run_(run), own_id_(std::move(own_id)) {
  for (const QueuedJob& job : queued_jobs()) {
    const std::optional<std::string> place = purpose_of(run.manifest().id, job);
    if (!place || job.id == own_id_) continue;
    jobs_.emplace(*place, job);
    if (job.launch_failed) run_command({"scontrol", "release", job.id});
  }
}

const CampaignClass* Queue::class_of(const std::string& place) const {
  const u64 dot = place.find('.');
  const auto found = std::ranges::find(campaign_.classes, place.substr(0, dot), &CampaignClass::name);
  if (dot == std::string::npos || found == campaign_.classes.end()) return nullptr;
  return std::strtoull(&place[dot + 1], nullptr, 10) < found->places ? &*found : nullptr;
}

bool Queue::has_others() const {
  return std::ranges::any_of(jobs_, [&](const auto& entry) {
    return Ledger::read(folder_, entry.first).strikes < campaign_.give_up_after;
  });
}

void Queue::mark_unseen(const std::string& place, bool unseen) const {
  Ledger ledger = Ledger::read(folder_, place);
  if (std::exchange(ledger.unseen, unseen) != unseen) ledger.write(folder_, place);
}

bool Queue::is_running(const std::string& place) const {
  const auto [first, last] = jobs_.equal_range(place);
  return std::any_of(first, last, [](const auto& entry) { return !entry.second.pending; });
}

bool Queue::has_pending(const std::string& place) const {
  const auto [first, last] = jobs_.equal_range(place);
  return std::any_of(first, last, [](const auto& entry) { return entry.second.pending; });
}

// sbatch refuses a name that is not one of its nodes.
const Words& Queue::exclusion() {
  if (exclusion_) return *exclusion_;
  const auto barred = barred_hosts(run_.dir());
  Words names;
  for (const std::string& node : barred.empty() ? std::set<std::string>() : slurm_nodes()) {
    if (barred.contains(node)) names.push_back(node);
  }
  return exclusion_.emplace(names.empty() ? Words()
                                          : Words{fmt::format("--exclude={}", fmt::join(names, ","))});
}

void Queue::add_successor(const std::string& place) {
  if (has_pending(place)) return;
  Words options = exclusion();
  options.push_back("--dependency=afterany:" + own_id_);
  const u64 dot = place.find('.');
  const std::string answer = run_command(
      sbatch_command(folder_, run_.manifest().id, place.substr(0, dot), place.substr(dot + 1), options),
      campaign_.environment);
  jobs_.emplace(place, QueuedJob{.id = answer.substr(0, answer.find(';')), .pending = true});
}

u64 Queue::fill(Stage stage, const std::string& own_place, bool after_own) {
  std::set<std::string> taken;
  for (const auto& entry : jobs_) taken.insert(entry.first);
  if (!own_place.empty()) taken.insert(own_place);
  Words options = exclusion();
  if (after_own) options.push_back("--dependency=afterany:" + own_id_);
  // A job that never got as far as `begin` counts against its place, or a broken binary would be queued for
  // ever.
  const auto barred = [&](const std::string& place) {
    Ledger ledger = Ledger::read(folder_, place);
    if (std::exchange(ledger.unseen, false)) {
      ++ledger.strikes;
      ledger.trouble = fmt::format("it ended before pqrsa could run; see {}", (folder_ / "logs").string());
      ledger.write(folder_, place);
    }
    return ledger.strikes >= campaign_.give_up_after;
  };
  const u64 before = jobs_.size();
  for (const Filling& filling :
       plan_filling(campaign_, folder_, run_.manifest().id, stage, taken, barred, options)) {
    run_command(filling.command, campaign_.environment);
    for (const std::string& place : filling.places) {
      jobs_.emplace(place, QueuedJob{});
      mark_unseen(place, true);
    }
  }
  return jobs_.size() - before;
}

void Queue::withdraw(const std::function<bool(const std::string&)>& unwanted) {
  Words ids;
  std::erase_if(jobs_, [&](const auto& entry) {
    if (!entry.second.pending || !unwanted(entry.first)) return false;
    ids.push_back(entry.second.id);
    if (class_of(entry.first) != nullptr) mark_unseen(entry.first, false);
    return true;
  });
  cancel_jobs(ids);
}

void Queue::postpone(const std::string& place, double seconds) {
  for (auto [job, last] = jobs_.equal_range(place); job != last; ++job) {
    if (!job->second.pending) continue;
    Words command{"scontrol", "update", "JobId=" + job->second.id,
                  fmt::format("StartTime=now+{}", static_cast<u64>(std::ceil(seconds)))};
    for (const std::string& option : exclusion())
      command.push_back("ExcNodeList" + option.substr(option.find('=')));
    run_command(command);
  }
}

}  // namespace pqrsa
