#include "storage/store/integer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/threads.h"

namespace pqrsa {
namespace {

constexpr u64 kMostOpenSegments = 128;

}  // namespace

u64 SegmentLayout::limbs_of_segment(u64 segment) const {
  if (segment >= runs()) return 0;
  const u64 earlier = (runs() - 1 - segment) / segments;
  return earlier * run_limbs + limbs_of_run(segment + earlier * segments);
}

std::string SegmentLayout::segment_name(const std::string& name, u64 segment) const {
  return fmt::format("{}/{}-{:05}.h5", parts_of(name), prefix, segment);
}

std::unique_ptr<ShardWriter> write_head(const Store& store, const std::string& name,
                                        const SegmentLayout& layout, const std::vector<Patch>& patches,
                                        const Document& note) {
  return write_shard(store, name, as_limbs(patches), note.with(HeadNote{layout}));
}

std::unique_ptr<ShardWriter> write_integer(const Store& store, const std::string& name, ConstLimbs value,
                                           const Document& note) {
  const u64 segment_limbs = store.options.segment_limbs;
  if (value.size() <= segment_limbs) return write_shard(store, name, value, note);
  const SegmentLayout layout{value.size(), segment_limbs, ceil_div(value.size(), segment_limbs), "plain"};
  for (u64 k = 0; k < layout.segments; ++k) {
    throw_if_interrupted();
    const ConstLimbs segment = value.subspan(k * segment_limbs, layout.limbs_of_run(k));
    write_shard(store, layout.segment_name(name, k), segment)->publish();
  }
  return write_head(store, name, layout, {}, note);
}

IntegerReader::IntegerReader(const Store& store, std::string name)
    : store_(store), name_(std::move(name)), head_(store, name_) {
  layout_.limbs = head_.limbs();
  const std::optional<SegmentLayout> layout = note().as<HeadNote>().layout;
  if (!layout) return;
  layout_ = *layout;
  patches_ = from_limbs<Patch>(head_.read_all());
}

u64 block_within(u64 run_limbs, u64 block_limbs) {
  while (run_limbs > block_limbs && run_limbs % 2 == 0) run_limbs /= 2;
  return run_limbs;
}

void IntegerReader::read_segment(u64 index, Limbs out, u64 first) {
  std::unique_lock all(mutex_);
  if (!open_segments_.contains(index)) {
    if (open_segments_.size() == kMostOpenSegments) open_segments_.erase(std::prev(open_segments_.end()));
    open_segments_[index] = std::make_shared<Segment>();
  }
  const std::shared_ptr<Segment> segment = open_segments_[index];
  all.unlock();
  std::unique_lock own(segment->mutex);
  const ShardReader& shard =
      segment->shard ? *segment->shard : segment->shard.emplace(store_, layout_.segment_name(name_, index));
  own.unlock();
  shard.read(out, first);
}

void IntegerReader::read(Limbs out, u64 first) {
  const u64 present = std::min(out.size(), limbs() - std::min(first, limbs()));
  parallel_pieces(out.size() - present, kLimbBytes,
                  [&](u64 at, u64 count) { std::fill_n(&out[present + at], count, 0); });
  if (present == 0) return;
  if (layout_.segments == 0) return head_.read(out.first(present), first);

  first += layout_.skip;
  const u64 end = first + present;
  const u64 block = block_within(layout_.run_limbs, store_.options.block_limbs), first_block = first / block;
  parallel_ranges(ceil_div(end, block) - first_block, [&](u64 from, u64 to) {
    const u64 stop = std::min(end, (first_block + to) * block);
    for (u64 at = std::max(first, (first_block + from) * block); at < stop;) {
      const u64 run = at / layout_.run_limbs, within = at % layout_.run_limbs;
      const u64 count = std::min(stop - at, layout_.run_limbs - within);
      read_segment(run % layout_.segments, out.subspan(at - first, count),
                   run / layout_.segments * layout_.run_limbs + within);
      at += count;
    }
  });
  auto patch =
      std::ranges::partition_point(patches_, [&](const Patch& p) { return p.first + p.count <= first; });
  for (; patch != patches_.end() && patch->first < end; ++patch) {
    const u64 from = std::max(patch->first, first);
    std::ranges::fill(out.subspan(from - first, std::min(patch->first + patch->count, end) - from),
                      patch->value);
  }
}

}  // namespace pqrsa
