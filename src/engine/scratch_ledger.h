// How the jobs on one run keep to its scratch budget together. Space is reserved for a node, not for a job:
// jobs that make it in the same way share the reservation, and one that would make it another way waits.
//
// Each holder of a reservation has a symbolic link whose name says all about it, so one listing shows the
// whole ledger and no stale name matters. A job first makes its link and then lists. It goes ahead only if
// that listing shows its own link and is within the budget. So of two jobs that race, at least one sees the
// other.
//
// A reservation outlives its holders, as their files do. The next job takes it up, or clears it away.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/leases.h"
#include "engine/task.h"

namespace pqrsa {

// Times are those of the leases.
class ScratchLedger {
 public:
  ScratchLedger(Leases& leases, u64 budget_bytes);

  // Reads what the other jobs have reserved.
  void look(double now);
  // Whether the last look showed a living job other than this one.
  bool shared() const { return shared_; }

  // False if it must wait. Ask again after the next look.
  bool reserve(const std::string& name, const Recipe::Scratch& scratch, double now);
  // The node is needed no more, and what it spent is deleted. If it `exists`, that goes for every job.
  void release(const std::string& name, bool exists, double now);
  // This job holds its reservations no longer, until it asks for them again.
  void let_go();

  // Whether it waits for a listing to show its own link.
  bool in_doubt() const { return !unconfirmed_.empty(); }
  // Deletes the reservations that nobody holds, with their files. Returns whether there were any.
  bool clear_abandoned(Recipe::Scratch::Litter litter, double now);

 private:
  struct Share {
    std::string node;  // A digest of its name.
    u64 stage = 0;
    std::string way;
    u64 bytes = 0;
    bool sole = false;  // It will need more, which only one at a time may count on.
    std::string job;

    std::string file_name() const;
  };

  bool fits(const Share& share) const;
  bool is_listed(const Share& share) const;
  bool is_held(const Share& share, double now);
  void remove(const Share& share);
  void remove_litter(const Share& share, Recipe::Scratch::Litter litter) const;
  void add_up();

  Leases& leases_;
  fs::path folder_;
  u64 budget_bytes_;
  std::map<std::string, std::vector<Share>> by_node_;
  u64 total_bytes_ = 0, sole_count_ = 0;
  std::set<std::string> held_, unconfirmed_;  // This job's links.
  std::set<std::string> dead_;                // Jobs whose temporary files have been removed.
  bool looked_ = false, shared_ = false;
};

}  // namespace pqrsa
