// An integer that many tasks make in runs, none of which knows the carry from the run before it.
//
// A carry of up to two limbs can change only a run's edge: its first two limbs, any all-ones limbs after
// them, and one more. Each task records its runs' edges, carries and residue, and a last task follows the
// carries through the edges alone. In shards the new edges become the head's patches. In a flat file, tasks
// leave the edges out and the last task writes them, so every byte is only ever written with its final value,
// even by a late duplicate.
#pragma once

#include "engine/integers/part_file.h"
#include "engine/integers/stored.h"

namespace pqrsa {

// An edge is a list of stretches of equal limbs.
struct RepeatedLimb {
  u64 count, value;
};
PQRSA_RECORD(RepeatedLimb, count, value)

struct SpanEnds {
  std::vector<RepeatedLimb> edge;
  std::array<u64, 2> carry;
};
PQRSA_RECORD(SpanEnds, edge, carry)

struct SegmentNote {
  Residue residue = ResidueRing::kZero;
  std::vector<SpanEnds> runs;
  std::optional<std::array<u64, 2>> carry_in;  // Into the integer's first run.
};
PQRSA_RECORD(SegmentNote, residue, runs, carry_in)

struct SpanTarget {
  std::string name;  // Of the integer's head.
  SegmentLayout layout;
  std::string part;  // The shard that names a part file to hold it; empty to keep it in segments.

  // Adds the writing of a segment, and of its note, to the cost of computing it.
  Cost with_segment(Cost cost, u64 segment) const;
};
PQRSA_RECORD(SpanTarget, name, layout, part)

struct LimbSpan {
  ConstLimbs limbs;
  u128 carry = 0;  // Out of it.
};

// The runs of one segment. Limbs past the integer's end are dropped, and if any was not zero, the residue
// check will fail. `carry_around` is what the top of an integer that wraps around carries into its first run.
void publish_spans(const TaskEnvironment& env, const SpanTarget& target, u64 segment,
                   std::vector<LimbSpan> runs, TaskContext& context, std::optional<u128> carry_around = {});

// The integer's head, ready to publish, or null if the runs do not add up to the expected residue.
std::unique_ptr<ShardWriter> join_runs(const TaskEnvironment& env, const SpanTarget& target,
                                       const std::optional<ExpectedResidue>& expected);

// A store whose shards' blocks divide `slice_limbs`, so that reading one slice reads nothing else.
Store aligned_to(Store store, u64 slice_limbs);

}  // namespace pqrsa
