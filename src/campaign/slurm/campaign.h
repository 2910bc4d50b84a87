// A campaign is the stream of Slurm jobs that `submit` starts for one run. Nothing watches over it from
// outside.
//
// Each class of nodes has a number of places. The job in a place queues its own successor as it begins, so
// the chain survives a kill, a dead node and a preemption that cancels. As it begins and ends, it also fills
// the places that the run's stage calls for, and withdraws those that it does not. A job whose sbatch is
// refused requeues itself instead. All of this lies in the folder `slurm` of the durable directory.
#pragma once

#include <map>
#include <thread>

#include "campaign/slurm/slurm.h"
#include "storage/run/manifest.h"

namespace pqrsa {

constexpr const char* kCampaignFolder = "slurm";
constexpr const char* kCampaignFile = "campaign.json";
constexpr const char* kMailedFile = "mailed";  // A job has been told to announce that the run is done.
constexpr u64 kCampaignFormat = 1;

enum class RunStage { kPrimes, kTree, kBigNode, kStopped, kDone };

RunStage stage_of(const RunView& run);
inline bool is_over(RunStage stage) { return stage == RunStage::kStopped || stage == RunStage::kDone; }

// The stages that a job's nodes work on.
struct NodeRoles {
  bool primes = false, tree = false, big = false;

  bool include(RunStage stage) const;
  // Ordinary jobs stay queued while the run waits for the large-memory node, in case it never comes.
  bool keep_queued(RunStage stage) const { return include(stage) || (stage == RunStage::kBigNode && tree); }
};

struct CampaignClass {
  std::string name;
  u64 places = 0, cores = 0;  // The second is of one job at its largest.
  bool array = false, primes = false, tree = false, big = false;
  std::string clusters, excluded;  // As its sbatch_options give them.
  bool helper = false;             // As a NodeClass has it.
  u64 range_nodes = 0;             // The most that a job gets, if it asks for a range.
  double limit_seconds = 0;

  NodeRoles roles() const { return {primes, tree, big}; }
};
PQRSA_RECORD(CampaignClass, name, places, cores, array, primes, tree, big, clusters, excluded, helper,
             range_nodes, limit_seconds)

struct Campaign {
  u64 format = kCampaignFormat;
  std::string run, config;  // The second is empty if `submit` was given none.
  u64 most_running = 0, max_jobs = 0, max_core_hours = 0, give_up_after = 0;
  double search_core_hours = 0, tree_core_hours = 0;  // The forecast for a key, if there is one.
  double earlier_core_hours = 0;                      // Of the runs that this one has waited for.
  double retry_seconds = 0, max_seconds = 0;
  bool mails = false;
  std::vector<CampaignClass> classes;
  Words environment;  // Of `submit`, until the run ends. A job's own has its class's modules loaded.

  fs::path folder;

  // The templates give up at the first job that finishes no work.
  static Campaign of_templates() { return {.give_up_after = 1, .retry_seconds = 1}; }

  std::string logs() const { return folder / "logs"; }
  // A place is CLASS.INDEX. These give nothing if the description no longer has it.
  const CampaignClass* class_of(const std::string& place) const;
  NodeRoles roles_of(const std::string& place) const;

  static Campaign read(const fs::path& folder);
  void write() const;
};
PQRSA_PARTIAL_RECORD(Campaign, (environment, folder), format, run, config, most_running, max_core_hours,
                     give_up_after, retry_seconds, max_seconds, mails, classes, max_jobs, search_core_hours,
                     tree_core_hours, earlier_core_hours)

// What one place has done. Only the job in it writes this, or one that finds the place empty.
struct SlotUsage {
  static constexpr std::array kStoredAs{StoredName{"fruitless_jobs", "strikes"},
                                        StoredName{"empty_requeues", "errands"}};

  double core_seconds = 0;  // Of the jobs that have ended.
  u64 fruitless_jobs = 0;   // Jobs in a row that made no progress.
  u64 idles = 0;            // Jobs in a row that left because others held all the work.
  double furthest = 0;      // The most that they saw done, as the sum of each stage's share.
  std::string trouble;      // With the last of those.
  bool postponed = false;
  bool unseen = false;          // A job was queued for the empty place, and has not begun.
  bool awaited = false;         // A job waits in the queue for this place.
  bool reserved = false;        // Or is held there, as part of the reserve.
  bool refused = false;         // The last sbatch for a successor failed.
  u64 empty_requeues = 0;       // Times in a row that a job with no work came back to queue others.
  std::string requeued, ended;  // The ID of the last job, once it has requeued itself, or has left the place.
  // The job that has begun and is not yet accounted for.
  std::string attempt;
  double started = 0, granted_seconds = 0;
  u64 cores = 0;

  bool operator==(const SlotUsage&) const = default;

  void begin(bool has_successor);
  void open_account(const std::string& slurm_attempt, double now, double seconds, u64 job_cores);

  static void change(const fs::path& folder, const std::string& place,
                     const std::function<void(SlotUsage&)>& edit);
};
PQRSA_RECORD(SlotUsage, core_seconds, fruitless_jobs, furthest, trouble, postponed, unseen, awaited, reserved,
             refused, empty_requeues, requeued, ended, attempt, started, granted_seconds, cores, idles)

using PlaceAccounts = std::map<std::string, SlotUsage>;  // By place.
PlaceAccounts read_accounts(const fs::path& folder);

// Keeps jobs from filling one place twice. It only avoids waste, so one that is no longer renewed is broken.
class CampaignLock {
 public:
  explicit CampaignLock(const fs::path& folder);
  CampaignLock(const CampaignLock&) = delete;
  ~CampaignLock();

  static bool is_held(const fs::path& folder);

 private:
  fs::path path_;
  std::string token_;
  std::jthread renewing_;
};

// The clusters on which a run has had jobs. Only the default one, if none is on record.
ClusterNames clusters_of(const RunView& run);
void record_cluster(const RunView& run, const std::string& cluster);

// Every job of a run has a name of this form, those of keygen.sbatch's hand-overs too.
std::string job_name(const std::string& run_id, const std::string& purpose);
// Nothing unless it is one of the run's.
std::optional<std::string> purpose_of(const std::string& run_id, const QueuedJob& job);

// Which of a campaign's places get jobs, and the sbatch commands for them. It asks Slurm nothing.

using Places = std::set<std::string>;

// The empty places of a stage, as far as max_jobs allows. The classes take turns. `taken` are the places
// that have jobs, and `barred` those that get none.
Words places_to_fill(const Campaign& campaign, RunStage stage, const Places& taken,
                     const std::function<bool(const std::string&)>& barred);

// The places that stages after this one need, as far as they fit in the queue beside the `taken` ones.
Words places_to_reserve(const Campaign& campaign, RunStage stage, const Places& taken);

// The places that one sbatch fills.
struct SbatchCall {
  Words places;
  bool array = false;
};
std::vector<SbatchCall> group_places(const Campaign& campaign, const Words& places);

// During the search for primes, no job asks for a range of nodes.
Words sbatch_command(const Campaign& campaign, const std::string& run_id, const SbatchCall& call,
                     RunStage stage, const Words& options);

}  // namespace pqrsa
