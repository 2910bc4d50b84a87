// What products, trees and primes would cost on a described cluster. It assumes that every node is there all
// the time, that threads scale perfectly, and that a task does not compute while it reads or writes.
#pragma once

#include "cluster/footprint.h"
#include "report/rates.h"

namespace pqrsa {

struct Cost {
  double seconds = 0;       // On the clock.
  double core_seconds = 0;  // Of the nodes that are held meanwhile, working or waiting for the disk.
  double moved_bytes = 0;
  u64 memory_bytes = 0;  // Of the largest task.

  Cost operator+(const Cost& other) const;
  Cost operator*(double times) const;
};

class CostModel {
 public:
  // One set of rates for each class.
  CostModel(const Proposal& proposal, std::vector<Rates> rates);

  // Those of a core of the first class that multiplies. All work is given in its seconds.
  const Rates& rates() const { return rates_; }
  u64 nodes() const { return tree_.nodes; }
  bool fits_ordinary(u64 memory_bytes) const { return memory_bytes <= ordinary_bytes_; }

  Cost search() const;
  Cost confirmation() const;

  // That many like tasks, on ordinary nodes. The work and the bytes are those of all.
  Cost tasks(double count, double core_seconds, double moved_bytes, u64 memory_bytes = 0) const;
  // That many products of stored integers, each way or in the one that a run would choose.
  std::optional<Cost> on_big_node(double count, u64 a_limbs, u64 b_limbs) const;
  Cost as_tiles(double count, u64 a_limbs, u64 b_limbs) const;
  Cost products(double count, u64 a_limbs, u64 b_limbs) const;

 private:
  struct Pool {
    u64 nodes = 0;
    double cores = 0, power = 0;  // The second is in cores like that of rates().
  };

  Cost on(const Pool& pool, double count, double core_seconds, double moved_bytes, u64 memory_bytes) const;
  Cost whole(const Pool& pool, double count, u64 a_limbs, u64 b_limbs) const;
  double search_seconds(const NodeClass& nodes, const Rates& rates) const;

  const Proposal& proposal_;
  KeyLayout layout_;
  Rates rates_;
  Pool primes_, tree_, big_;
  double prime_seconds_ = 0;
  u64 ordinary_bytes_ = 0, tile_bytes_ = UINT64_MAX;
};

}  // namespace pqrsa
