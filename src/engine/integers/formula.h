// What a step on stored integers computes, and how that is checked, as a worker is told. B is 2^64.
#pragma once

#include <mutex>

#include "engine/integers/stored.h"
#include "engine/scheduling/job.h"
#include "math/arith/ntt_plan.h"

namespace pqrsa {

// Limbs [first, first + limbs) of a stored integer, which is zero beyond both its ends.
struct LimbSlice {
  std::string name;
  i64 first = 0;
  u64 limbs = 0;
  bool complement = false;  // It stands for B^limbs - 1 less that.
  std::string kept_in;      // If not empty, a folder in which its tiles may stay for other products.

  // Its limbs from `at` on. Those past its end are zero.
  void read(Limbs out, u64 at, Operand& operand) const;
  bool operator==(const LimbSlice&) const = default;
};
PQRSA_RECORD(LimbSlice, name, first, limbs, complement, kept_in)

// floor(value * B^shift), or minus that.
struct Summand {
  std::string name;
  u64 limbs = 0;
  i64 shift = 0;
  bool negate = false;
};
PQRSA_RECORD(Summand, name, limbs, shift, negate)

// Adds summands and a constant to an integer that is made in runs. Threads may share one.
class Adder {
 public:
  Adder(const TaskEnvironment& env, std::vector<Summand> summands, i64 constant);

  // For the run that starts at limb `first`. Returns the carry out, which is never negative: what is
  // subtracted is added as its complement, plus 1 in the first run.
  u64 add_to(Limbs run, u64 first);

 private:
  std::shared_ptr<Operand> open(const std::string& name);

  const TaskEnvironment& env_;
  std::vector<Summand> summands_;
  i64 constant_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Operand>> open_;
};

std::vector<std::string> names_of(const std::vector<Summand>& summands);

// How many limbs of these fall within the first `limbs` of a sum.
u64 limbs_within(const std::vector<Summand>& summands, u64 limbs);

// What an integer must equal, which gives its residue. With no factors and no terms it is unchecked.
struct CheckEquation {
  std::vector<Summand> factors;  // In pairs, whose products are added, or subtracted if the first is negated.
  std::vector<Summand> terms;    // No shift is negative.
  std::vector<std::string> estimates;  // The unchecked integers that went into it, and their folders.

  std::optional<ExpectedResidue> expected_residue(const TaskEnvironment& env) const;
  // After a failed check: the fault of an operand, or else this one. The estimates are suspects of either.
  BadShard investigate(const TaskEnvironment& env, const BadShard& fault) const;
};
PQRSA_RECORD(CheckEquation, factors, terms, estimates)

// Which part of a product a step gives.
enum class ProductPart {
  kWhole,
  // These two are estimates: a window, whose check is left to the step that uses it. Before it is rounded
  // down, the first is up to 2^-62 too small, and the second off by that much either way.
  kWindow,
  kMiddle,  // The first factor ends with the window, which starts kWindowGuardLimbs above the second's
            // length.
  kRest,    // The addend less the product, which is known to fit.
};

struct ProductSizes {
  u64 long_limbs = 0, short_limbs = 0, product_limbs = 0;
  ProductPart part = ProductPart::kWhole;
  u64 first = 0;                // Of a window.
  u64 terms = 1, operands = 2;  // The products that are added, and their distinct factors.

  u64 covered_limbs() const;  // By a transform that does not wrap around.
  NttPlan transform() const;
  u64 whole_bytes() const;  // The memory for it as one task.
  // That many transforms of its size, in products of two equal lengths.
  Cost::Products work(double transforms) const;
  bool operator==(const ProductSizes&) const = default;
};

// A part of a * b or of a * b + c * d, with addends, modulo B^limbs.
struct Formula {
  ProductPart part = ProductPart::kWhole;
  std::vector<LimbSlice> factors;  // Those of a checked part are whole integers.
  u64 first = 0, limbs = 0;
  std::vector<Summand> addends;
  i64 constant = 0;
  std::vector<std::string> estimates;  // As in CheckEquation.

  // The distinct factors.
  std::vector<LimbSlice> operands() const;
  u64 operand_of(u64 factor) const;
  std::vector<std::string> names() const;  // Of the factors and addends.
  ProductSizes sizes() const;
  CheckEquation identity() const;
};
PQRSA_RECORD(Formula, part, factors, first, limbs, addends, constant, estimates)

// A check of many tasks together cannot tell which was wrong. So when they are done again, each is computed
// twice, once without the vector units, and a node that disagrees with itself is found out.

// This mark stands for every estimate of the run.
constexpr const char* kDoubleCheckEstimates = "work/doubted";

// An empty file, whose name says all.
void leave_mark(const Store& store, const std::string& mark);

class DoubleCheck {
 public:
  // Calls `compute` once, or twice if the mark exists.
  void watch(const Store& store, const std::string& mark, const std::function<void()>& compute);

  // All that `compute` makes goes through here, with its place, from any thread and in any order.
  ConstLimbs see(ConstLimbs limbs, u64 place = 0);
  // False the first time of two. Throws WrongResult if the second time differs.
  bool may_publish(const std::string& name);

 private:
  std::mutex mutex_;
  std::optional<Digest> seen_, first_;
};

}  // namespace pqrsa
