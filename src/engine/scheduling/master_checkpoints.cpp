// Which tier each result goes to, and when the master saves what the ranks hold.
#include <algorithm>

#include "engine/scheduling/master.h"

namespace pqrsa {
namespace {

constexpr double kMostSavingShare = 0.1, kSavingShareAfterADeath = 0.3;  // Of a job's time.
// Checkpoints in an interval. The second is out of step with the others, so that a kill which comes at a
// fixed age cannot meet a checkpoint in every job.
constexpr double kCheckpointsAfterAKill = 2, kCheckpointsAfterADeath = 2.7;
constexpr double kIntervalsOfALongLife = 2;
constexpr double kOverwritingMargin = 2;  // What saving may take, in the time that it should.
// Until a checkpoint has been timed.
constexpr double kCoreBytesPerSecond = 2e8, kRankBytesPerSecond = 2e9, kShardSeconds = 2e-3;
constexpr u64 kLeastTimedBytes = kMiB;  // A task that moves less waits mostly for the filesystem's latency.

u64 result_bytes(const Task& task) {
  return task.cost.held_limbs.value_or(task.cost.written_limbs) * kLimbBytes;
}

}  // namespace

// A head must not outlast its parts. Where files have no room, a rank may go past its share.
bool Master::would_hold(u64 rank, const Task& task) const {
  if (!task.may_hold || !has_top_) return false;
  if (values_.holds_parts_of(task.name) || !limits_.files_fit) return true;
  const WorkerState& state = workers_[rank];
  if (result_bytes(task) == 0)
    return (saving_since_ || values_.unsaved_count() != 0) && !catalog_.has(parts_of(task.name));
  return !state.loses_shards && values_.held_bytes(rank) + result_bytes(task) <= state.planned.store_bytes;
}

// A file that the budget has no room for waits for the other tasks, which may spend some. One that would
// overwrite the last checkpoint waits for the next, if that is under way.
bool Master::has_file_room(u64 bytes) const {
  if (values_.would_overwrite(bytes) && (values_.in_checkpoint() || !may_overwrite())) return false;
  return values_.has_room(bytes) || !workers_.working();
}

bool Master::has_store_room(u64 rank, const Task& task) const {
  if (!limits_.files_fit && !task.may_hold && !task.exchange && !has_file_room(result_bytes(task)))
    return false;
  const u64 bytes = would_hold(rank, task) ? result_bytes(task) : 0;
  const auto is_within_share = [&](u64 other) {
    return values_.held_bytes(other) + bytes <= workers_[other].planned.store_bytes;
  };
  for (u64 other = 0; bytes != 0 && !is_within_share(rank) && other < workers_.size(); ++other) {
    const WorkerState& state = workers_[other];
    if (state.fit() && state.info->may_take(task) && is_within_share(other) &&
        (state.task || tiles_.has_room(other, task, values_.held_bytes(other) + bytes)))
      return false;
  }
  return tiles_.has_room(rank, task, values_.held_bytes(rank) + bytes);
}

void Master::place_results(u64 rank, Task& task) {
  task.held = values_.locate(task);
  const auto name_host = [&](u64 holder) {
    task.hosts.try_emplace(std::to_string(holder), workers_[holder].info->host);
  };
  std::set<u64> holders;
  for (const HeldShard& shard : task.held) holders.insert(shard.rank);
  if (task.exchange) holders.insert(task.exchange->holders.begin(), task.exchange->holders.end());
  std::ranges::for_each(holders, name_host);
  if (others_wait_ && task.is_leaf &&
      std::ranges::any_of(task.operands, std::bind_front(&ShardTable::is_unsaved, &values_)))
    wants_checkpoint_ = true;

  if (task.is_volatile() && !task.holds) {
    task.held_bytes = task.exchange.value().tile_bytes;
    return;
  }
  task.holds = would_hold(rank, task);
  task.held_bytes = task.holds ? result_bytes(task) : 0;
  if (!task.holds) {
    if (!saving_since_ && values_.would_overwrite(result_bytes(task))) note_deaths(deaths_.count + 1, true);
    return values_.begin_file(file_of(task), result_bytes(task));
  }
  if (!std::exchange(has_held_, true)) note_deaths(deaths_.count + 1);
}

// What ends with the job is none. Nor is a part of a checkpoint, or a verdict on an unsaved integer.
bool Master::is_progress(const Task& task) const {
  return !task.is_volatile() && task.operation != SaveShard::kOperation &&
         (task.cost.written_limbs != 0 || values_.unsaved_count() == 0);
}

void Master::take_results(const Task& task, const WorkerMessage& outcome) {
  if (!task.is_volatile()) values_.end_file(file_of(task), true);
  if (task.operation == SaveShard::kOperation) return values_.end_saving(file_of(task), true);
  if (outcome.made) values_.adopt(task, *outcome.made);
  scheduler_.complete(task.name);
  if (!task.is_volatile() && !saving_since_ && values_.unsaved_count() == 0) secure(now_);
}

void Master::time_filesystem(const TaskRecord& timing) {
  if (timing.read_bytes + timing.written_bytes < kLeastTimedBytes) return;
  file_bytes_ += real(timing.read_bytes + timing.written_bytes);
  file_seconds_ += timing.io_seconds;
}

// Ranks that all save at once are no faster than each has been at reading and writing files.
double Master::seconds_to_save() const {
  const double ranks = real(workers_.size()), bytes = real(values_.unsaved_bytes());
  const double rank_seconds_per_byte = std::max(1 / kRankBytesPerSecond, file_seconds_ / (file_bytes_ + 1));
  const double guess =
      bytes * std::max(1 / (kCoreBytesPerSecond * real(workers_.cores() + 1)), rank_seconds_per_byte / ranks);
  // A small checkpoint says little of a large one.
  return (saved_bytes_ > bytes / 4 ? bytes * saving_seconds_ / saved_bytes_ : guess) +
         kShardSeconds * real(values_.unsaved_count()) / ranks;
}

// Without a budget, saving also pays where the files that wait for it take far more than it would. Progress
// outranks the share of time: if the job dies for keeping to that, the next one saves more.
bool Master::is_checkpoint_due() {
  if (deaths_.count >= kDeathsBeforeFiles ||
      (limits_.budget_bytes == UINT64_MAX && values_.superseded_bytes() > 2 * values_.unsaved_bytes()))
    return true;
  const double interval = options_.checkpoint_seconds / (deaths_.count != 0 ? kCheckpointsAfterADeath
                                                         : follows_kill_    ? kCheckpointsAfterAKill
                                                                            : 1);
  if (values_.unsaved_count() == 0 || (!wants_checkpoint_ && now_ < last_checkpoint_ + interval))
    return false;
  const double seconds = seconds_to_save(),
               share = deaths_.count == 0 ? kMostSavingShare : kSavingShareAfterADeath;
  if (saving_seconds_ + seconds <= share * (now_ + seconds)) return true;
  if (deaths_.count == 0 && !std::exchange(is_overdue_, true)) note_deaths(1);
  return false;
}

// A job that dies while it overwrites the last checkpoint has neither. So it does not begin that when it must
// leave, nor at the age at which an earlier job died so.
bool Master::may_overwrite() const {
  const double seconds = seconds_to_save();
  return now_ + seconds <= leave_by_ && (now_ + kOverwritingMargin * seconds <= deaths_.overwriting_from ||
                                         now_ >= deaths_.overwriting_until);
}

void Master::note_deaths(u64 count, bool overwriting) {
  Deaths noted = now_ < deaths_.overwriting_until ? deaths_ : Deaths();
  noted.count = count;
  if (overwriting) noted = {count, now_, now_ + kOverwritingMargin * seconds_to_save()};
  catalog_.set_note(kDeathsNote, Document(noted).text());
}

bool Master::begin_checkpoint(bool all) {
  saving_bytes_ = values_.unsaved_bytes(all);
  if (values_.unsaved_count(all) == 0 || !values_.has_room(saving_bytes_)) return false;
  if (values_.would_overwrite(saving_bytes_)) {
    if (!may_overwrite()) return false;
    note_deaths(deaths_.count + 1, true);
  }
  values_.begin_checkpoint(all);
  saving_since_ = last_checkpoint_ = now_;
  wants_checkpoint_ = is_overdue_ = false;
  return true;
}

// All the work of the job's first so many seconds is on the shared filesystem.
void Master::secure(double seconds) {
  values_.end_checkpoint();
  saved_seconds_ = seconds;
  if (hooks_.run_progress != nullptr) hooks_.run_progress->secure();
}

// Saving comes before any other task.
void Master::save() {
  if (saving_since_ && !values_.in_checkpoint()) {
    saving_seconds_ += now_ - *saving_since_;
    saved_bytes_ += real(saving_bytes_);
    ++checkpoints_;
    ++records_;
    secure(*std::exchange(saving_since_, {}));
    if (now_ > kIntervalsOfALongLife * options_.checkpoint_seconds && checkpoints_ > 1) deaths_.count = 0;
    note_deaths(deaths_.count);
  }
  // The next job may be the large-memory node's, and need what a checkpoint leaves out.
  if (!saving_since_ && (leaving_ || is_checkpoint_due()))
    begin_checkpoint(leaving_ && leave_by_ == INFINITY && limits_.files_fit);
  for (auto rank = workers_.idle().begin(); saving_since_ && rank != workers_.idle().end();) {
    const std::optional<HeldShard> shard = values_.next_to_save(*rank);
    if (!shard) break;
    const Task task{.name = std::string(kSavingPrefix) + shard->name,
                    .stage = "checkpoint",
                    .place = Placement::kAnywhere};
    rank = assign(rank, task.doing(SaveShard{shard->name, shard->bytes / kLimbBytes}));
  }
  const bool stuck = now_ >= leave_by_ || (!workers_.working() && workers_.idle().empty());
  if (!leaving_ || (saving_since_ && !stuck)) return;
  has_top_ = false;
  end(*std::exchange(leaving_, {}));
}

bool Master::begin_leaving(const Ending& ending) {
  if (!has_top_ || !values_.holds_any()) return false;
  leaving_ = ending;
  changed_ = true;
  for (u64 rank = 0; rank < workers_.size(); ++rank) {
    if (workers_[rank].task && workers_[rank].task->operation != SaveShard::kOperation) cancel(rank);
  }
  return true;
}

}  // namespace pqrsa
