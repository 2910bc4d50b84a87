#include "jobs/output_digest.h"

#include "base/stop.h"
#include "engine/integers/ranges.h"
#include "jobs/input_digests.h"

namespace pqrsa {
namespace {

constexpr const char* kOutputLeavesName = "work/output-leaves.h5";

// A file that has gone may have been given its name by another job. There are then no leaves.
struct HashOutput {
  static constexpr const char* kOperation = "hash_output";
  std::string head;
  u64 blocks = 0;
  RangeTask share;

  Cost cost() const { return {.hashed_limbs = share.count, .read_limbs = share.count}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    std::vector<Digest> leaves = leaves_of_ranges(store, task.name, share.is_fold() ? share.ranges : 0);
    if (leaves.size() != blocks) leaves.clear();
    const std::string part = ShardReader(store, head).note().as<SourceNote>().source.value().file;
    if (!share.is_fold() && file_exists(part))
      leaves = kInputTree.leaves_in(File::open(part), share.first * kLimbBytes, share.count * kLimbBytes,
                                    throw_if_interrupted);
    context.publish(*write_shard(store, task.name, as_limbs(leaves)));
  }
};
PQRSA_RECORD(HashOutput, head, blocks, share)

}  // namespace

std::string file_digest(const fs::path& path, std::vector<Digest> leaves) {
  if (is_stream(path))
    throw Error(Status::kUsage, path.string() + " is not a regular file", "save it in one first");
  const File file = File::open(path);
  const u64 bytes = file.size();
  leaves.resize(std::min<u64>(leaves.size(), bytes / kHashBlockBytes));
  const u64 known_bytes = leaves.size() * kHashBlockBytes;
  if (!leaves.empty()) leaves[0] = kInputTree.leaves_in(file, 0, kHashBlockBytes, throw_if_stopped)[0];
  std::ranges::copy(kInputTree.leaves_in(file, known_bytes, bytes - known_bytes, throw_if_stopped),
                    std::back_inserter(leaves));
  return to_hex(kInputTree.root("", bytes, leaves));
}

Node with_output_leaves(const Node& written, const std::string& head, u64 bytes, u64 segment_bytes) {
  const u64 blocks = bytes / kHashBlockBytes, range_bytes = round_up(segment_bytes, kHashBlockBytes);
  if (blocks * kHashBlockBytes <= range_bytes) return written;
  const Node leaves = over_ranges({.name = kOutputLeavesName, .stage = "write"}, HashOutput{head, blocks},
                                  blocks * kHashBlockBytes / kLimbBytes, range_bytes / kLimbBytes);
  const auto then = [leaves] { return Recipe{.inputs = {leaves}}; };
  return {.name = "the output and its leaves",
          .recipe = [=] { return Recipe{.inputs = {written}, .then = then}; },
          .stored = false};
}

std::vector<Digest> output_leaves(const Store& store) {
  try {
    if (!file_exists(store.path(kOutputLeavesName))) return {};
    return from_limbs<Digest>(ShardReader(store, kOutputLeavesName).read_all());
  } catch (const BadShard&) {  // One rank can do without them.
    return {};
  }
}

void add_output_digest_operations(Operations& operations, const Store& store) {
  add_steps<HashOutput>(operations, store);
}

}  // namespace pqrsa
