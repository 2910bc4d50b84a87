#include "huge/planner.h"

#include <algorithm>
#include <sstream>

#include "base/clock.h"
#include "store/shelf.h"

namespace pqrsa {
namespace {

// Holds the Unix time at which the run began to wait for the large-memory node. It goes when that node comes.
constexpr const char* kWaitFile = "work/big-node-wait";

// What that node turned out to hold, for runs that were not told.
constexpr const char* kCapacityFile = "work/big-node-memory";

template <class Number>
bool read_number(Number& number, const fs::path& path) {
  return static_cast<bool>(std::istringstream(read_note(path).value_or("")) >> number);
}

constexpr u64 kLeastSliceBytes = 48 * kKiB;

// For the same memory, a tile task moves about four times the bytes that a whole product does.
constexpr u64 kTileSliceShare = 4;

// Tiles are not made smaller than this just to give every worker some.
constexpr u64 kLeastSharedTileBytes = 64 * kMiB;

}  // namespace

u64 time_slice_bytes(double seconds, double product_bytes_per_second) {
  constexpr double kAssumedIoBytesPerSecond = 5e8;
  constexpr double kMemoryPerProductByte = 6.4;
  const double product_bytes = seconds / (1 / product_bytes_per_second + 2 / kAssumedIoBytesPerSecond);
  return static_cast<u64>(std::clamp(kMemoryPerProductByte * product_bytes, real(kLeastSliceBytes), 0x1p62));
}

BigNodePolicy big_node_policy(const Settings& settings) {
  return {.designated = settings.as_big_node || !settings.big_node.empty() ||
                        settings.big_memory_bytes != 0 || settings.big_levels != 0,
          .memory_bytes = RankMemory{settings.big_memory_bytes}.task_bytes(),
          .levels = settings.big_levels,
          .wait_seconds = settings.big_wait_seconds};
}

Planner::Planner(const Fleet& fleet, const BigNodePolicy& policy, fs::path run_dir,
                 const ScratchPolicy& scratch)
    : policy_(policy), scratch_(scratch), run_dir_(std::move(run_dir)), workers_(fleet.size()) {
  u64 big_bytes = 0;
  for (const WorkerInfo& worker : fleet) {
    u64& largest = worker.big ? big_bytes : ordinary_bytes_;
    largest = std::max(largest, std::min(worker.memory_bytes, worker.slice_bytes));
    shared_tile_bytes_ =
        std::min({shared_tile_bytes_, worker.memory_bytes, worker.slice_bytes / kTileSliceShare});
    most_memory_bytes_ = std::max(most_memory_bytes_, worker.memory_bytes);
  }
  big_present_ = big_bytes != 0;
  big_node_alone_ = std::ranges::all_of(fleet, &WorkerInfo::big_only);
  if (!big_present_) {
    if (policy_.memory_bytes == 0) read_number(policy_.memory_bytes, run_dir_ / kCapacityFile);
    return;
  }
  make_folders(run_dir_ / kWorkFolder);
  replace_text(run_dir_ / kCapacityFile, std::to_string(big_bytes) + "\n", Access::kUmask);
  policy_.memory_bytes = big_bytes;
  if (ordinary_bytes_ == 0) ordinary_bytes_ = big_bytes;
  FolderShelf(run_dir_).remove(kWaitFile);
}

Planner Planner::unbounded() const {
  Planner planner = *this;
  planner.scratch_.product_bytes = UINT64_MAX;
  return planner;
}

double Planner::end_of_wait() const {
  const fs::path path = run_dir_ / kWaitFile;
  double since = 0;
  if (!read_number(since, path)) {
    since = std::floor(unix_seconds());
    make_folders(path.parent_path());
    replace_text(path, std::to_string(since) + "\n", Access::kUmask);
  }
  return since + policy_.wait_seconds;
}

bool Planner::place(Task& task, bool reserved, bool tiled) const {
  const bool ordinary = fits_ordinary_worker(task.memory_bytes);
  const bool fits_big =
      policy_.designated && (policy_.memory_bytes == 0 || task.memory_bytes <= policy_.memory_bytes);
  if (fits_big && (reserved || !ordinary) && (big_present_ || !tiled)) {
    const double until = big_present_ ? 0 : end_of_wait();
    if (big_present_ || unix_seconds() < until) {
      task.place = Place::kBigNode;
      task.reserved_until = until;
      return true;
    }
  }
  task.place = Place::kAnywhere;
  return ordinary;
}

std::vector<u64> Planner::tile_budgets(u64 whole_bytes) const {
  std::vector<u64> budgets{
      std::min(shared_tile_bytes_, std::max(kLeastSharedTileBytes, whole_bytes / (2 * workers_)))};
  while (budgets.back() < most_memory_bytes_)
    budgets.push_back(std::min(2 * budgets.back(), most_memory_bytes_));
  return budgets;
}

}  // namespace pqrsa
