#include "store/integer.h"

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

const ShardReader& IntegerReader::segment(u64 index) {
  if (!open_segments_.contains(index) && open_segments_.size() == kMostOpenSegments) {
    open_segments_.erase(std::prev(open_segments_.end()));
  }
  return open_segments_.try_emplace(index, store_, layout_.segment_name(name_, index)).first->second;
}

void IntegerReader::read(Limbs out, u64 first) {
  const u64 present = std::min(out.size(), limbs() - std::min(first, limbs()));
  std::ranges::fill(out.subspan(present), 0);
  if (present == 0) return;
  if (layout_.segments == 0) return head_.read(out.first(present), first);

  first += layout_.skip;
  const u64 end = first + present;
  for (u64 at = first; at < end;) {
    const u64 run = at / layout_.run_limbs, within = at % layout_.run_limbs;
    const u64 count = std::min(end - at, layout_.run_limbs - within);
    segment(run % layout_.segments)
        .read(out.subspan(at - first, count), run / layout_.segments * layout_.run_limbs + within);
    at += count;
  }
  auto patch =
      std::ranges::partition_point(patches_, [&](const Patch& p) { return p.first + p.count <= first; });
  for (; patch != patches_.end() && patch->first < end; ++patch) {
    const u64 from = std::max(patch->first, first);
    std::ranges::fill(out.subspan(from - first, std::min(patch->first + patch->count, end) - from),
                      patch->value);
  }
}

}  // namespace pqrsa
