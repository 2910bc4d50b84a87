// The product tree of a key's primes. Node (level, j) is the product of primes j * 2^level up to
// (j + 1) * 2^level, cut at the count. A node whose right half is empty is its left child.
#pragma once

#include "engine/integers/product.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {

constexpr const char* kTreeFolder = "work/tree";

struct TreePosition {
  u64 level = 0, index = 0;

  static TreePosition root(u64 primes) { return {ceil_log2(primes), 0}; }

  // The place whose name in that folder this is, if any.
  static std::optional<TreePosition> named(const fs::path& name, const std::string& folder, u64 primes);
  bool covers(TreePosition other) const {
    return level >= other.level && other.index >> (level - other.level) == index;
  }
  PrimeRange range(u64 primes) const;
  TreePosition child(u64 side, u64 primes) const;
  std::string name(const std::string& folder = kTreeFolder) const;
  // For a node of that kind of tree. Those whose parents are full are alike, level by level.
  std::string likeness(const std::string& kind, u64 primes) const;
};

class ProductTree : public std::enable_shared_from_this<ProductTree> {
 public:
  // `hints` gives the nodes that must exist before a range of primes can be regenerated. A node above
  // `kept_level` does not delete its children.
  // Checkpoints save the root first, then the leaves, and the levels between only for another node.
  ProductTree(KeyLayout layout, Graph graph, std::function<Nodes(PrimeRange)> hints,
              u64 kept_level = UINT64_MAX, std::string folder = kTreeFolder,
              std::optional<u64> top_level = {})
      : layout_(std::move(layout)),
        graph_(std::move(graph)),
        hints_(std::move(hints)),
        kept_level_(kept_level),
        folder_(std::move(folder)),
        top_level_(top_level.value_or(ceil_log2(layout_.params.primes))) {}

  static constexpr u64 kRootSpareLengths = 1, kLeafSpareLengths = 2;

  Stored at(TreePosition place) const;
  Stored root() const { return at(TreePosition::root(layout_.params.primes)); }

 private:
  Recipe recipe(TreePosition place) const;

  KeyLayout layout_;
  Graph graph_;
  std::function<Nodes(PrimeRange)> hints_;
  u64 kept_level_;
  std::string folder_;
  u64 top_level_;  // Of the part that is made at one time.
};

// From a regeneration of its own, so that a fault in another cannot reach both sides of a check.
ExpectedResidue expected_residue_of_primes(const TaskEnvironment& env, const PrimeSource& source,
                                           PrimeRange range);

// Adds that many times the products of a tree over these primes, and their regeneration, once.
Cost with_subtree(Cost cost, u64 primes, u64 factor_limbs, double trees);

// The products that a run has stored.
std::vector<TreePosition> stored_products(const fs::path& run_dir, u64 primes);

// Of the nodes stored in a folder, those that lie below no other.
std::vector<TreePosition> highest_stored(const fs::path& run_dir, const std::string& folder, u64 primes);

StageProgress survey_tree(const fs::path& run_dir, u64 primes);

void add_tree_operations(Operations& operations, const TaskEnvironment& env, const PrimeSource& source);

}  // namespace pqrsa
