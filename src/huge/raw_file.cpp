#include "huge/raw_file.h"

#include <fmt/format.h>

namespace pqrsa {
namespace {

std::string head_name(const std::string& folder) { return folder + "/head.h5"; }
std::string ranges_folder(const std::string& folder) { return folder + "/ranges"; }
std::string range_name(const std::string& folder, u64 range) {
  return fmt::format("{}/{:05}.h5", ranges_folder(folder), range);
}

void measure_range(const Workshop& workshop, const Task& task, TaskContext& context) {
  const File file = File::open(task.args.at("file").get<std::string>());
  const Residue residue = workshop.residue_of_range(
      task.args.at("first"), task.work,
      [&](Limbs out, u64 first) { read_limbs(out, file, task.args.at("bytes"), first); });
  context.publish(*write_shard(workshop.store, task.name, {}, {{"residue", residue}}));
}

void sum_ranges(const Workshop& workshop, const Task& task, TaskContext& context) {
  Pedigree pedigree{.residue = ResidueRing::kZero};
  for (u64 range = 0; range < task.args.at("ranges"); ++range) {
    const ShardReader receipt(workshop.store, range_name(task.args.at("folder"), range));
    pedigree.residue = workshop.ring.add(pedigree.residue, receipt.note().at("residue"));
  }
  const Json note = file_note(pedigree, task.args.at("file").get<std::string>(), task.args.at("bytes"));
  context.publish(*write_shard(workshop.store, task.name, {}, note));
}

}  // namespace

u64 significant_bytes(const File& file) {
  Natural piece(64 * kKiB / kLimbBytes);
  const u64 bytes = file.size();
  for (u64 i = ceil_div(bytes, piece.size() * kLimbBytes); i-- > 0;) {
    read_limbs(piece, file, bytes, i * piece.size());
    if (bit_length(piece) != 0) return i * piece.size() * kLimbBytes + ceil_div(bit_length(piece), 8);
  }
  return 0;
}

Stored raw_file(const std::string& folder, const std::string& stage, const fs::path& path, u64 bytes,
                u64 range_limbs) {
  const u64 limbs = ceil_div(bytes, kLimbBytes), ranges = ceil_div(limbs, range_limbs);
  const Task sum{.name = head_name(folder),
                 .operation = "sum_ranges",
                 .args = {{"file", path.string()}, {"bytes", bytes}, {"folder", folder}, {"ranges", ranges}},
                 .stage = stage,
                 .place = Place::kAnywhere};
  const Nodes measures(ranges, [=](u64 range) {
    Task task = sum;
    task.name = range_name(folder, range);
    task.operation = "measure_range";
    task.args["first"] = range * range_limbs;
    task.work = std::min(range_limbs, limbs - range * range_limbs);
    return task_node(task);
  });
  return {task_node(sum, measures, {named(ranges_folder(folder))}), limbs};
}

u64 raw_file_progress(const fs::path& run_dir, const std::string& folder, u64 bytes, u64 range_limbs) {
  const u64 limbs = ceil_div(bytes, kLimbBytes);
  if (file_exists(run_dir / head_name(folder))) return limbs;
  return std::min(limbs, list_folder(run_dir / ranges_folder(folder)).size() * range_limbs);
}

void add_raw_file_operations(Operations& operations, const Workshop& workshop) {
  operations["measure_range"] = std::bind_front(measure_range, workshop);
  operations["sum_ranges"] = std::bind_front(sum_ranges, workshop);
}

}  // namespace pqrsa
