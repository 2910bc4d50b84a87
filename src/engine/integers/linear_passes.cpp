#include "engine/integers/linear_passes.h"

#include <algorithm>
#include <atomic>

#include "base/threads.h"
#include "engine/integers/part_file.h"
#include "engine/integers/stored.h"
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

struct SignNote {
  int sign = 0;
};
PQRSA_RECORD(SignNote, sign)

struct HashNote {
  Digest root{};
};
PQRSA_RECORD(HashNote, root)

// From the top down, so it usually ends at once. A faulty "equal" would pass a wrong root, so the fold also
// compares the residues.
struct Compare {
  static constexpr const char* kOperation = "compare";
  static constexpr u64 kPieceLimbs = kMiB / kLimbBytes;
  std::string a, b;
  bool expects_equal = false;
  RangeTask share;

  // Each of a large node's threads reads one piece in any case.
  Cost cost() const {
    constexpr u64 kMostThreads = 128;
    return {
        .read_limbs = 2 * (expects_equal ? share.count : std::min(share.count, kMostThreads * kPieceLimbs)),
        .read_files = 2};
  }
  std::vector<std::string> operands() const { return {a, b}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const int sign = share.is_fold() ? fold(env, task.name) : compare_range(env);
    context.publish(*write_shard(env.store, task.name, {}, SignNote{sign}));
  }

  int compare_range(const TaskEnvironment& env) const {
    Operand left(env, a), right(env, b);
    const u64 pieces = ceil_div(share.count, kPieceLimbs);
    std::vector<int> signs(pieces);  // From the top.
    std::atomic<u64> unequal = pieces;
    parallel_for(pieces, [&](u64 i) {
      throw_if_interrupted();
      if (i > unequal) return;
      const u64 at = (pieces - 1 - i) * kPieceLimbs, size = std::min(kPieceLimbs, share.count - at);
      signs[i] = compare(left.read(share.first + at, size), right.read(share.first + at, size));
      if (signs[i] != 0) unequal = i;
    });
    const auto found = std::ranges::find_if(signs, [](int sign) { return sign != 0; });
    return found == signs.end() ? 0 : *found;
  }

  int fold(const TaskEnvironment& env, const std::string& name) const {
    int sign = 0;
    for (u64 range = share.ranges; sign == 0 && range-- > 0;)
      sign = compared(env.store, receipt_name(name, range));
    if (sign == 0 && expected_residue_of(env.store, a).residue != expected_residue_of(env.store, b).residue)
      throw WrongResult(name + " failed its residue check");
    return sign;
  }
};
PQRSA_PARTIAL_RECORD(Compare, (expects_equal), a, b, share)

// A stored integer, as so many bytes.
struct Scanned {
  std::string name;
  u64 bytes = 0;

  // Calls visit(limbs, at, bytes) on each piece of a range, and returns the range's residue.
  ResidueNote scan(const TaskEnvironment& env, const RangeTask& share,
                   const std::function<void(ConstLimbs, u64, u64)>& visit) const {
    Operand x(env, name);
    return {env.residue_of_range(share.first, share.count, [&](Limbs limbs, u64 first) {
      x.read(limbs, first);
      visit(limbs, first * kLimbBytes, std::min(limbs.size_bytes(), bytes - first * kLimbBytes));
    })};
  }

  // The ranges' residues vouch for the bytes that were hashed or written.
  ExpectedResidue require_whole(const TaskEnvironment& env, const std::string& fold,
                                const Residue& scanned) const {
    const ExpectedResidue expected_residue = expected_residue_of(env.store, name);
    if (scanned == expected_residue.residue) return expected_residue;
    throw failed_check(fold).with({receipts_of(fold)});
  }
};
PQRSA_RECORD(Scanned, name, bytes)

struct Hash {
  static constexpr const char* kOperation = "hash";
  Scanned x;
  std::string label, bound_to;
  RangeTask share;

