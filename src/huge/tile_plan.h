// How a product that fits no worker is cut into tasks. Plans and tiles are scratch, not a stored format.
//
// As a matrix, it takes three passes. Columns: each task transforms a block of one operand's columns, modulo
// every prime. Rows: each task multiplies some rows. Runs: each task transforms a block of columns back, and
// has one run of the product for each row. Every task writes one file, and the next pass reads one contiguous
// slice of each.
//
// If one operand is short, there are no tiles: each task multiplies it by a chunk of the other, and has one
// run.
#pragma once

#include <optional>

#include "arith/ntt_plan.h"
#include "store/integer.h"

namespace pqrsa {

PQRSA_RECORD(NttPlan, primes, digit_bits, rows, row_values, used_rows)

enum class Pass { kColumns, kRows, kRuns };

struct TilePlan {
  u64 scheme = 1;  // Changes whenever tiles would mean something else.
  u64 long_limbs = 0, short_limbs = 0, product_limbs = 0;

  u64 chunk_limbs = 0;  // Zero for a matrix.

  NttPlan matrix;
  u64 block_values = 0;  // Columns to a task.
  u64 task_lines = 0;    // Lines to a task. A line is one row modulo one prime.

  // The plan with the fewest tasks that need at most this much memory, if the task count stays reasonable.
  static std::optional<TilePlan> choose(u64 long_limbs, u64 short_limbs, u64 product_limbs, u64 memory_bytes);

  std::string digest() const;

  u64 blocks() const { return matrix.row_values / block_values; }
  u64 lines() const { return matrix.primes * matrix.used_rows; }
  u64 lines_of_task(u64 task) const { return std::min(task_lines, lines() - task * task_lines); }

  // Of one line of one block, in a tile: fully reduced values of 48 bits, in the same order for every kernel.
  u64 slice_limbs() const { return block_values / kNttGroup * kNttPrimeBits; }

  // One block of columns, as a matrix of its own.
  NttPlan block() const;

  SegmentLayout layout() const;
  u64 tasks(Pass pass) const;
  u64 all_tasks() const { return tasks(Pass::kColumns) + tasks(Pass::kRows) + tasks(Pass::kRuns); }
  u64 memory_bytes() const;

  // The most that its tiles and the product hold on disk at once.
  u64 scratch_bytes() const;
  // The same where spent tiles wait out a visibility delay.
  u64 peak_bytes() const { return scratch_bytes() + (chunk_limbs != 0 ? 0 : product_limbs * kLimbBytes); }
};
PQRSA_RECORD(TilePlan, scheme, long_limbs, short_limbs, product_limbs, chunk_limbs, matrix, block_values,
             task_lines)

// About the least --memory with which a product of these operands can be cut into tiles, on any threads.
u64 least_memory_for_tiles(u64 long_limbs, u64 short_limbs);

// The names of a product's plan and tiles.
struct TileNames {
  std::string product, digest;

  static std::string all_of(const std::string& product) { return product + ".tiles"; }
  static std::string plan_of(const std::string& product) { return all_of(product) + "/plan.json"; }

  // Exists once the product has failed its check.
  std::string doubt() const { return all_of(product) + "/doubted"; }
  std::string folder(Pass pass) const;
  std::string tile(Pass pass, u64 task) const;
};

}  // namespace pqrsa
