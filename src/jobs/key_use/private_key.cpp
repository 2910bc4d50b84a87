#include "jobs/key_use/private_key.h"

#include <fmt/format.h>

#include <bit>

#include "engine/integers/linear_passes.h"
#include "math/arith/tree.h"

namespace pqrsa {
namespace {

// All that a faulty root could have come from lies in this folder, since the product tree is checked as it is
// made.
const std::string kFolder = "work/roots";
const std::string kCofactorFolder = kFolder + "/cofactors";
const std::string kFractionFolder = kFolder + "/fractions";
const std::string kRootsFolder = kFolder + "/interpolated";
const std::string kBlindedName = kFolder + "/blinded.h5";
const std::string kUnblindedName = kFolder + "/unblinded.h5";

constexpr u64 kReciprocalSpareLengths = ProductTree::kLeafSpareLengths + 1;

// A leaf task makes its subtree again from the primes, which costs less than storing it. Larger leaves mean
// fewer stored levels; smaller ones share out better, and lose less to a kill.
u64 leaf_level(const KeyParams& params, const Planner& planner) {
  constexpr u64 kUsualLeafBytes = 8 * kMiB, kMostLeaves = 256, kLeavesPerWorker = 4, kLeastSharedPrimes = 64;
  u64 count = std::max(kUsualLeafBytes / kLimbBytes / params.factor_limbs(), params.primes / kMostLeaves);
  if (planner.workers() > 1)
    count =
        std::min(count, std::max(kLeastSharedPrimes, params.primes / (kLeavesPerWorker * planner.workers())));
  u64 level = std::min<u64>(std::bit_width(count) - 1, ceil_log2(params.primes));
  while (level > 0 && !planner.fits_ordinary_worker(Leaf::bytes(params, u64{1} << level))) --level;
  return level;
}

TreeShape tree_shape(const KeyParams& params, const Graph& graph) {
  const Planner& planner = graph.planner();
  const u64 top = ceil_log2(params.primes), own = leaf_level(params, planner);
  const u64 room = planner.scratch().tree_bytes / params.key_bytes();
  const auto usable = [&](TreeShape shape) {
    const u64 level = shape.leaf_level;
    return level <= top && shape.kept_levels <= std::min(room, top - level) &&
           (level <= own || planner.fits_ordinary_worker(Leaf::bytes(params, u64{1} << level)));
  };
  const TreeShape shape{own, std::min(room, top - own)};
  const TreeShape settled = graph.plan_store().settle_shape(shape, usable, kTreeFolder);
  return settled.leaf_level <= top && settled.kept_levels <= top - settled.leaf_level ? settled : shape;
}

// Its shard shows that a node's fraction has been handed down to both children, and is needed no more.
struct MarkDescent {
  static constexpr const char* kOperation = "mark_descent";

  Cost cost() const { return {.read_files = 0}; }
  void run(const Store& store, const Task& task, TaskContext& context) const {
    context.publish(*write_shard(store, task.name, {}));
  }
};
PQRSA_RECORD(MarkDescent)

// A fraction is made again only if what came of it was lost, so it must then be handed down again.
Stored to_descend(TreePosition place, Stored fraction) {
  fraction.node.checks = place.name(kFractionFolder) + ".passed.h5";
  return fraction;
}

struct CheckRoot {
  static constexpr const char* kOperation = "check_root";
  std::string comparison;
  bool dummy = false;

  Cost cost() const { return {}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    if (compared(store, comparison) == 0 || dummy) return context.publish(*write_shard(store, task.name, {}));
    throw BadShard::missing(kRootName, "is not the root").with({kFolder});
  }
};
PQRSA_RECORD(CheckRoot, comparison, dummy)

}  // namespace

// The trees above the leaves. Each node's steps are made only when the scheduler comes to it. A left
// product is always named before the right one, since a forecast knows only the nodes below the first.
class PrivateKey::Trees : public std::enable_shared_from_this<Trees> {
 public:
  // The products below a node, from `top_level` down to `lowest_level`, which are computed together and stay
  // until they are used. The first generation is what the way up has left. Where that ends, the way down
  // makes the next, for one subtree at a time.
  struct Generation {
    std::string folder;
    u64 top_level, lowest_level;
  };

