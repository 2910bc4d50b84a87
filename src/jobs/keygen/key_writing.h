// The last stage of keygen: key.pub, written by ranges from the root of the tree, and then key.sec.
#pragma once

#include "engine/integers/stored.h"
#include "jobs/keygen/key_layout.h"

namespace pqrsa {

struct KeyWriting {
  KeyLayout layout;
  u64 range_bytes;  // Of N, for one task.

  KeyWriting(KeyLayout key_layout, u64 segment_limbs);

  // `hints` are all the key's.
  Node public_key_node(const Stored& modulus, const Nodes& hints) const;
  Node secret_key_node(const Node& public_key, const Nodes& hints) const;

  StageProgress survey(const fs::path& run_dir) const;
  void add_operations(Operations& operations, const TaskEnvironment& env, const Secret& seed,
                      const fs::path& seed_file) const;

  u64 ranges() const { return ceil_div(layout.params.key_bytes(), range_bytes); }
  u64 bytes_of_range(u64 range) const {
    return std::min(range_bytes, layout.params.key_bytes() - range * range_bytes);
  }
};

}  // namespace pqrsa
