// How a product that fits no worker is cut into tasks. Plans and tiles are scratch, not a stored format.
//
// As a matrix, it takes three passes. Columns: each task transforms a block of one operand's columns. Rows:
// each task multiplies some rows. Runs: each task transforms a block of columns back, and has one run of the
// product for each row. Every task leaves one tile, and the next pass reads one contiguous part of each.
//
// If one operand of a whole product is short, there are no tiles: each task multiplies it by a chunk of the
// other, and has one run.
#pragma once

#include <optional>

#include "engine/integers/formula.h"
#include "engine/scheduling/task.h"

namespace pqrsa {

PQRSA_RECORD(NttPlan, primes, digit_bits, rows, row_values, used_rows)
PQRSA_RECORD(ProductSizes, long_limbs, short_limbs, product_limbs, part, first, terms, operands)

enum class Pass { kColumns, kRows, kRuns };

struct TilePlan {
  u64 scheme = 2;  // Changes whenever tiles would mean something else.
  ProductSizes sizes;

  u64 chunk_limbs = 0;  // Zero for a matrix.

  NttPlan matrix;
  u64 block_values = 0;  // Columns to a task.
  u64 task_lines = 0;    // Lines to a task. A line is one row modulo one prime.

  // Whether ranks hold the tiles, instead of files. Then the first two passes may take the primes in several
  // rounds, which holds less at once, and reads the operands again for each.
  bool exchanged = false;
  u64 rounds = 1;

  // The plan with the fewest tasks that need at most this much memory, if the task count stays reasonable.
  static std::optional<TilePlan> choose(const ProductSizes& sizes, u64 memory_bytes);
  // The same for an exchange, which is always a matrix.
  static std::optional<TilePlan> choose_exchange(const ProductSizes& sizes, u64 memory_bytes, u64 rounds);

  std::string digest() const;

  u64 blocks() const { return matrix.row_values / block_values; }
  u64 lines() const { return matrix.primes * matrix.used_rows; }
  u64 round_lines() const { return lines() / rounds; }

  // Of all rounds. Columns go by round, then operand, then block.
  u64 tasks(Pass pass) const;
  u64 round_tasks(Pass pass) const { return tasks(pass) / rounds; }
  u64 all_tasks() const { return tasks(Pass::kColumns) + tasks(Pass::kRows) + tasks(Pass::kRuns); }

  struct Lines {
    u64 first, count;
  };
  Lines lines_of(u64 rows_task) const;

  // Of one line of one block, in a tile: fully reduced values of 48 bits, in the same order for every kernel.
  u64 slice_limbs() const { return block_values / kNttGroup * kNttPrimeBits; }
  // In the tile that a task leaves.
  u64 slices(Pass pass, u64 task) const;
  // An exchange seals and sends a slice as this many parcels, each of which then has that size.
  u64 slice_parcels() const;
  u64 parcel_bytes() const;
  u64 held_bytes(u64 slices) const { return slices * slice_parcels() * (parcel_bytes() + kParcelIndexBytes); }

  // One block of columns, as a matrix of its own.
  NttPlan block() const;

  // The result is stored from this run of the whole product on.
  u64 first_run() const;
  SegmentLayout layout() const;

  u64 memory_bytes(Pass pass) const;
  u64 memory_bytes() const { return std::max(memory_bytes(Pass::kRows), memory_bytes(Pass::kRuns)); }

  // The most that the ranks hold together during a pass of an exchange, but for the tiles under way.
  u64 pooled_bytes(Pass pass) const;

  // The most that its tiles and the product hold on the shared disk at once.
  u64 scratch_bytes() const;
  // The same where spent tiles wait out a visibility delay.
  u64 peak_bytes() const;
};
PQRSA_RECORD(TilePlan, scheme, sizes, chunk_limbs, matrix, block_values, task_lines, exchanged, rounds)

// What seals a parcel, and follows it.
struct ParcelSeal {
  std::array<u8, 16> salt;
  Tag tag;
};

// About the least --memory with which a product of these operands can be cut into tiles, on any threads.
u64 least_memory_for_tiles(u64 long_limbs, u64 short_limbs);

// The names of a product's plan and tiles.
struct TileNames {
  std::string product, digest;

  static std::string all_of(const std::string& product) { return product + ".tiles"; }
  static std::string plan_of(const std::string& product) { return all_of(product) + "/plan.json"; }
  // An exchange leaves a name that begins so for each job that starts it, and the last if it goes wrong.
  static constexpr const char* kAttempt = "exchange-by-";
  static constexpr const char* kTrouble = "exchange-failed";

  // Exists once the product has failed its check.
  std::string double_check_mark() const { return all_of(product) + "/doubted"; }
  std::string folder(Pass pass) const;
  std::string tile(Pass pass, u64 task) const;
};

}  // namespace pqrsa
