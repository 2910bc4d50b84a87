// The product tree of a key's primes. Node (level, j) is the product of primes j * 2^level up to
// (j + 1) * 2^level, cut at the count. A node whose right half is empty is its left child.
#pragma once

#include "huge/product.h"
#include "jobs/key_layout.h"

namespace pqrsa {

struct TreePlace {
  u64 level = 0, index = 0;

  static TreePlace root(u64 primes) { return {ceil_log2(primes), 0}; }

  PrimeRange range(u64 primes) const;
  TreePlace child(u64 side, u64 primes) const;
  std::string name() const;
};

class ProductTree : public std::enable_shared_from_this<ProductTree> {
 public:
  // `hints` gives the nodes that must exist before a range of primes can be regenerated.
  ProductTree(KeyLayout layout, Planner planner, std::function<Nodes(PrimeRange)> hints)
      : layout_(std::move(layout)), planner_(std::move(planner)), hints_(std::move(hints)) {}

  Stored at(TreePlace place) const;
  Stored root() const { return at(TreePlace::root(layout_.params.primes)); }

 private:
  Recipe recipe(TreePlace place) const;

  KeyLayout layout_;
  Planner planner_;
  std::function<Nodes(PrimeRange)> hints_;
};

// The nodes that a run has stored, or for which it has a name with this suffix.
std::vector<TreePlace> stored_products(const fs::path& run_dir, u64 primes, const std::string& suffix = {});
Meter survey_tree(const fs::path& run_dir, u64 primes);

void add_tree_operations(Operations& operations, const Workshop& workshop, const Streams& streams,
                         const HintSource& hints);

// The product of the primes' residues. They are regenerated a few at a time.
Residue residue_of_primes(const ResidueRing& ring, const Streams& streams, u64 first,
                          std::span<const Hint> hints);

}  // namespace pqrsa