  Trees(const Graph& graph, const KeyInfo& info, TreeShape shape)
      : graph_(graph),
        params_(info.params),
        shape_(shape),
        first_{kTreeFolder, top().level, top().level - shape.kept_levels} {}

  bool dummy() const { return params_.dummy; }
  TreePosition top() const { return TreePosition::root(params_.primes); }
  const Generation& first_generation() const { return first_; }
  u64 fraction_limbs(TreePosition place) const { return width(place) + kFractionGuardLimbs; }

  // The blindings' sums come first, since their leaves also make those of the product tree, unless they are
  // spent.
  Stored modulus() const {
    Stored n = product(top(), first_);
    n.node.recipe = [self = shared_from_this(), recipe = n.node.recipe] {
      const PlanStore& plan_store = self->graph_.plan_store();
      if (plan_store.has(kUnblindedName, false) || plan_store.has(kRootName, false)) return recipe();
      return Recipe{.inputs = {self->blindings(self->top()).node}, .then = recipe};
    };
    return n;
  }

  Stored blindings(TreePosition place) const {
    return on_demand(kCofactorFolder, place, [self = shared_from_this(), place](const std::string& name) {
      const Graph graph = self->graph_at("cofactors", place, self->first_);
      if (self->is_leaf(place))
        return self->leaf(graph, name, SumBlindings{self->leaf_at(place), place.name()}, 0, {});
      const std::array sums{self->blindings(self->child(place, 0)), self->blindings(self->child(place, 1))};
      return after({sums[0].node, sums[1].node}, self->combine(graph, name, place, sums, self->first_));
    });
  }

  // `fraction` is the blinded number over this node, and `model` is for the leaves.
  Stored roots(TreePosition place, const Stored& fraction, const Generation& above,
               const TakeRoots& model) const {
    return on_demand(kRootsFolder, place, [=, self = shared_from_this()](const std::string& name) {
      return self->is_leaf(place) ? self->leaf_roots(name, place, fraction, model)
                                  : self->inner_roots(name, place, fraction, above, model);
    });
  }

 private:
  Stored on_demand(const std::string& folder, TreePosition place,
                   std::function<Stored(const std::string&)> make) const {
    const std::string name = place.name(folder);
    const auto shared = std::make_shared<const decltype(make)>(std::move(make));
    return {{.name = name,
             .recipe = [=] { return (*shared)(name).node.recipe(); },
             .spent = [=] { return (*shared)(name).node.spent(); },
             .likeness = place.likeness(folder, params_.primes)},
            product_limbs(place) + 1};
  }

  bool is_leaf(TreePosition place) const { return place.level <= shape_.leaf_level; }
  TreePosition child(TreePosition place, u64 side) const { return place.child(side, params_.primes); }
  u64 width(TreePosition place) const { return place.range(params_.primes).count * params_.factor_limbs(); }
  u64 product_limbs(TreePosition place) const {
    return params_.product_limbs(place.range(params_.primes).count);
  }
  Leaf leaf_at(TreePosition place) const {
    return {place.range(params_.primes), params_.factor_limbs(), product_limbs(place)};
  }

  Graph graph_at(const std::string& stage, TreePosition place, const Generation& generation) const {
    return graph_.in_stage(stage, place.level, u64{1} << (generation.top_level - place.level));
  }

  Stored product(TreePosition place, const Generation& generation) const {
    return kept(std::make_shared<ProductTree>(
                    KeyLayout{params_, 0, shape_.leaf_level}, graph_, [](PrimeRange) { return Nodes(); },
                    generation.lowest_level, generation.folder, generation.top_level)
                    ->at(place));
  }

  // How many levels below a node make one length of N, or half of that if the budget had no room to keep a
  // level. No generation takes more.
  u64 fitting_levels(TreePosition place) const {
    return (u64{1} << (top().level - place.level)) / (shape_.kept_levels == 0 ? 2 : 1);
  }

  Generation generation_at(const std::string& name, TreePosition place, const Generation& above) const {
    if (place.level > above.lowest_level) return above;
    const u64 levels = std::max<u64>(1, fitting_levels(place));
    return {steps_of(name) + "/tree", place.level,
            place.level - std::min(levels, place.level - shape_.leaf_level)};
  }

