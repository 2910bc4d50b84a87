// The product tree of a key's primes. Node (level, j) is the product of primes j * 2^level up to
// (j + 1) * 2^level, cut at the count. A node whose right half is empty is its left child.
#pragma once

#include "huge/product.h"
#include "jobs/keygen/prime_source.h"

namespace pqrsa {

constexpr const char* kTreeFolder = "work/tree";

struct TreePlace {
  u64 level = 0, index = 0;

  static TreePlace root(u64 primes) { return {ceil_log2(primes), 0}; }

  // The place whose name in that folder this is, if any.
  static std::optional<TreePlace> named(const fs::path& name, const std::string& folder, u64 primes);
  bool covers(TreePlace other) const {
    return level >= other.level && other.index >> (level - other.level) == index;
  }
  PrimeRange range(u64 primes) const;
  TreePlace child(u64 side, u64 primes) const;
  std::string name(const std::string& folder = kTreeFolder) const;
  // For a node of that kind of tree. Those whose parents are full are alike, level by level.
  std::string likeness(const std::string& kind, u64 primes) const;
};

class ProductTree : public std::enable_shared_from_this<ProductTree> {
 public:
  // `hints` gives the nodes that must exist before a range of primes can be regenerated. With `keep`, a node
  // does not delete its children.
  ProductTree(KeyLayout layout, Graph graph, std::function<Nodes(PrimeRange)> hints, bool keep = false,
              std::string folder = kTreeFolder)
      : layout_(std::move(layout)),
        graph_(std::move(graph)),
        hints_(std::move(hints)),
        keep_(keep),
        folder_(std::move(folder)) {}

  Stored at(TreePlace place) const;
  Stored root() const { return at(TreePlace::root(layout_.params.primes)); }

 private:
  Recipe recipe(TreePlace place) const;

  KeyLayout layout_;
  Graph graph_;
  std::function<Nodes(PrimeRange)> hints_;
  bool keep_;
  std::string folder_;
};

// Adds that many times the products of a tree over these primes, and their regeneration, once.
Cost with_subtree(Cost cost, u64 primes, u64 factor_limbs, double trees);

// The products that a run has stored.
std::vector<TreePlace> stored_products(const fs::path& run_dir, u64 primes);

// Of the nodes stored in a folder, those that lie below no other.
std::vector<TreePlace> highest_stored(const fs::path& run_dir, const std::string& folder, u64 primes);

Meter survey_tree(const fs::path& run_dir, u64 primes);

void add_tree_operations(Operations& operations, const Workshop& workshop, const PrimeSource& source);

}  // namespace pqrsa
