#include "jobs/keygen/key_writing.h"

#include <fmt/format.h>

#include "base/threads.h"
#include "engine/integers/part_file.h"
#include "jobs/keygen/own_key.h"
#include "jobs/keygen/product_tree.h"
#include "math/arith/tree.h"
#include "math/primes/stream.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

constexpr const char* kStage = "key";
constexpr const char* kKeyFolder = "work/key";
constexpr const char* kKeyPartName = "work/key/part.h5";

std::string range_receipt(u64 range) { return fmt::format("{}/range-{:05}.h5", kKeyFolder, range); }

std::string proof_name(const std::string& folder, u64 range) {
  return fmt::format("{}/{:05}.h5", folder, range);
}

// What the steps of this stage work with.
struct Tools {
  KeyWriting writing;
  TaskEnvironment env;
  Secret seed;
  fs::path seed_file;
};

// Copies one range of N into the file. The receipt holds its leaves, its residue and its highest bit.
struct WriteRange {
  static constexpr const char* kOperation = "write_key_range";
  std::string root;
  u64 range = 0, range_limbs = 0;

  Cost cost() const {
    return {.passed_limbs = range_limbs,
            .hashed_limbs = range_limbs,
            .read_limbs = range_limbs,
            .written_limbs = range_limbs,
            .held_limbs = 0};
  }
  void run(const Tools& tools, const Task& task, TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(WriteRange, (range_limbs), root, range)

struct RangeNote {
  Residue residue = ResidueRing::kZero;
  u64 top_bit = 0;
};
PQRSA_RECORD(RangeNote, residue, top_bit)

// Once all ranges are written, the job that completes the key reads each back: the file must hold what its
// receipt hashed.
struct ReadRangeBack {
  static constexpr const char* kOperation = "read_key_range";
  u64 range = 0, range_limbs = 0;

  Cost cost() const { return {.hashed_limbs = range_limbs, .read_limbs = range_limbs}; }
  void run(const Tools& tools, const Task& task, TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(ReadRangeBack, (range_limbs), range)

struct CompletePublicKey {
  static constexpr const char* kOperation = "complete_public_key";
  std::string modulus, proofs;
  u64 hint_limbs = 0, batches = 0;

  Cost cost() const { return {.read_limbs = hint_limbs, .read_files = batches}; }
  void run(const Tools& tools, const Task& task, TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(CompletePublicKey, (hint_limbs, batches), modulus, proofs)

struct WriteSecretKey {
  static constexpr const char* kOperation = "write_secret_key";
  u64 hint_limbs = 0, batches = 0;

  Cost cost() const {
    return {.hashed_limbs = hint_limbs,
            .read_limbs = hint_limbs,
            .written_limbs = hint_limbs,
            .read_files = batches};
  }
  void run(const Tools& tools, const Task& task, TaskContext& context) const;
};
PQRSA_PARTIAL_RECORD(WriteSecretKey, (hint_limbs, batches))

u64 hint_limbs_of(const KeyLayout& layout) {
  return ceil_div(layout.params.primes * sizeof(Hint), kLimbBytes);
}

Task key_task(const std::string& name, u64 work) {
  return {.name = name, .stage = kStage, .work = work, .place = Placement::kAnywhere};
}

void WriteRange::run(const Tools& tools, const Task& task, TaskContext& context) const {
  const KeyWriting& writing = tools.writing;
  const TaskEnvironment& env = tools.env;
  IntegerReader modulus(env.store, root);
  PartFile part(env, kKeyPartName);
  const u64 first = range * writing.range_bytes, end = first + writing.bytes_of_range(range);
  std::vector<Digest> leaves;
  u64 top_bit = 0;
  // The residue is taken last, so that it vouches for the bytes that were hashed and written.
  const auto copy = [&](Limbs limbs, u64 limb) {
    const u64 at = limb * kLimbBytes;
    modulus.read(limbs, limb);
    const ConstBytes bytes = bytes_of(limbs).first(std::min(limbs.size_bytes(), end - at));
    std::ranges::copy(PublicKey::hash_tree().leaves(at / kHashBlockBytes, bytes), std::back_inserter(leaves));
    part.write(limbs, PublicKey::body_offset_bytes(writing.layout.params) + at, bytes.size());
    if (bit_length(limbs) != 0) top_bit = 8 * at + bit_length(limbs);
  };
  const Residue residue = env.residue_of_range(first / kLimbBytes, ceil_div(end - first, kLimbBytes), copy);
  context.publish(
      *write_shard(env.store, task.name, as_limbs(leaves), part.close(RangeNote{residue, top_bit})));
}

void ReadRangeBack::run(const Tools& tools, const Task& task, TaskContext& context) const {
  const KeyWriting& writing = tools.writing;
  const TaskEnvironment& env = tools.env;
  PartFile part(env, kKeyPartName);
  const File file = File::open(part.file().path());
  const std::vector<u64> table = ShardReader(env.store, range_receipt(range)).read_all();
  const u64 first = range * writing.range_bytes, bytes = writing.bytes_of_range(range);
  parallel_for(ceil_div(bytes, kHashBlockBytes), [&](u64 i) {
    throw_if_interrupted();
    const u64 at = first + i * kHashBlockBytes;
    Buffer<u8> block(std::min(kHashBlockBytes, first + bytes - at));
    file.read_at(block, PublicKey::body_offset_bytes(writing.layout.params) + at);
    if (!std::ranges::equal(PublicKey::hash_tree().leaf(at / kHashBlockBytes, block),
                            bytes_of(table).subspan(i * sizeof(Digest), sizeof(Digest)))) {
      throw BadShard(range_receipt(range), "does not match what the copy of N holds");
    }
  });
  context.publish(*write_shard(env.store, task.name, {}, part.close()));
}

// The stored products that were made from other hints than the run has now.
std::vector<std::string> void_products(const Store& store, const KeyLayout& layout) {
  std::vector<std::string> names;
  for (const TreePosition place : stored_products(store.root, layout.params.primes)) {
    const ExpectedResidue expected_residue = expected_residue_of(store, place.name());
    if (expected_residue.origin != origin_of(stored_hints(store, layout), place.range(layout.params.primes)))
      names.push_back(place.name());
  }
  return names;
}

// The header of such a key holds its e, so N lies further on than in the part file, and goes to another.
void publish_rebalanced(const KeyLayout& layout, const Store& store, const Secret& seed, const File& part,
                        const Task& task) {
  const KeyParams& params = layout.params;
  Natural modulus(ceil_div(params.key_bytes(), kLimbBytes));
  assign(modulus, {});
  File::open(part.path())
      .read_at(writable_bytes_of(modulus).first(params.key_bytes()), PublicKey::body_offset_bytes(params));
  const Natural primes =
      PrimeSource::from_hints(params, seed, stored_hints(store, layout)).primes({0, params.primes});
  if (compare(modulus, product_of(copy_of(primes), params.prime_limbs())) != 0)
    throw BadShard(kKeyPartName, "names a copy of N that has changed");
  const TemporaryName temporary(store.new_temporary(task.name));
  File file = File::create(temporary.path(), Access::kUmask);
  mark_public_key(store,
                  PublicKey::write(file, params, modulus, rebalanced_exponent_vartime(seed, params, primes)));
  file.sync_and_close();
  publish_file(temporary.path(), store.path(task.name));
}

void CompletePublicKey::run(const Tools& tools, const Task& task, TaskContext& context) const {
  const KeyWriting& writing = tools.writing;
  const TaskEnvironment& env = tools.env;
  const Store& store = env.store;
  const KeyParams& params = writing.layout.params;
  const ExpectedResidue expected_residue = expected_residue_of(store, modulus);
  if (expected_residue.origin != origin_of(stored_hints(store, writing.layout), {0, params.primes})) {
    throw BadShard::missing(modulus, "was made from hints that have changed")
        .with({kKeyFolder})
        .with(void_products(store, writing.layout));
  }

  PartFile part(env, kKeyPartName);
  part.read_receipts(writing.ranges(), std::bind_front(proof_name, proofs), [](u64, const ShardReader&) {});
  std::vector<Digest> leaves;
  Residue residue = ResidueRing::kZero;
  u64 modulus_bits = 0;
  part.read_receipts(writing.ranges(), range_receipt, [&](u64, const ShardReader& receipt) {
    std::ranges::copy(from_limbs<Digest>(receipt.read_all()), std::back_inserter(leaves));
    residue = env.plus(residue, receipt);
    modulus_bits = std::max(modulus_bits, receipt.note().as<RangeNote>().top_bit);
  });
  if (residue != expected_residue.residue)
    throw BadShard(kKeyPartName, "names a copy of N that failed its residue check");
  if (params.crt_bits != 0) {
    context.account({});
    return publish_rebalanced(writing.layout, store, tools.seed, part.file(), task);
  }
  mark_public_key(store, PublicKey::complete(part.file(), params, modulus_bits, leaves));
  part.close();
  context.account({});
  publish_file(part.file().path(), store.path(task.name));
}

void WriteSecretKey::run(const Tools& tools, const Task& task, TaskContext& context) const {
  const KeyLayout& layout = tools.writing.layout;
  const Store& store = tools.env.store;
  const KeyInfo info = own_public_key(layout, tools.env, tools.seed);
  const TemporaryName temporary(store.new_temporary(task.name));
  try {
    File file = File::create(temporary.path(), Access::kOwner);
    SecretKey::write(file, info, tools.seed, tools.seed_file, stored_hints(store, layout));
    file.sync_and_close();
    keep_secret_key(store.root, temporary.path());  // First, since the run is done once the key has its name.
    context.account({});
    publish_file(temporary.path(), store.path(task.name));
  } catch (const FileError& error) {
    if (error.code() == ENOENT) throw BadShard::missing(task.name, "vanished while it was written");
    throw error.told_of("write", store.path(task.name));
  }
}

}  // namespace

KeyWriting::KeyWriting(KeyLayout key_layout, u64 segment_limbs)
    : layout(std::move(key_layout)), range_bytes(round_up(segment_limbs * kLimbBytes, kHashBlockBytes)) {}

Node KeyWriting::public_key_node(const Stored& modulus, const Nodes& hints) const {
  const Node part = part_file_node(kKeyPartName, kStage, fs::path(kKeyFolder) / kPublicKeyFile,
                                   PublicKey::body_offset_bytes(layout.params) + layout.params.key_bytes());
  const Nodes receipts = Nodes::alike(ranges(), [*this, modulus, part](u64 range) {
    const u64 bytes = bytes_of_range(range);
    return task_node(
        key_task(range_receipt(range), bytes).doing(WriteRange{modulus.node.name, range, bytes / kLimbBytes}),
        {modulus.node, part});
  });
  const std::string folder = new_reading_folder();
  const Nodes proofs = Nodes::alike(
      ranges(), [*this, folder, written = group_node("all ranges of N", Nodes{part} + receipts)](u64 range) {
        return task_node(key_task(proof_name(folder, range), 0)
                             .doing(ReadRangeBack{range, bytes_of_range(range) / kLimbBytes}),
                         {written});
      });
  const Task complete =
      key_task(kPublicKeyFile, 1)
          .doing(CompletePublicKey{modulus.node.name, folder, hint_limbs_of(layout), layout.batches()});
  const auto write = [=] { return Recipe{.inputs = Nodes{part} + receipts + proofs, .task = complete}; };
  return {.name = kPublicKeyFile,
          .recipe = [=] { return Recipe{.inputs = hints + Nodes{modulus.node}, .then = write}; }};
}

Node KeyWriting::secret_key_node(const Node& public_key, const Nodes& hints) const {
  return task_node(key_task(kSecretKeyFile, 1).doing(WriteSecretKey{hint_limbs_of(layout), layout.batches()}),
                   hints + Nodes{public_key});
}

// Completing each of the two files counts as one byte.
StageProgress KeyWriting::survey(const fs::path& run_dir) const {
  StageProgress meter{.stage = kStage, .total = layout.params.key_bytes() + 2};
  if (file_exists(run_dir / kSecretKeyFile)) ++meter.done;
  if (file_exists(run_dir / kPublicKeyFile)) {
    meter.done += layout.params.key_bytes() + 1;
  } else if (seems_to_exist(run_dir / kKeyPartName)) {
    for (u64 range = 0; range < ranges(); ++range) {
      if (seems_to_exist(run_dir / range_receipt(range))) meter.done += bytes_of_range(range);
    }
  }
  return meter;
}

void KeyWriting::add_operations(Operations& operations, const TaskEnvironment& env, const Secret& seed,
                                const fs::path& seed_file) const {
  add_steps<WriteRange, ReadRangeBack, CompletePublicKey, WriteSecretKey>(operations,
                                                                          Tools{*this, env, seed, seed_file});
  add_part_file_operations(operations, env);
}

}  // namespace pqrsa