  Cost cost() const {
    return {.passed_limbs = share.count, .hashed_limbs = share.count, .read_limbs = share.count};
  }
  std::vector<std::string> operands() const { return {x.name}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    const HashTree tree{label};
    std::vector<Digest> leaves;
    if (!share.is_fold()) {
      const ResidueNote note = x.scan(env, share, [&](ConstLimbs limbs, u64 at, u64 bytes) {
        std::ranges::copy(tree.leaves(at / kHashBlockBytes, bytes_of(limbs).first(bytes)),
                          std::back_inserter(leaves));
      });
      return context.publish(*write_shard(env.store, task.name, as_limbs(leaves), note));
    }
    Residue residue = ResidueRing::kZero;
    for (u64 range = 0; range < share.ranges; ++range) {
      const ShardReader receipt(env.store, receipt_name(task.name, range));
      std::ranges::copy(from_limbs<Digest>(receipt.read_all()), std::back_inserter(leaves));
      residue = env.plus(residue, receipt);
    }
    x.require_whole(env, task.name, residue);
    context.publish(*write_shard(env.store, task.name, {}, HashNote{tree.root(bound_to, x.bytes, leaves)}));
  }
};
PQRSA_RECORD(Hash, x, label, bound_to, share)

struct Write {
  static constexpr const char* kOperation = "write";
  Scanned x;
  std::string part;
  u64 offset = 0;
  RangeTask share;

  Cost cost() const {
    return {.passed_limbs = share.count,
            .read_limbs = share.count,
            .written_limbs = share.count,
            .held_limbs = 0};
  }
  std::vector<std::string> operands() const { return {x.name}; }

  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const {
    PartFile file(env, part);
    if (!share.is_fold()) {
      const ResidueNote note = x.scan(
          env, share, [&](ConstLimbs limbs, u64 at, u64 bytes) { file.write(limbs, offset + at, bytes); });
      return context.publish(*write_shard(env.store, task.name, {}, file.close(note)));
    }
    Residue residue = ResidueRing::kZero;
    file.read_receipts(share.ranges, std::bind_front(receipt_name, task.name),
                       [&](u64, const ShardReader& receipt) { residue = env.plus(residue, receipt); });
    const ExpectedResidue expected_residue = x.require_whole(env, task.name, residue);
    context.publish(
        *write_shard(env.store, task.name, {},
                     source_note(expected_residue, Source::in_file(file.file().path(), offset, x.bytes))));
  }
};
PQRSA_RECORD(Write, x, part, offset, share)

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

Node comparison(const Graph& graph, const std::string& name, const Stored& a, const Stored& b,
                bool expects_equal) {
  return over_ranges(graph.task(name), Compare{a.node.name, b.node.name, expects_equal},
                     std::max(a.limbs, b.limbs), graph.range_limbs(), {a.node, b.node});
}

int compared(const Store& store, const std::string& name) {
  return ShardReader(store, name).note().as<SignNote>().sign;
}

Node hashing(const Graph& graph, const std::string& name, const Stored& x, u64 bytes, const HashTree& tree,
             const std::string& context) {
  return over_ranges(graph.task(name), Hash{{x.node.name, bytes}, tree.label, context},
                     ceil_div(bytes, kLimbBytes), graph.range_limbs(), {x.node});
}

Secret hashed(const Store& store, const std::string& name) {
  return Secret(ShardReader(store, name).note().as<HashNote>().root);
}

Node writing(const Graph& graph, const std::string& name, const Stored& x, const fs::path& out, u64 offset,
             u64 bytes) {
  const Node part = part_file_node(name + ".part.h5", graph.stage(), out, offset + bytes);
  const Node ranges = over_ranges(graph.task(name), Write{{x.node.name, bytes}, part.name, offset},
                                  ceil_div(bytes, kLimbBytes), graph.range_limbs(), {part});
  // The file appears beside the user's only when there is something to put in it.
  const Node head{.name = name,
                  .recipe = [x, ranges] { return Recipe{.inputs = {x.node}, .then = ranges.recipe}; }};
  return reading_back({head, ceil_div(bytes, kLimbBytes)}, graph.stage(), graph.range_limbs());
}

void add_scan_operations(Operations& operations, const TaskEnvironment& env) {
  add_steps<Compare, Hash, Write>(operations, env);
  add_part_file_operations(operations, env);
}

}  // namespace pqrsa