  template <class Step>
  Stored leaf(const Graph& graph, const std::string& name, const Step& step, u64 spare_bytes,
              const Nodes& fraction) const {
    Task task =
        graph.integer_task(name, Leaf::bytes(params_, step.leaf.range.count) + spare_bytes).doing(step);
    const ScratchPolicy& scratch = graph.planner().scratch();
    task.is_leaf = !scratch.has_budget();
    if constexpr (requires { step.product; }) {
      if (scratch.spare_lengths < ProductTree::kLeafSpareLengths) task.unsaved = {step.product};
    }
    task.work = step.leaf.range.count;
    return {task_node(task, fraction, fraction), step.leaf.product_limbs + 1};
  }

  // The transforms of a level take about six times the leaf. They get what every worker can spare.
  Stored leaf_roots(const std::string& name, TreePosition place, const Stored& fraction,
                    TakeRoots step) const {
    constexpr u64 kLevelShare = 7;
    step.leaf = leaf_at(place);
    step.fraction = fraction.node.name;
    const u64 own = Leaf::bytes(params_, step.leaf.range.count),
              memory = graph_.planner().least_memory_bytes();
    step.spare_bytes =
        std::min(memory - std::min(memory, own), kLevelShare * place.level * width(place) * kLimbBytes);
    return leaf(graph_.in_stage("roots", place.level), name, step, step.spare_bytes, {fraction.node});
  }

  Stored inner_roots(const std::string& name, TreePosition place, const Stored& fraction,
                     const Generation& above, const TakeRoots& model) const {
    const Generation generation = generation_at(name, place, above);
    const Graph descent = graph_at("remainders", place, generation);
    const std::array children{child(place, 0), child(place, 1)};
    const std::array products{product(children[0], generation), product(children[1], generation)};
    std::array<Stored, 2> fractions, sums;
    for (u64 side = 0; side < 2; ++side) {  // x / child = (x / parent) * sibling, modulo 1.
      const Product scaled =
          Product::middle(kept(fraction), {products.at(1 - side)},
                          static_cast<i64>(width(children.at(1 - side))), fraction_limbs(children.at(side)));
      fractions.at(side) = to_descend(
          children.at(side), after({fraction.node, products[0].node},
                                   descent.product(children.at(side).name(kFractionFolder), scaled)));
      sums.at(side) = roots(children.at(side), fractions.at(side), generation, model);
    }
    Task mark = descent.task(fraction.node.checks);
    mark.may_hold = true;  // It must not outlast the fractions.
    const Node descended =
        task_node(mark.doing(MarkDescent{}), {fractions[0].node, fractions[1].node}, {fraction.node});
    Stored sum = after({sums[0].node, sums[1].node},
                       combine(graph_at("interpolation", place, generation), name, place, sums, generation));
    // The children take turns unless all their later generations fit at once.
    if (generation.lowest_level > shape_.leaf_level + fitting_levels(place)) sum = after({sums[0].node}, sum);
    // A product that was lost is made again from its children, so those stay for as long as it is needed.
    Nodes spent{descended, fraction.node};
    for (u64 side = 0; side < 2; ++side) {
      const TreePosition own = children.at(side);
      if (generation.folder != first_.folder) {
        spent = spent + Nodes{products.at(side).node};
      } else if (own.level > first_.lowest_level) {
        spent = spent + Nodes{product(child(own, 0), first_).node, product(child(own, 1), first_).node};
      }
    }
    return also_spending(after({descended}, sum), spent);
  }

  // Each child's sum, times the other child's product.
  Stored combine(const Graph& graph, const std::string& name, TreePosition place,
                 const std::array<Stored, 2>& sums, const Generation& generation) const {
    return graph.product(name, {.factors = {{sums[1]},
                                            {product(child(place, 0), generation)},
                                            {sums[0]},
                                            {product(child(place, 1), generation)}},
                                .limbs = product_limbs(place) + 1});
  }

