#include "huge/tile_plan.h"

#include <fmt/format.h>

#include <bit>

#include "arith/multiply.h"
#include "run/rank_memory.h"

namespace pqrsa {
namespace {

// Each task of one pass opens every file of the pass before, and one task follows the carry through every
// run.
constexpr u64 kMostTasksInPass = u64{1} << 14;
constexpr u64 kMostChunks = u64{1} << 17;
constexpr u64 kJoinBytesPerRun = 256;
constexpr u64 kRunsThatAlwaysFit = u64{1} << 16;

// A chunk also costs two products of the short operand's size, which must stay a small share.
constexpr u64 kLeastChunkRatio = 4;
constexpr u64 kLeastChunkLimbs = 64;

// With this many rows, truncation wastes 6% at most.
constexpr u64 kWantedRows = 32;

u64 chunk_bytes(u64 chunk_limbs, u64 short_limbs) {
  return (2 * chunk_limbs + 5 * short_limbs) * kLimbBytes + multiply_scratch_bytes(chunk_limbs, short_limbs);
}

u64 rows_bytes(const TilePlan& plan) {
  return plan.task_lines * (2 * plan.matrix.row_values * sizeof(double) + plan.slice_limbs() * kLimbBytes);
}

// The planes, and beside them first a slice of each line and then the runs. The columns pass needs less.
u64 runs_bytes(const TilePlan& plan) {
  const u64 runs_limbs = plan.matrix.used_rows * (plan.block().row_limbs() + kNttCarryLimbs);
  return plan.lines() * plan.block_values * sizeof(double) +
         std::max(runs_limbs, plan.task_lines * plan.slice_limbs()) * kLimbBytes;
}

bool choose_chunks(TilePlan& plan, u64 memory_bytes) {
  const u64 least = std::max(kLeastChunkLimbs, kLeastChunkRatio * plan.short_limbs);
  if (plan.long_limbs < least) return false;
  // Three leading bits are fine enough, and leave a length that shards' blocks divide.
  for (u64 limbs = std::bit_floor(plan.long_limbs); limbs >= least; limbs -= std::bit_floor(limbs - 1) / 4) {
    if (chunk_bytes(limbs, plan.short_limbs) > memory_bytes) continue;
    if (ceil_div(plan.product_limbs, limbs) > kMostChunks) return false;
    plan.chunk_limbs = limbs;
    return true;
  }
  return false;
}

bool fit_matrix(TilePlan& plan, u64 memory_bytes) {
  plan.task_lines = 1;
  plan.block_values = plan.matrix.row_values;
  while (plan.block_values > kNttGroup && plan.memory_bytes() > memory_bytes) plan.block_values /= 2;
  if (plan.memory_bytes() > memory_bytes) return false;
  const u64 most_lines = std::min(memory_bytes / rows_bytes(plan), plan.matrix.used_rows);
  plan.task_lines = ceil_div(plan.lines(), ceil_div(plan.lines(), most_lines));
  return std::max(plan.blocks(), plan.tasks(Pass::kRows)) <= kMostTasksInPass &&
         plan.layout().runs() <= std::max(kRunsThatAlwaysFit, memory_bytes / kJoinBytesPerRun);
}

// More rows are needed until two fit a task, with room to spare; fewer only if a task cannot hold a narrow
// block.
bool choose_matrix(TilePlan& plan, u64 memory_bytes) {
  const NttPlan whole = NttPlan::whole(plan.long_limbs, plan.short_limbs);
  const u64 needed_rows = std::bit_ceil(ceil_div(whole.length() * (2 * sizeof(double) + 1), memory_bytes));
  for (u64 rows = std::min(std::max(kWantedRows, needed_rows), whole.length() / kNttGroup); rows >= 2;
       rows /= 2) {
    plan.matrix = whole.with_rows(rows, plan.long_limbs + plan.short_limbs);
    if (fit_matrix(plan, memory_bytes)) return true;
  }
  return false;
}

}  // namespace

std::optional<TilePlan> TilePlan::choose(u64 long_limbs, u64 short_limbs, u64 product_limbs,
                                         u64 memory_bytes) {
  TilePlan plan{.long_limbs = long_limbs, .short_limbs = short_limbs, .product_limbs = product_limbs};
  if (choose_chunks(plan, memory_bytes) || choose_matrix(plan, memory_bytes)) return plan;
  return std::nullopt;
}

std::string TilePlan::digest() const {
  constexpr u64 kDigits = 12;
  return to_hex(Sha256().add("pqrsa tile plan\n").add(Document(*this).text()).finish()).substr(0, kDigits);
}

NttPlan TilePlan::block() const {
  NttPlan plan = matrix;
  plan.row_values = block_values;
  return plan;
}

SegmentLayout TilePlan::layout() const {
  return {product_limbs, chunk_limbs != 0 ? chunk_limbs : block().row_limbs(), tasks(Pass::kRuns), digest()};
}

u64 TilePlan::tasks(Pass pass) const {
  if (chunk_limbs != 0) return pass == Pass::kRuns ? ceil_div(product_limbs, chunk_limbs) : 0;
  if (pass == Pass::kRows) return ceil_div(lines(), task_lines);
  return pass == Pass::kColumns ? 2 * blocks() : blocks();
}

u64 TilePlan::memory_bytes() const {
  return chunk_limbs != 0 ? chunk_bytes(chunk_limbs, short_limbs)
                          : std::max(rows_bytes(*this), runs_bytes(*this));
}

// The product begins only when both operands' columns are spent.
u64 TilePlan::scratch_bytes() const {
  return (chunk_limbs != 0 ? product_limbs : 3 * lines() * blocks() * slice_limbs()) * kLimbBytes;
}

u64 least_memory_for_tiles(u64 long_limbs, u64 short_limbs) {
  u64 bytes = 64 * kKiB;
  while (!TilePlan::choose(long_limbs, short_limbs, long_limbs + short_limbs, bytes)) bytes += bytes / 8;
  return ample_rank_bytes(bytes);
}

std::string TileNames::folder(Pass pass) const {
  return fmt::format("{}/{}-{}", all_of(product), digest, pass == Pass::kColumns ? "columns" : "rows");
}

std::string TileNames::tile(Pass pass, u64 task) const {
  if (pass == Pass::kRuns) return SegmentLayout{.prefix = digest}.segment_name(product, task);
  return fmt::format("{}/{:05}.h5", folder(pass), task);
}

}  // namespace pqrsa
