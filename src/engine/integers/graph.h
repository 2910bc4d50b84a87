// Expressions over stored integers, for the master. Each step is one task or many, as memory allows.
// B is 2^64. A step deletes its operands once it exists, unless they are marked as kept.
#pragma once

#include "engine/integers/plan_store.h"

namespace pqrsa {

// The same integer, for a step that is not its last use.
inline Stored kept(Stored x) {
  x.keep = true;
  return x;
}

// A factor that is read from a stored integer as a LimbSlice says, without a copy.
struct View {
  Stored value;
  i64 first = 0;
  u64 limbs = value.limbs;
  bool complement = false;
  std::string kept_in;  // Whoever names this folder also spends it.

  LimbSlice window() const { return {value.node.name, first, limbs, complement, kept_in}; }
};

// floor(value * B^shift), or minus that.
struct Term {
  Stored value;
  i64 shift = 0;
  bool negate = false;

  Summand summand() const { return {value.node.name, value.limbs, shift, negate}; }
};

// As a Formula.
struct Product {
  ProductPart part = ProductPart::kWhole;
  std::vector<View> factors;
  u64 first = 0, limbs = 0;
  std::vector<Term> addends;
  i64 constant = 0;
  std::vector<std::string> estimates;

  static Product of(const Stored& a, const Stored& b, u64 limbs) {
    return {.factors = {{a}, {b}}, .limbs = limbs};
  }
  // Limbs [first, first + limbs) of x times the factor. It takes a transform as long as those and the factor.
  static Product middle(const Stored& x, const View& factor, i64 first, u64 limbs);

  Formula formula() const;
  std::vector<Stored> inputs() const;
};

struct Sum {
  u64 limbs = 0;  // The sum is taken modulo B^limbs.
  std::vector<Term> terms;
  i64 constant = 0;
  bool checked = false;  // Against the terms' residues. Then there is no constant, and no shift is negative.
  CheckEquation identity;          // Or against this.
  std::optional<Node> comparison;  // If it finds its first integer the smaller, the last term is left out.
  std::optional<Node> part;        // A part file to receive it instead of shards.
};

class Graph {
 public:
  Graph(const Planner& planner, std::shared_ptr<const PlanStore> plan_store)
      : planner_(std::make_shared<const Planner>(planner)), plan_store_(std::move(plan_store)) {}

  // The same, with steps that are timed under this stage and level. `abreast` like them can run at once.
  Graph in_stage(const std::string& stage, u64 level = 0, u64 abreast = 1) const;

  Graph unbounded() const;
  // The same, whose integers checkpoints save only if the budget has that many spare lengths of N.
  Graph saved_from(u64 spare_lengths) const;
  // The same, where this integer is a file from the start.
  Graph with_file(const std::string& name) const;

  const Planner& planner() const { return *planner_; }
  const PlanStore& plan_store() const { return *plan_store_; }
  u64 segment_limbs() const { return planner_->scratch().segment_limbs; }
  u64 range_limbs() const { return round_up(segment_limbs(), kMiB / kLimbBytes); }
  const std::string& stage() const { return stage_; }
  u64 abreast() const { return abreast_; }

  Stored product(const std::string& name, const Product& product) const;
  Stored product(const std::string& name, const Stored& a, const Stored& b) const {
    return product(name, Product::of(a, b, a.limbs + b.limbs));
  }
  Stored sum(const std::string& name, const Sum& sum, u64 work = 0) const;

  // A copy of limbs [first, first + count) of x.
  Stored slice(const std::string& name, const Stored& x, u64 first, u64 count) const;

  // A task of this graph's stage, for any worker with that much memory.
  Task task(const std::string& name, u64 memory_bytes = 0) const;

  // One that computes an integer, which may stay on its rank.
  Task integer_task(const std::string& name, u64 memory_bytes = 0) const;

  // Room for a recipe.
  Recipe::Scratch reservation(u64 bytes) const;

 private:
  std::shared_ptr<const Planner> planner_;
  std::shared_ptr<const PlanStore> plan_store_;
  std::string stage_, file_;
  bool saved_ = true;
  u64 level_ = 0, abreast_ = 1;
};

Nodes nodes_of(const std::vector<Stored>& values);
Nodes spent_of(const std::vector<Stored>& values);

// x, which is now not begun until these exist.
Stored after(const Nodes& before, Stored x);
// x, which now also deletes these when it exists.
Stored also_spending(Stored x, const Nodes& spent);

void add_sum_operations(Operations& operations, const TaskEnvironment& env);

// These two use the plan store of a real run, which is a few files in its work folder.

// Notes there whether this fleet has the large-memory node, or else reads how much that node holds.
Graph graph_in_run(const fs::path& run_dir, const Fleet& fleet, BigNodePolicy policy,
                   const ScratchPolicy& scratch = {});

// Of the work of a product that does not exist yet, how much its tiles have done.
u64 product_progress(const fs::path& run_dir, const std::string& name, u64 work);

}  // namespace pqrsa
