#include "engine/integers/limb_spans.h"

#include <algorithm>

#include "base/threads.h"

namespace pqrsa {
namespace {

constexpr u64 kCarryLimbs = 2;

// About what one run's ends take as text, with its tag.
constexpr u64 kEndsLimbs = 23;

std::vector<RepeatedLimb> edge_of(ConstLimbs run) {
  std::vector<RepeatedLimb> edge;
  for (const u64 limb : clipped(run, 0, kCarryLimbs)) edge.push_back({1, limb});
  run = clipped(run, kCarryLimbs);
  const auto ones =
      static_cast<u64>(std::ranges::find_if(run, [](u64 limb) { return limb != UINT64_MAX; }) - run.begin());
  if (ones != 0) edge.push_back({ones, UINT64_MAX});
  if (ones < run.size()) edge.push_back({1, run[ones]});
  return edge;
}

// Only a stretch of all ones or of zeros is longer than one limb.
Residue residue_of(const ResidueRing& ring, const Patch& stored, u64 skip) {
  const u64 first = std::max(stored.first, skip), end = stored.first + stored.count;
  if (end <= first) return ResidueRing::kZero;
  const Patch patch{first - skip, end - first, stored.value};
  const Residue value = patch.count == 1 || patch.value == 0
                            ? ring.of(std::array{patch.value})
                            : ring.subtract(ring.shift(ResidueRing::kOne, patch.count), ResidueRing::kOne);
  return ring.shift(value, patch.first);
}

void write_patches(const File& file, const std::vector<Patch>& patches) {
  constexpr u64 kPieceLimbs = kMiB / kLimbBytes;
  std::vector<u64> pending;  // Neighbouring patches go out in one write.
  u64 pending_first = 0;
  const auto flush = [&](u64 next_first) {
    throw_if_interrupted();
    file.write_at(bytes_of(pending), std::exchange(pending_first, next_first) * kLimbBytes);
    pending.clear();
  };
  for (const Patch& patch : patches) {
    for (u64 done = 0; done < patch.count; done += kPieceLimbs) {
      if (patch.first + done != pending_first + pending.size() || pending.size() >= kPieceLimbs)
        flush(patch.first + done);
      pending.insert(pending.end(), std::min(kPieceLimbs, patch.count - done), patch.value);
    }
  }
  flush(0);
}

}  // namespace

Store aligned_to(Store store, u64 slice_limbs) {
  store.options.block_limbs = block_within(slice_limbs, store.options.block_limbs);
  return store;
}

Cost SpanTarget::with_segment(Cost cost, u64 segment) const {
  const u64 limbs = layout.limbs_of_segment(segment),
            note_limbs = kEndsLimbs * ceil_div(limbs, layout.run_limbs);
  cost.passed_limbs += limbs;
  cost.written_limbs = limbs + note_limbs;
  cost.held_limbs = (part.empty() ? limbs : 0) + note_limbs;
  return cost;
}

void publish_spans(const TaskEnvironment& env, const SpanTarget& target, u64 segment,
                   std::vector<LimbSpan> runs, TaskContext& context, std::optional<u128> carry_around) {
  const SegmentLayout& layout = target.layout;
  const ResidueRing& ring = env.ring;
  const Store store = aligned_to(env.store, layout.run_limbs);
  std::optional<PartFile> part;
  if (!target.part.empty()) part.emplace(env, target.part);
  const u64 limbs = layout.limbs_of_segment(segment), count = ceil_div(limbs, layout.run_limbs);
  const auto halves = [](u128 x) { return std::array{static_cast<u64>(x), static_cast<u64>(x >> 64)}; };

  SegmentNote note{.runs = std::vector<SpanEnds>(count)};
  if (carry_around) note.carry_in = halves(*carry_around);
  const auto first_of = [&](u64 i) { return (segment + i * layout.segments) * layout.run_limbs; };
  for (u64 i = 0; i < count; ++i) {
    runs.at(i).limbs = clipped(runs[i].limbs, 0, std::min(layout.run_limbs, layout.limbs - first_of(i)));
    note.runs[i] = {edge_of(runs[i].limbs), halves(runs[i].carry)};
  }
  std::mutex mutex;
  parallel_pieces(limbs, kLimbBytes, [&](u64 at, u64 size) {
    for (u64 i = at / layout.run_limbs, end = at + size; at < end; at = ++i * layout.run_limbs) {
      const u64 from = std::max(first_of(i) + at % layout.run_limbs, layout.skip);
      const ConstLimbs piece =
          clipped(clipped(runs[i].limbs, 0, end - i * layout.run_limbs), from - first_of(i));
      const Residue residue = ring.shift(ring.of(piece), from - layout.skip);
      const std::lock_guard lock(mutex);
      note.residue = ring.add(note.residue, residue);
    }
  });
  parallel_or_within(part ? count : 0, layout.run_limbs * kLimbBytes / kMiB, [&](u64 i) {
    u64 edge_limbs = 0;
    for (const RepeatedLimb& stretch : note.runs[i].edge) edge_limbs += stretch.count;
    part->write(runs[i].limbs.subspan(edge_limbs), (first_of(i) + edge_limbs) * kLimbBytes);
  });

  ShardWriter shard(store, layout.segment_name(target.name, segment), part ? 0 : limbs);
  shard.append_blocks(part ? 0 : limbs, [&](Limbs room, u64 at) {
    return runs[at / layout.run_limbs].limbs.subspan(at % layout.run_limbs, room.size());
  });
  shard.close(part ? part->close(note) : note);
  context.publish(shard);
}

std::unique_ptr<ShardWriter> join_runs(const TaskEnvironment& env, const SpanTarget& target,
                                       const std::optional<ExpectedResidue>& expected) {
  const SegmentLayout& layout = target.layout;
  const ResidueRing& ring = env.ring;
  std::vector<SpanEnds> runs(layout.runs());
  Residue residue = ResidueRing::kZero;
  u128 carry = 0;
  const auto name = [&](u64 segment) { return layout.segment_name(target.name, segment); };
  const auto collect = [&](u64 segment, const ShardReader& shard) {
    throw_if_interrupted();
    const auto note = shard.note().as<SegmentNote>();
    residue = ring.add(residue, note.residue);
    if (note.carry_in) carry = u128{(*note.carry_in)[1]} << 64 | (*note.carry_in)[0];
    for (u64 i = 0; i < note.runs.size(); ++i) runs.at(segment + i * layout.segments) = note.runs[i];
  };
  std::optional<PartFile> part;
  if (target.part.empty()) {
    for (u64 segment = 0; segment < layout.segments; ++segment)
      collect(segment, ShardReader(env.store, name(segment)));
  } else {
    part.emplace(env, target.part).read_receipts(layout.segments, name, collect);
  }

  std::vector<Patch> patches;
  for (u64 run = 0; run < runs.size(); ++run) {
    u64 at = run * layout.run_limbs;
    for (const RepeatedLimb& stretch : runs[run].edge) {
      // Past the first two limbs the carry is at most 1, so it goes through a stretch of ones as through one
      // limb.
      const u128 sum = u128{stretch.value} + static_cast<u64>(carry);
      const Patch before{at, stretch.count, stretch.value}, after{at, stretch.count, static_cast<u64>(sum)};
      carry = (carry >> 64) + (sum >> 64);
      at += stretch.count;
      if (after.value != before.value) {
        residue = ring.add(residue, ring.subtract(residue_of(ring, after, layout.skip),
                                                  residue_of(ring, before, layout.skip)));
      }
      if (after.value != before.value || part) patches.push_back(after);
    }
    carry += u128{runs[run].carry[1]} << 64 | runs[run].carry[0];
  }
  const ExpectedResidue expected_residue = expected.value_or(ExpectedResidue{residue});
  if (residue != expected_residue.residue) return nullptr;
  if (!part) return write_head(env.store, target.name, layout, patches, expected_residue);
  write_patches(part->file(), patches);
  return write_shard(env.store, target.name, {},
                     part->close(source_note(expected_residue, Source::in_file(part->file().path(), 0,
                                                                               layout.limbs * kLimbBytes))));
}

}  // namespace pqrsa
