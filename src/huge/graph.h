// Expressions over stored integers, for the master. Each step is one task or many, as memory allows.
// B is 2^64. A step deletes its operands once it exists, unless they are marked as kept.
#pragma once

#include "huge/board.h"
#include "huge/stored.h"

namespace pqrsa {

// The same integer, for a step that is not its last use.
inline Stored kept(Stored x) {
  x.keep = true;
  return x;
}

// floor(value * B^shift), or minus that.
struct Term {
  Stored value;
  i64 shift = 0;
  bool negate = false;
  bool if_negative = false;  // Counts only if the first term's top limb is not zero.
};

struct Sum {
  u64 limbs = 0;  // The sum is taken modulo B^limbs.
  std::vector<Term> terms;
  i64 constant = 0;
  std::string
      estimate;  // An unchecked integer that went into the terms. It is made again if the check below fails.
  std::vector<Term>
      equals;  // If any, the result is checked against the residue of their sum, without shifts.
  std::vector<std::string> factors;  // Or against that of the product of these two, which must exist.
  std::optional<Node> part;          // A part file to receive it instead of shards.
};

class Graph {
 public:
  Graph(const Planner& planner, std::shared_ptr<const Board> board)
      : planner_(std::make_shared<const Planner>(planner)), board_(std::move(board)) {}

  // The same, with steps that are timed under this stage and level.
  Graph in_stage(const std::string& stage, u64 level = 0) const;

  Graph unbounded() const { return {planner_->unbounded(), board_}; }

  const Planner& planner() const { return *planner_; }
  const Board& board() const { return *board_; }
  u64 segment_limbs() const { return planner_->scratch().segment_limbs; }
  u64 range_limbs() const { return round_up(segment_limbs(), kMiB / kLimbBytes); }
  const std::string& stage() const { return stage_; }

  Stored product(const std::string& name, const Stored& a, const Stored& b) const;
  Stored sum(const std::string& name, const Sum& sum, u64 work = 0) const;

  // Limbs [first, first + count) of x.
  Stored slice(const std::string& name, const Stored& x, u64 first, u64 count, i64 constant = 0) const;

  // A task of this graph's stage, for any worker with that much memory.
  Task task(const std::string& name, u64 memory_bytes = 0) const;

 private:
  std::shared_ptr<const Planner> planner_;
  std::shared_ptr<const Board> board_;
  std::string stage_;
  u64 level_ = 0;
};

Nodes nodes_of(const std::vector<Stored>& values);
Nodes spent_of(const std::vector<Stored>& values);

// x, which is now not begun until these exist.
Stored after(const Nodes& before, Stored x);
// x, which now also deletes these when it exists.
Stored also_spending(Stored x, const Nodes& spent);

void add_sum_operations(Operations& operations, const Workshop& workshop);

}  // namespace pqrsa
