#include "engine/scratch_ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <sstream>

#include "files/system.h"
#include "store/shard.h"

namespace pqrsa {
namespace {

constexpr const char* kLedgerFolder = "work/reserved";

}  // namespace

std::string ScratchLedger::Share::file_name() const {
  return fmt::format("{}_{}_{}_{}_{:d}_{}", node, stage, way, bytes, sole, job);
}

ScratchLedger::ScratchLedger(Leases& leases, u64 budget_bytes)
    : leases_(leases), folder_(leases.run_dir() / kLedgerFolder), budget_bytes_(budget_bytes) {}

void ScratchLedger::look(double now) {
  by_node_.clear();
  looked_ = true;
  shared_ = false;
  for (const fs::path& path : list_folder(folder_)) {
    std::string words = path.filename();
    std::ranges::replace(words, '_', ' ');
    Share share;
    std::istringstream(words) >> share.node >> share.stage >> share.way >> share.bytes >> share.sole >>
        share.job;
    if (share.job.empty() || share.job.starts_with('.') || share.file_name() != path.filename()) continue;
    by_node_[share.node].push_back(share);
    if (share.job == leases_.job_id()) continue;
    if (leases_.is_alive(share.job, now)) {
      shared_ = true;
    } else if (dead_.insert(share.job).second) {  // What it was writing will be written again.
      remove_tree(leases_.run_dir() / temporaries_of(share.job));
    }
  }
  add_up();
}

void ScratchLedger::add_up() {
  total_bytes_ = sole_count_ = 0;
  for (const auto& [node, shares] : by_node_) {
    std::map<std::pair<u64, std::string>, u64> by_way;
    for (const Share& share : shares) {
      u64& bytes = by_way[{share.stage, share.way}];
      bytes = std::max(bytes, share.bytes);
    }
    for (const auto& [way, bytes] : by_way) total_bytes_ += bytes;
    if (std::ranges::any_of(shares, &Share::sole)) ++sole_count_;
  }
}

// The answer does not depend on who came first, which a listing cannot tell.
bool ScratchLedger::fits(const Share& share) const {
  u64 counted = 0;
  bool sole_counted = false;
  if (const auto shares = by_node_.find(share.node); shares != by_node_.end()) {
    for (const Share& other : shares->second) {
      if (other.stage != share.stage) continue;
      if (other.way != share.way) return false;
      counted = std::max(counted, other.bytes);
      sole_counted = sole_counted || other.sole;
    }
  }
  if (share.sole && sole_count_ > (sole_counted ? 1 : 0)) return false;
  return share.bytes == 0 || total_bytes_ - counted + std::max(counted, share.bytes) <= budget_bytes_;
}

bool ScratchLedger::is_listed(const Share& share) const {
  const auto shares = by_node_.find(share.node);
  return shares != by_node_.end() &&
         std::ranges::count(shares->second, share.file_name(), &Share::file_name) != 0;
}

bool ScratchLedger::reserve(const std::string& name, const Recipe::Scratch& scratch, double now) {
  const Share share{short_digest(name),
                    scratch.stage,
                    scratch.way,
                    std::min(scratch.held_bytes, budget_bytes_),
                    scratch.needed_bytes > scratch.held_bytes,
                    leases_.job_id()};
  const std::string file = share.file_name();
  if (!looked_) look(now);
  if (fits(share) && !is_listed(share)) {
    make_folders(folder_);
    const int code = error_of_change({folder_}, [&] { return system_calls().symlink(name, folder_ / file); });
    if (code != 0 && code != EEXIST && code != ENOENT) return true;  // The tasks will report a failing disk.
    unconfirmed_.insert(file);
    look(now);
  }
  if (!fits(share)) {
    if (unconfirmed_.contains(file)) remove(share);
    return false;
  }
  if (!is_listed(share)) return false;
  unconfirmed_.erase(file);
  held_.insert(file);
  return true;
}

void ScratchLedger::remove(const Share& share) {
  const std::string file = share.file_name();
  error_of(folder_, [&] { return system_calls().unlink(folder_ / file, 0); });
  held_.erase(file);
  unconfirmed_.erase(file);
  std::erase_if(by_node_[share.node], [&](const Share& other) { return other.file_name() == file; });
  add_up();
}

void ScratchLedger::release(const std::string& name, bool exists, double now) {
  if (!looked_) look(now);
  const std::string node = short_digest(name);
  std::erase_if(unconfirmed_, [&](const std::string& file) { return file.starts_with(node); });
  std::erase_if(held_, [&](const std::string& file) { return file.starts_with(node); });
  const auto shares = by_node_.find(node);
  if (shares == by_node_.end()) return;
  for (const Share& share : std::vector(shares->second)) {
    if (exists || share.job == leases_.job_id()) remove(share);
  }
}

void ScratchLedger::let_go() {
  held_.clear();
  for (const std::string& file : std::exchange(unconfirmed_, {}))
    error_of(folder_, [&] { return system_calls().unlink(folder_ / file, 0); });
  looked_ = false;
}

bool ScratchLedger::is_held(const Share& share, double now) {
  return share.job == leases_.job_id() ? held_.contains(share.file_name()) : leases_.is_alive(share.job, now);
}

// Anyone who can write in the run can make a link, so its target is not trusted to stay in the work folder.
void ScratchLedger::remove_litter(const Share& share, Recipe::Scratch::Litter litter) const {
  const fs::path& run_dir = leases_.run_dir();
  const std::string name = link_target(folder_ / share.file_name());
  std::error_code unknown;
  const std::string work = fs::weakly_canonical(run_dir / kWorkFolder, unknown).string() + "/";
  if (unknown || !fs::weakly_canonical(run_dir / name, unknown).string().starts_with(work)) return;
  FolderShelf shelf(run_dir);
  for (const std::string& folder : litter(name, share.way)) shelf.remove(folder);
  if (!shelf.surely_has(name)) shelf.remove(parts_of(name));
}

bool ScratchLedger::clear_abandoned(Recipe::Scratch::Litter litter, double now) {
  bool cleared = false;
  for (const auto& [node, shares] : std::map(by_node_)) {
    for (const Share& share : shares) {
      if (is_held(share, now)) continue;
      const auto keeps_files = [&](const Share& other) {
        return other.stage == share.stage && is_held(other, now);
      };
      if (std::ranges::none_of(shares, keeps_files)) remove_litter(share, litter);
      remove(share);
      cleared = true;
    }
  }
  return cleared;
}

}  // namespace pqrsa