  Graph graph_;
  KeyParams params_;
  TreeShape shape_;
  Generation first_;
};

PrivateKey::PrivateKey(const Graph& graph, const KeyInfo& info)
    : graph_(graph),
      trees_(std::make_shared<Trees>(graph, info, tree_shape(info.params, graph))),
      modulus_(graph.saved_from(kReciprocalSpareLengths), kFolder,
               {trees_->modulus().node, info.modulus_limbs()}, trees_->fraction_limbs(trees_->top())) {}

PrivateKey::Root PrivateKey::root(const Stored& input, const mpz_class& e, bool inverse) const {
  const Modulus& n = modulus_;
  const Stored c = kept(input);
  const TreePosition top = trees_->top();
  // Either sum is below N times the count of primes.
  const auto short_sum = [&](Stored x) {
    return Stored{std::move(x.node), std::min(x.limbs, n.n().limbs + 1)};
  };

  const Stored t = short_sum(trees_->blindings(top));
  const Stored u = n.product(graph_.in_stage("blinding"), kBlindedName,
                             {{c, inverse ? mpz_class(1) : e - 1}, {kept(t), e}}, false);
  const Stored fraction =
      n.fraction(graph_.in_stage("remainders"), top.name(kFractionFolder), u, trees_->fraction_limbs(top));
  TakeRoots model{.exponent = e.get_str(), .inverse = inverse, .estimates = n.estimates()};
  model.estimates.push_back(kFractionFolder);
  const Stored z =
      short_sum(trees_->roots(top, to_descend(top, fraction), trees_->first_generation(), model));

  // B N keeps the difference positive.
  const Graph unblinding = graph_.in_stage("unblinding").with_file(kRootName),
              checking = graph_.in_stage("check");
  const Stored inverse_root = unblinding.sum(
      kUnblindedName, {.limbs = n.n().limbs + 2, .terms = {{z}, {n.n(), 1}, {t, 0, true}}, .checked = true});
  Stored x = kept(inverse ? n.reduced(unblinding, kRootName, inverse_root)
                          : n.product(unblinding, kRootName, {{inverse_root, 1}, {c, 1}}));
  // A root that has to be made again is checked again.
  x.node.checks = kRootCheckFolder;
  // x^e = c, or x^e c = 1.
  const auto in_check = [](const char* name) { return fmt::format("{}/{}.h5", kRootCheckFolder, name); };
  const Stored again =
      n.product(checking, in_check(inverse ? "unit" : "again"), {{x, e}, {c, inverse ? 1 : 0}});
  const Stored expected = inverse ? checking.sum(in_check("one"), {.limbs = 1, .constant = 1}) : c;
  const Node same = comparison(checking, in_check(inverse ? "is-one" : "same"), again, expected, true);
  return {x, task_node(checking.task(kRootCheckName).doing(CheckRoot{same.name, trees_->dummy()}), {same},
                       {again.node})};
}

std::vector<StageProgress> survey_private_key(const fs::path& run_dir, u64 primes) {
  const auto by_leaves = [&](const char* stage, const std::string& folder) {
    StageProgress meter{stage, "primes", primes};
    for (const TreePosition place : highest_stored(run_dir, folder, primes))
      meter.done += place.range(primes).count;
    return meter;
  };
  const auto step = [&](const char* stage, const std::string& name) {
    return StageProgress{stage, "", 1, seems_to_exist(run_dir / name) ? 1U : 0U};
  };
  std::vector<StageProgress> meters{survey_tree(run_dir, primes),   by_leaves("cofactors", kCofactorFolder),
                                    step("blinding", kBlindedName), by_leaves("roots", kRootsFolder),
                                    step("unblinding", kRootName),  step("check", kRootCheckName)};
  // What an earlier stage made is deleted as a later one uses it.
  const bool descending = seems_to_exist(run_dir / kFractionFolder);
  for (u64 i = meters.size(); i-- > 0;) {
    if (descending && i < 3) meters[i].done = meters[i].total;
    if (i + 1 < meters.size() && meters[i + 1].done == meters[i + 1].total) meters[i].done = meters[i].total;
  }
  return meters;
}

void add_private_operations(Operations& operations, const TaskEnvironment& env, const PrimeSource& source) {
  add_tree_operations(operations, env, source);
  add_steps<SumBlindings, TakeRoots>(operations, env, source);
  add_steps<MarkDescent, CheckRoot>(operations, env.store);
}

}  // namespace pqrsa
