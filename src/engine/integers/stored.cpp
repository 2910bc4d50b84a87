#include "engine/integers/stored.h"

#include <fmt/format.h>

#include "base/threads.h"

namespace pqrsa {

void TaskEnvironment::check(const std::string& name, ConstLimbs value,
                            const ExpectedResidue& expected_residue) const {
  if (ring.of(value) != expected_residue.residue) throw WrongResult(name + " failed its residue check");
}

void TaskEnvironment::suspect(const std::string& name, u64 limbs) const {
  Operand operand(*this, name);
  if (residue_of_range(0, limbs, [&](Limbs out, u64 first) { operand.read(out, first); }) !=
      operand.expected_residue().residue)
    throw BadShard(name, "does not have the residue that it was stored with").with({parts_of(name)});
}

Residue TaskEnvironment::residue_of_range(u64 first, u64 count,
                                          const std::function<void(Limbs, u64)>& read) const {
  Natural piece(std::min(count, thread_count() * kMiB / kLimbBytes));
  Residue residue = ResidueRing::kZero;
  for (u64 at = first; at < first + count; at += piece.size()) {
    throw_if_interrupted();
    const Limbs limbs = piece.slice(0, std::min(piece.size(), first + count - at));
    read(limbs, at);
    residue = ring.add(residue, ring.shift(ring.of(limbs), at));
  }
  return residue;
}

ExpectedResidue expected_residue_of(const Store& store, const std::string& name) {
  return ShardReader(store, name).note().as<ExpectedResidue>();
}

Document source_note(const ExpectedResidue& expected_residue, const Source& source) {
  return Document(expected_residue).with(SourceNote{source});
}

SourceReader::SourceReader(const TaskEnvironment& env, Source source) : source_(std::move(source)) {
  if (source_.stream.empty()) {
    file_.emplace(File::open(source_.file));
  } else {
    key_ = env.streams.at(source_.stream);
  }
}

void SourceReader::read(Limbs out, u64 first) const {
  const u64 bits = std::min(out.size() * kLimbBits, source_.bits - std::min(source_.bits, first * kLimbBits));
  const Limbs present = out.first(ceil_div(bits, kLimbBits));
  if (!file_) {
    parallel_ranges(present.size(), [&](u64 from, u64 to) {
      Keystream(key_).read_limbs(present.subspan(from, to - from), 0, first + from);
    });
  } else {
    parallel_pieces(ceil_div(bits, 8), 1, [&](u64 at, u64 count) {
      const u64 offset = source_.offset_bytes + first * kLimbBytes + at;
      if (file_->read_at(writable_bytes_of(out).subspan(at, count), offset) != count)
        throw Error(Status::kUsage, source_.file + " became shorter while it was read",
                    "restore it, and run the command again");
    });
  }
  if (bits % kLimbBits != 0) present.back() &= (u64{1} << bits % kLimbBits) - 1;
  assign(out.subspan(present.size()), {});
}

Operand::Operand(const TaskEnvironment& env, const std::string& name) : shards_(env.store, name) {
  if (const auto source = shards_.note().as<SourceNote>().source) source_.emplace(env, *source);
}

Natural Operand::read(u64 first, u64 count) {
  Natural x(count);
  read(x, first);
  return x;
}

std::string receipts_of(const std::string& fold) { return fold + ".ranges"; }

Node over_range_tasks(const Task& model, const std::function<Task(const Task&, const RangeTask&)>& doing,
                      u64 limbs, u64 range_limbs, const Nodes& inputs) {
  const u64 count = ceil_div(limbs, range_limbs);
  Task fold = doing(model, {count});
  fold.place = Placement::kAnywhere;
  const Nodes ranges = Nodes::alike(count, [=](u64 range) {
    Task task = fold;
    task.name = receipt_name(fold.name, range);
    task.work = std::min(range_limbs, limbs - range * range_limbs);
    return task_node(doing(task, {count, range * range_limbs, task.work}));
  });
  const auto recipe = std::make_shared<const Recipe>(
      Recipe{.inputs = inputs, .then = [=] { return Recipe{.inputs = ranges, .task = fold}; }});
  return {.name = fold.name,
          .recipe = [recipe] { return *recipe; },
          .spent = [all = Nodes{named(receipts_of(fold.name))}] { return all; }};
}

std::string receipt_name(const std::string& fold, u64 range) {
  return fmt::format("{}/{:05}.h5", receipts_of(fold), range);
}

u64 ranges_progress(const fs::path& run_dir, const std::string& fold, u64 limbs, u64 range_limbs) {
  if (seems_to_exist(run_dir / fold)) return limbs;
  return std::min(limbs, list_folder(run_dir / receipts_of(fold)).size() * range_limbs);
}

}  // namespace pqrsa
