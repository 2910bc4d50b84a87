#include "engine/integers/tile_plan.h"

#include <fmt/format.h>

#include <bit>

#include "math/arith/multiply.h"
#include "storage/run/settings.h"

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

// A parcel stays in the cache while it is sealed, and is long enough for a fast network.
constexpr u64 kMostParcelValues = u64{1} << 17;

// An exchange also holds the parcels that a task has asked for, and those that it reads for other ranks.
u64 with_transfers(const TilePlan& plan, u64 bytes) {
  return plan.exchanged ? bytes + bytes / 4 + plan.parcel_bytes() : bytes;
}

bool choose_chunks(TilePlan& plan, u64 memory_bytes) {
  const ProductSizes& sizes = plan.sizes;
  const u64 least = std::max(kLeastChunkLimbs, kLeastChunkRatio * sizes.short_limbs);
  if (sizes.part != ProductPart::kWhole || sizes.terms != 1 || sizes.long_limbs < least) return false;
  // Three leading bits are fine enough, and leave a length that shards' blocks divide.
  for (u64 limbs = std::bit_floor(sizes.long_limbs); limbs >= least; limbs -= std::bit_floor(limbs - 1) / 4) {
    if (chunk_bytes(limbs, sizes.short_limbs) > memory_bytes) continue;
    if (ceil_div(sizes.product_limbs, limbs) > kMostChunks) return false;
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
  // The rows of an exchange are multiplied when the ranks are fullest, so their tasks take half the memory.
  const u64 fitting = memory_bytes / (plan.exchanged ? 2 : 1) / plan.memory_bytes(Pass::kRows);
  const u64 most_lines = std::clamp<u64>(fitting, 1, plan.matrix.used_rows);
  plan.task_lines = ceil_div(plan.round_lines(), ceil_div(plan.round_lines(), most_lines));
  return std::max(plan.blocks(), plan.tasks(Pass::kRows)) <= kMostTasksInPass &&
         plan.layout().runs() <= std::max(kRunsThatAlwaysFit, memory_bytes / kJoinBytesPerRun);
}

// More rows are needed until a line of each operand fits a task, with room to spare; fewer only if a task
// cannot hold a narrow block. A square gets the matrix of a product, so that the two can share an operand's
// tiles.
bool choose_matrix(TilePlan& plan, u64 memory_bytes) {
  const ProductSizes& sizes = plan.sizes;
  const NttPlan whole = sizes.transform();
  const u64 line_bytes = (std::max<u64>(2, sizes.operands) * sizeof(double) + 1) * (plan.exchanged ? 3 : 1);
  const u64 needed_rows = std::bit_ceil(ceil_div(whole.length() * line_bytes, memory_bytes));
  for (u64 rows = std::min(std::max(kWantedRows, needed_rows), whole.length() / kNttGroup); rows >= 2;
       rows /= 2) {
    plan.matrix =
        whole.with_rows(rows, sizes.part == ProductPart::kRest ? whole.limbs() : sizes.covered_limbs());
    if (fit_matrix(plan, memory_bytes)) return true;
  }
  return false;
}

}  // namespace

std::optional<TilePlan> TilePlan::choose(const ProductSizes& sizes, u64 memory_bytes) {
  TilePlan plan{.sizes = sizes};
  if (choose_chunks(plan, memory_bytes) || choose_matrix(plan, memory_bytes)) return plan;
  return std::nullopt;
}

std::optional<TilePlan> TilePlan::choose_exchange(const ProductSizes& sizes, u64 memory_bytes, u64 rounds) {
  TilePlan plan{.sizes = sizes, .exchanged = true, .rounds = rounds};
  return choose_matrix(plan, memory_bytes) ? std::optional(plan) : std::nullopt;
}

std::string TilePlan::digest() const {
  constexpr u64 kDigits = 12;
  return to_hex(Sha256().add("pqrsa tile plan\n").add(Document(*this).text()).finish()).substr(0, kDigits);
}

u64 TilePlan::tasks(Pass pass) const {
  if (chunk_limbs != 0) return pass == Pass::kRuns ? ceil_div(sizes.product_limbs, chunk_limbs) : 0;
  if (pass == Pass::kRows) return rounds * ceil_div(round_lines(), task_lines);
  return pass == Pass::kColumns ? rounds * sizes.operands * blocks() : blocks();
}

TilePlan::Lines TilePlan::lines_of(u64 rows_task) const {
  const u64 each = round_tasks(Pass::kRows), within = rows_task % each * task_lines;
  return {rows_task / each * round_lines() + within, std::min(task_lines, round_lines() - within)};
}

u64 TilePlan::slices(Pass pass, u64 task) const {
  return pass == Pass::kColumns ? round_lines() : (pass == Pass::kRows ? lines_of(task).count * blocks() : 0);
}

u64 TilePlan::slice_parcels() const { return ceil_div(block_values, kMostParcelValues); }
u64 TilePlan::parcel_bytes() const {
  return slice_limbs() / slice_parcels() * kLimbBytes + sizeof(ParcelSeal);
}

NttPlan TilePlan::block() const {
  NttPlan plan = matrix;
  plan.row_values = block_values;
  return plan;
}

u64 TilePlan::first_run() const {
  return chunk_limbs != 0 ? 0
                          : (sizes.first - std::min(sizes.first, kWindowGuardLimbs)) / block().row_limbs();
}

SegmentLayout TilePlan::layout() const {
  const u64 run_limbs = chunk_limbs != 0 ? chunk_limbs : block().row_limbs(),
            skip = sizes.first - first_run() * run_limbs;
  return {skip + sizes.product_limbs, run_limbs, tasks(Pass::kRuns), digest(), skip};
}

// Each pass has room for some packed slices. Columns hold one plane and its digits; rows a line of each
// operand; and runs all planes, then beside them the runs with an addend's.
u64 TilePlan::memory_bytes(Pass pass) const {
  if (chunk_limbs != 0) return chunk_bytes(chunk_limbs, sizes.short_limbs);
  const u64 packed = task_lines * slice_limbs(), run_limbs = block().row_limbs() + kNttCarryLimbs;
  if (pass == Pass::kColumns)
    return (block().used_values() + matrix.used_rows * run_limbs + packed) * kLimbBytes;
  return with_transfers(
      *this, kLimbBytes * (pass == Pass::kRows ? task_lines * sizes.operands * matrix.row_values + packed
                                               : lines() * block_values +
                                                     std::max((matrix.used_rows + 1) * run_limbs, packed)));
}

// The last round holds the most: the rows of those before it, and its own columns. Each rows task frees at
// least as much as it leaves.
u64 TilePlan::pooled_bytes(Pass pass) const {
  const u64 of_round = held_bytes(round_lines() * blocks());
  return of_round * (pass == Pass::kRuns ? rounds : rounds - 1 + sizes.operands);
}

// The product begins only when the operands' columns are spent.
u64 TilePlan::scratch_bytes() const {
  if (chunk_limbs != 0 || exchanged) return sizes.product_limbs * kLimbBytes;
  return (sizes.operands + 1) * lines() * blocks() * slice_limbs() * kLimbBytes;
}

u64 TilePlan::peak_bytes() const {
  return scratch_bytes() + (chunk_limbs != 0 || exchanged ? 0 : sizes.product_limbs * kLimbBytes);
}

u64 least_memory_for_tiles(u64 long_limbs, u64 short_limbs) {
  u64 bytes = 64 * kKiB;
  while (!TilePlan::choose({long_limbs, short_limbs, long_limbs + short_limbs}, bytes)) bytes += bytes / 8;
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
