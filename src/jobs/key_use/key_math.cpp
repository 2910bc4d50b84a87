#include "jobs/key_use/key_math.h"

#include <fmt/format.h>

#include "engine/integers/linear_passes.h"
#include "engine/integers/stored.h"
#include "jobs/delivery.h"
#include "jobs/input_file.h"
#include "jobs/key_use/ordinary_use.h"
#include "math/arith/power_steps.h"

namespace pqrsa {
namespace {

constexpr u64 kBatchSpareLengths = 4;  // Its products are many, so checkpoints leave them out.

std::string in_work(const std::string& name) { return fmt::format("{}/{}.h5", kWorkFolder, name); }

Modulus whole_modulus(const Graph& graph, const KeyUse& use, const KeyInfo& info, RootWay way,
                      u64 offset_bytes) {
  if (way == RootWay::kInOneTask) return {graph, kWorkFolder, ordinary_modulus(graph, info)};
  Source source = Source::in_file(use.key, offset_bytes, info.modulus_bytes());
  source.is_key = true;
  return {graph.saved_from(1), kWorkFolder,
          from_source(in_work("modulus"), "residues", source, graph.range_limbs())};
}

struct RequireSign {
  static constexpr const char* kOperation = "require_sign";
  std::string comparison;
  int sign = 0;
  std::string path, problem;

  Cost cost() const { return {}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    if (compared(store, comparison) != sign)
      throw Rejected(path, problem, "check that the files and the key belong together");
    context.publish(*write_shard(store, task.name, {}));
  }
};
PQRSA_RECORD(RequireSign, comparison, sign, path, problem)

// Where the two agree, it leaves the mark that the root's check would.
struct ConfirmRoot {
  static constexpr const char* kOperation = "confirm_root";
  std::string hash, confirmation;
  bool dummy = false;

