// What a task does, in amounts that a forecast can price.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "base/types.h"

namespace pqrsa {

struct Cost {
  struct Products {
    double count;
    u64 a_limbs, b_limbs;
  };
  std::vector<Products> products;
  u64 passed_limbs = 0;  // In light passes over memory: residues, sums, packing.
  u64 hashed_limbs = 0;
  std::map<std::string_view, u64> items;  // Of the kinds of work that only the job can price.

  u64 read_limbs = 0, written_limbs = 0;
  u64 read_files = 1, checkpoints = 0;
  u64 fetched_limbs = 0, spilled_limbs = 0;  // From the ranks that hold tiles, and to a local disk.
  std::optional<u64> held_limbs;             // What its result holds on disk, if that is not what it writes.

  u64 count(std::string_view kind) const { return items.contains(kind) ? items.at(kind) : 0; }
};

}  // namespace pqrsa
