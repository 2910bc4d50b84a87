// Stored integers. A small one is a single shard. A large one is a row of segment shards and a head, and only
// the head, published last, makes it exist.
#pragma once

#include <map>
#include <mutex>

#include "storage/store/shard.h"

namespace pqrsa {

// The integer is cut into runs of run_limbs, which are dealt to the segments in turn. With as many segments
// as runs, each segment is one contiguous piece.
struct SegmentLayout {
  u64 limbs = 0;
  u64 run_limbs = 0;
  u64 segments = 0;
  std::string prefix;  // Tells apart the segments of different layouts of one integer.
  u64 skip = 0;        // The first limbs are no part of the integer, which begins after them.

  u64 runs() const { return ceil_div(limbs, run_limbs); }
  u64 limbs_of_run(u64 run) const { return std::min(run_limbs, limbs - run * run_limbs); }
  u64 limbs_of_segment(u64 segment) const;
  std::string segment_name(const std::string& name, u64 segment) const;
};
PQRSA_RECORD(SegmentLayout, limbs, run_limbs, segments, prefix, skip)

// The part of a head's note that says where the limbs are. A small integer's has none.
struct HeadNote {
  std::optional<SegmentLayout> layout;
};
PQRSA_RECORD(HeadNote, layout)

// `count` limbs from `first` have this value, whatever the segments hold. Runs that were made apart get the
// carries between them this way.
struct Patch {
  u64 first, count, value;
};

// The head of a large integer, ready to publish. Patches are sorted and disjoint.
std::unique_ptr<ShardWriter> write_head(const Store& store, const std::string& name,
                                        const SegmentLayout& layout, const std::vector<Patch>& patches,
                                        const Document& note);

// Publishes the segments, if there are any, and returns the head, ready to publish.
std::unique_ptr<ShardWriter> write_integer(const Store& store, const std::string& name, ConstLimbs value,
                                           const Document& note);

// The longest block that divides a run by a power of two, and is no longer than asked if that can be.
u64 block_within(u64 run_limbs, u64 block_limbs);

// Throws BadShard as ShardReader does. Threads may share one.
class IntegerReader {
 public:
  IntegerReader(const Store& store, std::string name);

  u64 limbs() const { return layout_.limbs - layout_.skip; }
  const Document& note() const { return head_.note(); }

  // Limbs past the end read as zero.
  void read(Limbs out, u64 first);

 private:
  struct Segment {
    std::mutex mutex;
    std::optional<ShardReader> shard;
  };

  void read_segment(u64 index, Limbs out, u64 first);

  const Store& store_;
  std::string name_;
  ShardReader head_;
  SegmentLayout layout_;
  std::vector<Patch> patches_;
  std::mutex mutex_;
  std::map<u64, std::shared_ptr<Segment>> open_segments_;
};

}  // namespace pqrsa
