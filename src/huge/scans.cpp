#include "huge/scans.h"

#include "base/threads.h"
#include "huge/part_file.h"
#include "huge/ranges.h"

namespace pqrsa {
namespace {

// From the top down, so it usually ends at once. A faulty "equal" would pass a wrong root, so the fold also
// compares the residues.
void compare_range(const Workshop& workshop, const Task& task, TaskContext& context) {
  constexpr u64 kPieceLimbs = kMiB / kLimbBytes;
  Operand a(workshop, task.args.at("a")), b(workshop, task.args.at("b"));
  const u64 first = task.args.at("first"), count = task.args.at("count");
  int sign = 0;
  for (u64 piece = ceil_div(count, kPieceLimbs); sign == 0 && piece-- > 0;) {
    throw_if_interrupted();
    const u64 at = piece * kPieceLimbs, size = std::min(kPieceLimbs, count - at);
    sign = compare(a.read(first + at, size), b.read(first + at, size));
  }
  context.publish(*write_shard(workshop.store, task.name, {}, {{"sign", sign}}));
}

void fold_comparison(const Workshop& workshop, const Task& task, TaskContext& context) {
  int sign = 0;
  for (u64 range = range_count(task); sign == 0 && range-- > 0;)
    sign = compared(workshop.store, receipt_name(task.name, range));
  const auto residue = [&](const char* which) {
    return Operand(workshop, task.args.at(which)).pedigree().residue;
  };
  if (sign == 0 && residue("a") != residue("b")) throw WrongResult(task.name + " failed its residue check");
  context.publish(*write_shard(workshop.store, task.name, {}, {{"sign", sign}}));
}

// Calls visit(bytes, at) on each piece of the task's range of x, and returns the range's residue.
Residue scan_range(const Workshop& workshop, const Task& task,
                   const std::function<void(ConstBytes, u64)>& visit) {
  Operand x(workshop, task.args.at("x"));
  const u64 bytes = task.args.at("bytes");
  return workshop.residue_of_range(task.args.at("first"), task.args.at("count"), [&](Limbs limbs, u64 first) {
    x.read(limbs, first);
    visit(bytes_of(limbs).first(std::min(limbs.size_bytes(), bytes - first * kLimbBytes)),
          first * kLimbBytes);
  });
}

// The ranges' residues vouch for the bytes that were hashed or written.
Pedigree require_whole(const Workshop& workshop, const Task& task, const Residue& scanned) {
  const Pedigree pedigree = Operand(workshop, task.args.at("x")).pedigree();
  if (scanned == pedigree.residue) return pedigree;
  for (u64 range = 0; range < range_count(task); ++range)
    FolderShelf(workshop.store.root).remove(receipt_name(task.name, range));
  throw BadShard::missing(task.name, "failed its residue check");
}

void hash_range(const Workshop& workshop, const Task& task, TaskContext& context) {
  const HashTree tree{task.args.at("label")};
  std::vector<Digest> leaves;
  const Residue residue = scan_range(workshop, task, [&](ConstBytes bytes, u64 at) {
    std::ranges::copy(tree.leaves(at / kHashBlockBytes, bytes), std::back_inserter(leaves));
  });
  context.publish(*write_shard(workshop.store, task.name, as_limbs(leaves), {{"residue", residue}}));
}

void fold_hash(const Workshop& workshop, const Task& task, TaskContext& context) {
  std::vector<Digest> leaves;
  Residue residue = ResidueRing::kZero;
  for (u64 range = 0; range < range_count(task); ++range) {
    const ShardReader receipt(workshop.store, receipt_name(task.name, range));
    std::ranges::copy(from_limbs<Digest>(receipt.read_all()), std::back_inserter(leaves));
    residue = workshop.ring.add(residue, receipt.note().at("residue"));
  }
  require_whole(workshop, task, residue);
  const Digest root = HashTree{task.args.at("label")}.root(task.args.at("context").get<std::string>(),
                                                           task.args.at("bytes"), leaves);
  context.publish(*write_shard(workshop.store, task.name, {}, {{"root", root}}));
}

void write_range(const Workshop& workshop, const Task& task, TaskContext& context) {
  PartFile part(workshop.store, task.args.at("part"));
  const u64 offset = task.args.at("offset");
  const Residue residue =
      scan_range(workshop, task, [&](ConstBytes bytes, u64 at) { part.file().write_at(bytes, offset + at); });
  context.publish(*write_shard(workshop.store, task.name, {}, part.close({{"residue", residue}})));
}

void fold_writing(const Workshop& workshop, const Task& task, TaskContext& context) {
  const PartFile part(workshop.store, task.args.at("part"));
  Residue residue = ResidueRing::kZero;
  part.read_receipts(range_count(task), std::bind_front(receipt_name, task.name),
                     [&](u64, const ShardReader& receipt) {
                       residue = workshop.ring.add(residue, receipt.note().at("residue"));
                     });
  const Source source = Source::in_file(part.file().path(), task.args.at("offset"), task.args.at("bytes"));
  context.publish(*write_shard(workshop.store, task.name, {},
                               source_note(require_whole(workshop, task, residue), source)));
}

}  // namespace

Node comparison(const Graph& graph, const std::string& name, const Stored& a, const Stored& b) {
  return over_ranges(graph.task(name, "compare", {{"a", a.node.name}, {"b", b.node.name}}),
                     std::max(a.limbs, b.limbs), graph.range_limbs(), {a.node, b.node});
}

int compared(const Store& store, const std::string& name) {
  return ShardReader(store, name).note().at("sign");
}

Node hashing(const Graph& graph, const std::string& name, const Stored& x, u64 bytes, const HashTree& tree,
             const std::string& context) {
  const Json args{{"x", x.node.name}, {"bytes", bytes}, {"label", tree.label}, {"context", context}};
  return over_ranges(graph.task(name, "hash", args), ceil_div(bytes, kLimbBytes), graph.range_limbs(),
                     {x.node});
}

Secret hashed(const Store& store, const std::string& name) {
  return {ShardReader(store, name).note().at("root").get<Digest>()};
}

Node writing(const Graph& graph, const std::string& name, const Stored& x, const fs::path& folder, u64 offset,
             u64 bytes) {
  const Node part = part_file_node(name + ".part.h5", graph.stage(), folder, offset + bytes);
  const Json args{{"x", x.node.name}, {"bytes", bytes}, {"offset", offset}, {"part", part.name}};
  const Node ranges =
      over_ranges(graph.task(name, "write", args), ceil_div(bytes, kLimbBytes), graph.range_limbs(), {part});
  // The file appears beside the user's only when there is something to put in it.
  return {.name = name, .recipe = [x, ranges] { return Recipe{.inputs = {x.node}, .then = ranges.recipe}; }};
}

void add_scan_operations(Operations& operations, const Workshop& workshop) {
  using Scan = void (*)(const Workshop&, const Task&, TaskContext&);
  const std::map<std::string, Scan> scans{{"compare_range", compare_range}, {"compare", fold_comparison},
                                          {"hash_range", hash_range},       {"hash", fold_hash},
                                          {"write_range", write_range},     {"write", fold_writing}};
  for (const auto& [name, scan] : scans) operations[name] = std::bind_front(scan, workshop);
  add_part_file_operations(operations, workshop.store);
}

}  // namespace pqrsa