  Cost cost() const { return {}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    Digest given{};
    if (dummy ||
        (from_hex(given, confirmation) && equal_secrets(given, confirmation_of(hashed(store, hash)).bytes)))
      write_shard(store, kRootCheckName, {})->publish();
    context.publish(*write_shard(store, task.name, {}));
  }
};
PQRSA_RECORD(ConfirmRoot, hash, confirmation, dummy)

Recipe in_order(const std::shared_ptr<const std::vector<Node>>& steps, u64 first) {
  if (first == steps->size()) return {};
  return {.inputs = {(*steps)[first]}, .then = [=] { return in_order(steps, first + 1); }};
}

}  // namespace

RootWay root_way(const KeyParams& params, bool imported) {
  const bool special = imported || params.has_variant_arithmetic() || params.modulus_bits != 0;
  return special && !params.dummy && params.is_ordinary() && params.usage == "standard" ? RootWay::kInOneTask
                                                                                        : RootWay::kByTrees;
}

std::vector<KeyUse> KeyUse::members() const {
  std::vector<KeyUse> all{*this};
  for (const BatchMember& other : others)
    all.push_back({.key = key,
                   .fingerprint = fingerprint,
                   .integer_file = other.integer_file,
                   .out = other.out,
                   .second_out = other.second_out,
                   .exponent = other.exponent});
  return all;
}

// A finished run's mark covers them in this order.
std::vector<std::string> KeyUse::outputs() const {
  std::vector<std::string> all;
  for (const BatchMember& other : others) all.insert(all.end(), {other.out, other.second_out});
  all.insert(all.end(), {out, second_out});
  std::erase(all, "");
  return all;
}

KeyMath::KeyMath(const Graph& graph, const KeyUse& use, const KeyInfo& info, RootWay way,
                 u64 modulus_offset_bytes, const Digest& confirmation)
    : graph_(graph),
      use_(use),
      info_(info),
      way_(way),
      private_key_(way == RootWay::kByTrees ? std::optional(PrivateKey(graph, info)) : std::nullopt),
      modulus_(private_key_ ? private_key_->modulus()
                            : whole_modulus(graph, use, info, way, modulus_offset_bytes)),
      confirmation_(confirmation) {}

std::string KeyMath::stream_name(const std::string& name) { return in_work(name); }

Stored KeyMath::stream(const std::string& name, u64 bits) const {
  return kept(from_source(in_work(name), "residues", {.bits = bits, .stream = name}, graph_.range_limbs()));
}

Stored KeyMath::input(u64 member) {
  const auto name = [member](const char* word) {
    return in_work(member == 0 ? word : fmt::format("{}-{}", word, member));
  };
  const Source source = Source::in_file(use_.members()[member].integer_file.path, use_.integer_offset(),
                                        use_.integer_bytes(info_));
  Stored x = kept(from_source(name("input"), "residues", source, graph_.range_limbs()));
  require(comparison(graph_.in_stage("compare"), name("reduced"), x, modulus_.n()), -1,
          "its integer is not below N", member);
  x.limbs = info_.modulus_limbs();
  return x;
}

Stored KeyMath::product(const PowerTerms<Stored>& terms, const std::string& name) const {
  return kept(modulus_.product(graph_.in_stage("product"), in_work(name), terms));
}

Stored KeyMath::power(const Stored& x) const {
  if (info_.params.crt_bits != 0)
    return kept(long_power(graph_.in_stage("product"), in_work("cube"), x, modulus_.n()));
  return product({{x, info_.exponent(use_.exponent)}}, "cube");
}

Stored KeyMath::root(const Stored& c, bool inverse) {
  if (way_ == RootWay::kByTrees) return root_by_trees(c, info_.exponent(), inverse);
  CHECK(!inverse);
  return ordinary_roots(graph_, info_, {{c, info_.exponent()}}, true)[0];
}

std::vector<Stored> KeyMath::input_roots() {
  PowerTerms<Stored> batch;
  for (const KeyUse& member : use_.members())
    batch.push_back({input(batch.size()), info_.exponent(member.exponent)});
  if (way_ == RootWay::kInOneTask) return ordinary_roots(graph_, info_, batch, false);
  if (batch.size() == 1) return {root_by_trees(batch[0].base, batch[0].exponent, false, false)};
  u64 count = 0;
  const auto combine = [&](const PowerTerms<Stored>& terms) {
    return kept(modulus_.product(graph_.in_stage("product").saved_from(kBatchSpareLengths),
                                 in_work(fmt::format("batch/{}", count++)), terms));
  };
  const auto tree = FiatTree<Stored>::of(batch, combine);
  std::vector<Stored> roots;
  tree.roots_from_inverse(roots, root_by_trees(tree.value, tree.exponent, true), combine);
  return roots;
}

Stored KeyMath::root_by_trees(const Stored& c, const mpz_class& e, bool inverse, bool checked) {
  const PrivateKey::Root root = private_key_.value().root(c, e, inverse);
  then(root.value.node);
  checked ? then(root.check) : void(deferred_check_ = root.check);
  return root.value;
}

std::string KeyMath::hash_name(u64 member) {
  return fmt::format("{}/shared-{}.h5", kRootCheckFolder, member);
}

void KeyMath::confirm_roots() {
  if (!deferred_check_) return;
  const std::string name = fmt::format("{}/compared.h5", kRootCheckFolder);
  then(task_node(graph_.in_stage("check").task(name).doing(
      ConfirmRoot{hash_name(0), to_hex(confirmation_), info_.params.dummy})));
  then({.name = "the root's check",
        .recipe =
            [graph = graph_, check = *deferred_check_] {
              return Recipe{.inputs = graph.plan_store().has(check.name, true) ? Nodes() : Nodes{check}};
            },
        .stored = false});
}

void KeyMath::require(const Node& comparison, int sign, const std::string& problem, u64 member) {
  const RequireSign step{comparison.name, sign, use_.members()[member].integer_file_name(), problem};
  then(task_node(graph_.in_stage("compare").task(comparison.name + ".passed.h5").doing(step), {comparison}));
}

void KeyMath::require_equal(const Stored& a, const Stored& b, const std::string& problem) {
  require(comparison(graph_.in_stage("compare"), in_work("equal"), a, b, true), 0, problem);
}

void KeyMath::write_out(const Stored& x) {
  const u64 offset = use_.integer_offset(), bytes = use_.integer_bytes(info_);
  const Node written =
      writing(graph_.in_stage("write"), kOutputName, x, Delivery::place_of_part(use_.out), offset, bytes);
  then(is_stream(use_.out)
           ? written
           : with_output_leaves(written, kOutputName, offset + bytes, graph_.segment_limbs() * kLimbBytes));
}

Node KeyMath::goal() const {
  return {
      .name = "result",
      .recipe = [steps = std::make_shared<const std::vector<Node>>(steps_)] { return in_order(steps, 0); },
      .stored = false};
}

void KeyMath::add_operations(Operations& operations, const Store& store) {
  add_steps<RequireSign, ConfirmRoot>(operations, store);
  add_output_digest_operations(operations, store);
}

bool KeyMath::has_result(const fs::path& run) {
  return seems_to_exist(run / in_work("cube")) || seems_to_exist(run / in_work("result"));
}

}  // namespace pqrsa
