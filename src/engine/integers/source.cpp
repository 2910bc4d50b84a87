#include "engine/integers/source.h"

#include "engine/integers/ranges.h"
#include "storage/formats/key_file.h"

namespace pqrsa {
namespace {

// A key's blocks are checked against its fingerprint here, once. After that the residue vouches for them.
struct Measure {
  static constexpr const char* kOperation = "measure";
  Source source;
  RangeTask share;

  // A keystream costs about as much as a residue.
  Cost cost() const {
    const u64 read = source.stream.empty() ? share.count : 0;
    return {
        .passed_limbs = 2 * share.count - read, .hashed_limbs = source.is_key ? read : 0, .read_limbs = read};
  }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const Document note =
        share.is_fold() ? source_note({fold(env, task.name)}, source) : ResidueNote{of_range(env)};
    context.publish(*write_shard(env.store, task.name, {}, note));
  }

  Residue of_range(const TaskEnvironment& env) const {
    const SourceReader reader(env, source);
    const std::optional<PublicKey> key =
        source.is_key ? std::optional(PublicKey::open(source.file)) : std::nullopt;
    return env.residue_of_range(share.first, share.count, [&](Limbs out, u64 first) {
      key ? key->modulus.read(writable_bytes_of(out), first * kLimbBytes) : reader.read(out, first);
    });
  }

  Residue fold(const TaskEnvironment& env, const std::string& name) const {
    Residue residue = ResidueRing::kZero;
    for (u64 range = 0; range < share.ranges; ++range)
      residue = env.plus(residue, ShardReader(env.store, receipt_name(name, range)));
    return residue;
  }
};
PQRSA_RECORD(Measure, source, share)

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
  return {over_ranges({.name = name, .stage = stage}, Measure{source}, source.limbs(), range_limbs),
          source.limbs()};
}

void add_source_operations(Operations& operations, const TaskEnvironment& env) {
  add_steps<Measure>(operations, env);
}

}  // namespace pqrsa
