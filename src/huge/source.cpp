#include "huge/source.h"

#include "huge/ranges.h"
#include "store/key_file.h"

namespace pqrsa {
namespace {

// A key's blocks are checked against its fingerprint here, once. After that the residue vouches for them.
void measure_range(const Workshop& workshop, const Task& task, TaskContext& context) {
  const Source source = task.args.at("source");
  const SourceReader reader(workshop, source);
  const std::optional<PublicKey> key =
      source.is_key ? std::optional(PublicKey::open(source.file)) : std::nullopt;
  const Residue residue =
      workshop.residue_of_range(task.args.at("first"), task.args.at("count"), [&](Limbs out, u64 first) {
        key ? key->modulus.read(writable_bytes_of(out), first * kLimbBytes) : reader.read(out, first);
      });
  context.publish(*write_shard(workshop.store, task.name, {}, {{"residue", residue}}));
}

void measure(const Workshop& workshop, const Task& task, TaskContext& context) {
  Pedigree pedigree{.residue = ResidueRing::kZero};
  for (u64 range = 0; range < range_count(task); ++range) {
    const ShardReader receipt(workshop.store, receipt_name(task.name, range));
    pedigree.residue = workshop.ring.add(pedigree.residue, receipt.note().at("residue"));
  }
  context.publish(*write_shard(workshop.store, task.name, {}, source_note(pedigree, task.args.at("source"))));
}

}  // namespace

u64 significant_bytes(const File& file) {
  Buffer<u8> piece(64 * kKiB);
  for (u64 i = ceil_div(file.size(), piece.size()); i-- > 0;) {
    for (u64 size = file.read_at(piece, i * piece.size()); size > 0; --size) {
      if (piece[size - 1] != 0) return i * piece.size() + size;
    }
  }
  return 0;
}

Stored from_source(const std::string& name, const std::string& stage, const Source& source, u64 range_limbs) {
  return {over_ranges({.name = name, .operation = "measure", .args = {{"source", source}}, .stage = stage},
                      source.limbs(), range_limbs),
          source.limbs()};
}

void add_source_operations(Operations& operations, const Workshop& workshop) {
  operations["measure_range"] = std::bind_front(measure_range, workshop);
  operations["measure"] = std::bind_front(measure, workshop);
}

}  // namespace pqrsa
