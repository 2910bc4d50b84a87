#include "jobs/key_use/private_key.h"

#include <bit>

#include "arith/roots.h"
#include "arith/tree.h"
#include "base/threads.h"
#include "huge/scans.h"
#include "huge/source.h"

namespace pqrsa {
namespace {

// All that a faulty root could have come from lies in this folder, since the product tree is checked as it is
// made.
const std::string kFolder = "work/root";
const std::string kCofactorFolder = kFolder + "/cofactors";
const std::string kFractionFolder = kFolder + "/fractions";
const std::string kRootsFolder = kFolder + "/interpolated";
const std::string kBlindedName = kFolder + "/blinded.h5";

const std::string kCheckFolder = kFolder + "/check";

u64 leaf_bytes(const KeyParams& params, u64 count) {
  return remainders_bytes(count, params.factor_limbs()) + 4 * count * params.factor_limbs() * kLimbBytes;
}

// A leaf task makes its subtree again from the primes, which costs less than storing it. Larger leaves mean
// fewer stored levels; smaller ones share out better, and lose less to a kill.
u64 leaf_level(const KeyParams& params, const Planner& planner) {
  constexpr u64 kUsualLeafBytes = 8 * kMiB, kMostLeaves = 4096, kLeavesPerWorker = 4, kLeastSharedPrimes = 64;
  u64 count = std::max(kUsualLeafBytes / kLimbBytes / params.factor_limbs(), params.primes / kMostLeaves);
  if (planner.workers() > 1)
    count =
        std::min(count, std::max(kLeastSharedPrimes, params.primes / (kLeavesPerWorker * planner.workers())));
  u64 level = std::min<u64>(std::bit_width(count) - 1, ceil_log2(params.primes));
  while (level > 0 && !planner.fits_ordinary_worker(leaf_bytes(params, u64{1} << level))) --level;
  return level;
}

TreeShape tree_shape(const KeyParams& params, const Graph& graph, u64 tree_bytes) {
  const Planner& planner = graph.planner();
  const u64 top = ceil_log2(params.primes), own = leaf_level(params, planner);
  const auto may_keep = [&](u64 level) { return (top - level + 1) * params.key_bytes() <= tree_bytes; };
  const auto usable = [&](TreeShape shape) {
    const u64 level = shape.leaf_level;
    return level <= top &&
           (level <= own || planner.fits_ordinary_worker(leaf_bytes(params, u64{1} << level))) &&
           (!shape.kept || may_keep(level));
  };
  const TreeShape shape{own, may_keep(own)};
  return planner.scratch().bounded() ? graph.board().settle_shape(shape, usable, kTreeFolder) : shape;
}

// In product trees of the same leaves.
constexpr double kDescentTrees = 1.8, kCombiningTrees = 2;

// The primes of a leaf task, and the length of its sum.
struct Leaf {
  PrimeRange range;
  u64 factor_limbs = 0, sum_limbs = 0;

  Cost cost(double trees) const {
    return with_subtree({.passed_limbs = sum_limbs, .written_limbs = sum_limbs}, range.count, factor_limbs,
                        trees);
  }
};
PQRSA_RECORD(Leaf, range, factor_limbs, sum_limbs)

struct SumCofactors {
  static constexpr const char* kOperation = "sum_cofactors";
  Leaf leaf;

  Cost cost() const { return leaf.cost(1 + kCombiningTrees); }

  void run(const Workshop& workshop, const PrimeSource& source, const Task& task,
           TaskContext& context) const {
    const Natural primes = source.factors(leaf.range);
    Natural ones(primes.size());
    for (u64 i = 0; i < ones.size(); ++i) ones[i] = i % leaf.factor_limbs == 0 ? 1 : 0;
    const Natural sum = Tree(primes, leaf.factor_limbs).combine(ones);
    workshop.publish(task, context, sum.slice(0, leaf.sum_limbs));
  }
};
PQRSA_RECORD(SumCofactors, leaf)

// The blinding is a unit, so a value is zero modulo its prime just where the input is. Whoever chose the
// input knows that already.
void require_units(ConstLimbs values, ConstLimbs primes, u64 count) {
  const u64 width = values.size() / count, prime_width = primes.size() / count;
  parallel_for(count, [&](u64 i) {
    const Digits rest =
        SilentModulus(primes.subspan(i * prime_width, prime_width)).reduce(values.subspan(i * width, width));
    if (equal_secrets(bytes_of(rest), bytes_of(Digits(rest.size())))) throw not_a_unit();
  });
}

struct TakeRoots {
  static constexpr const char* kOperation = "take_roots";
  Leaf leaf;
  std::string fraction, exponent;
  bool inverse = false;

  Cost cost() const {
    Cost cost = leaf.cost(1 + kDescentTrees + kCombiningTrees);
    cost.roots = leaf.range.count;
    cost.read_limbs = leaf.sum_limbs;
    return cost;
  }
  void run(const Workshop& workshop, const PrimeSource& source, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(TakeRoots, leaf, fraction, exponent, inverse)

// Its three parts are timed as the stages that they belong to.
void TakeRoots::run(const Workshop& workshop, const PrimeSource& source, const Task& task,
                    TaskContext& context) const {
  const PrimeRange range = leaf.range;
  const Natural primes = source.factors(range);
  const Tree tree(primes, source.params.factor_limbs());
  Natural values;
  try {
    values = tree.remainders(Operand(workshop, fraction).read(0, primes.size() + kFractionGuardLimbs));
  } catch (const WrongResult&) {  // The fault may lie anywhere on the way down.
    FolderShelf(workshop.store.root).remove(kFractionFolder);
    FolderShelf(workshop.store.root).remove(kFolder + "/reciprocal.h5");
    throw BadShard::missing(fraction, "failed its check at the leaves");
  }
  context.account({.stage = "remainders", .from = 0});
  const KeyParams& params = source.params;
  const mpz_class e(exponent);
  if (needs_unit(params, inverse))
    require_units(values, params.powers.empty() ? ConstLimbs(primes) : ConstLimbs(source.primes(range)),
                  range.count);
  std::vector<u64> powers;
  for (u64 i = 0; i < range.count && !params.powers.empty(); ++i)
    powers.push_back(params.power_of(range.first + i));
  // A dummy key has no roots. Zero has one modulo any number, and takes as long as any other value.
  Natural stand_ins;
  if (params.dummy) {
    stand_ins = copy_of(values);
    assign(values, {});
  }
  values = powers.empty()
               ? inverse_roots(values, primes, params.prime_bits, e)
               : lifted_inverse_roots(values, primes, powers, source.primes(range), params.prime_bits, e);
  if (params.dummy) values = std::move(stand_ins);
  context.account({.level = 0, .from = 1});
  const Natural sum = tree.combine(values);
  workshop.publish(task, context, sum.slice(0, leaf.sum_limbs), {.stage = "interpolation", .from = 2});
}

struct CheckRoot {
  static constexpr const char* kOperation = "check_root";
  std::string comparison;
  bool dummy = false;

  Cost cost() const { return {}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    if (compared(store, comparison) == 0 || dummy) return context.publish(*write_shard(store, task.name, {}));
    FolderShelf(store.root).remove(kFolder);
    throw BadShard::missing(kRootName, "is not the root");
  }
};
PQRSA_RECORD(CheckRoot, comparison, dummy)

}  // namespace

Error not_a_unit() {
  return {Status::kRejected,
          "an input is rejected: its integer shares a factor with N, so no root of it can be checked",
          "unless it is zero, whoever made it knows a factor of N: replace the key"};
}

// The three trees above the leaves. Each node's steps are made only when the scheduler comes to it.
class PrivateKey::Trees : public std::enable_shared_from_this<Trees> {
 public:
  Trees(const Graph& graph, const KeyInfo& info, TreeShape shape)
      : graph_(graph), params_(info.params), leaf_level_(shape.leaf_level), keeps_tree_(shape.kept) {}

  bool dummy() const { return params_.dummy; }
  TreePlace top() const { return TreePlace::root(params_.primes); }
  Stored product(TreePlace place, const std::string& folder = kTreeFolder) const {
    return kept(std::make_shared<ProductTree>(
                    KeyLayout{params_, 0, leaf_level_}, graph_, [](PrimeRange) { return Nodes(); },
                    keeps_tree_, folder)
                    ->at(place));
  }
  u64 fraction_limbs(TreePlace place) const { return width(place) + kFractionGuardLimbs; }

  Stored cofactors(TreePlace place) const {
    return on_demand(kCofactorFolder, place, [self = shared_from_this(), place](const std::string& name) {
      const Graph graph = self->graph_.in_stage("cofactors", place.level);
      if (self->is_leaf(place)) return self->leaf(graph, name, SumCofactors{self->leaf_at(place)}, {});
      return self->combine(graph, name, place, [&](TreePlace child) { return self->cofactors(child); });
    });
  }

  // `fraction` is the blinded number over this node. A node's own fraction, and its children's products, go
  // when the node exists.
  Stored roots(TreePlace place, const Stored& fraction, const mpz_class& e, bool inverse) const {
    return on_demand(
        kRootsFolder, place,
        [self = shared_from_this(), place, fraction, e, inverse](const std::string& name) {
          if (self->is_leaf(place))
            return self->leaf(self->graph_.in_stage("roots", place.level), name,
                              TakeRoots{self->leaf_at(place), fraction.node.name, e.get_str(), inverse},
                              {fraction.node});
          const auto below = [&](TreePlace child) {
            return self->roots(child, self->descend(place, child, fraction), e, inverse);
          };
          const Stored sum =
              self->combine(self->graph_.in_stage("interpolation", place.level), name, place, below);
          // The walk goes no further down until this fraction exists, or it would list the whole
          // tree while it waits.
          return also_spending(after({fraction.node}, sum),
                               {fraction.node, self->product(self->child(place, 0)).node,
                                self->product(self->child(place, 1)).node});
        });
  }

 private:
  Stored on_demand(const std::string& folder, TreePlace place,
                   std::function<Stored(const std::string&)> make) const {
    const std::string name = place.name(folder);
    const auto shared = std::make_shared<const decltype(make)>(std::move(make));
    return {{.name = name,
             .recipe = [=] { return (*shared)(name).node.recipe(); },
             .spent = [=] { return (*shared)(name).node.spent(); },
             .likeness = place.likeness(folder, params_.primes)},
            sum_limbs(place)};
  }

  bool is_leaf(TreePlace place) const { return place.level <= leaf_level_; }
  TreePlace child(TreePlace place, u64 side) const { return place.child(side, params_.primes); }
  // A copy that is not kept lies among its user's steps, and goes with them.
  Stored product_for(const std::string& user, TreePlace place) const {
    return keeps_tree_ ? product(place) : product(place, steps_of(user) + "/tree");
  }
  u64 width(TreePlace place) const { return place.range(params_.primes).count * params_.factor_limbs(); }
  u64 sum_limbs(TreePlace place) const {
    return params_.product_limbs(place.range(params_.primes).count) + 1;
  }

  Leaf leaf_at(TreePlace place) const {
    return {place.range(params_.primes), params_.factor_limbs(), sum_limbs(place)};
  }

  template <class Step>
  Stored leaf(const Graph& graph, const std::string& name, const Step& step, const Nodes& fraction) const {
    Task task = graph.task(name, leaf_bytes(params_, step.leaf.range.count)).doing(step);
    task.work = step.leaf.range.count;
    return {task_node(task, fraction, fraction), step.leaf.sum_limbs};
  }

  // Each child's sum, times the other child's product.
  Stored combine(const Graph& graph, const std::string& name, TreePlace place,
                 const std::function<Stored(TreePlace)>& sum_of) const {
    const auto term = [&](const char* step, u64 side) {
      const Stored sum = sum_of(child(place, side));
      const Stored value =
          graph.product(step_name(name, step), sum, product_for(name, child(place, 1 - side)));
      return Term{keeps_tree_ ? value : after({sum.node}, value)};
    };
    const std::vector<Term> terms{term("left", 0), term("right", 1)};
    const Stored sum = graph.sum(name, {.limbs = sum_limbs(place), .terms = terms, .equals = terms});
    // Near the top, one half at a time, so that only one path down holds its fractions.
    constexpr u64 kLevelsInTurn = 3;
    return keeps_tree_ || place.level + kLevelsInTurn <= top().level ? sum
                                                                     : after({terms[0].value.node}, sum);
  }

  // x / child = (x / parent) * sibling, modulo 1.
  Stored descend(TreePlace parent, TreePlace to, const Stored& fraction) const {
    const Graph graph = graph_.in_stage("remainders", parent.level);
    const TreePlace sibling =
        child(parent, to.range(params_.primes).first == parent.range(params_.primes).first ? 1 : 0);
    const std::string name = to.name(kFractionFolder);
    return graph.slice(name,
                       graph.product(step_name(name, "scaled"), kept(fraction), product_for(name, sibling)),
                       width(sibling), fraction_limbs(to));
  }

  Graph graph_;
  KeyParams params_;
  u64 leaf_level_;
  bool keeps_tree_;
};

PrivateKey::PrivateKey(const Graph& graph, const KeyInfo& info, u64 tree_bytes)
    : graph_(graph),
      trees_(std::make_shared<Trees>(graph, info, tree_shape(info.params, graph, tree_bytes))),
      modulus_(graph, kFolder, {trees_->product(trees_->top()).node, info.modulus_limbs()},
               trees_->fraction_limbs(trees_->top())) {}

const Modulus& PrivateKey::modulus() const { return modulus_; }

PrivateKey::Root PrivateKey::root(const Stored& input, const mpz_class& e, bool inverse) const {
  const Modulus& n = modulus_;
  const Stored c = kept(input);
  const TreePlace top = trees_->top();
  // D is below N, and the interpolated sum is below N times the count of primes.
  const auto within = [](Stored x, u64 limbs) { return Stored{std::move(x.node), std::min(x.limbs, limbs)}; };

  const Graph blinding = graph_.in_stage("blinding");
  const Source random{.bits = (n.n().limbs + 2) * kLimbBits, .stream = kBlindingStream};
  const Stored r = kept(from_source(kFolder + "/random.h5", blinding.stage(), random, graph_.range_limbs()));
  const Stored t =
      n.product(blinding, kFolder + "/scale.h5", {{within(trees_->cofactors(top), n.n().limbs), 1}, {r, 1}});
  const Stored u = n.product(blinding, kBlindedName, {{c, inverse ? mpz_class(1) : e - 1}, {t, e}});

  const Stored fraction =
      n.fraction(graph_.in_stage("remainders"), top.name(kFractionFolder), u, trees_->fraction_limbs(top));
  const Stored z = within(trees_->roots(top, fraction, e, inverse), n.n().limbs + 1);

  const Graph unblinding = graph_.in_stage("unblinding"), checking = graph_.in_stage("check");
  Stored x = kept(n.product(unblinding, kRootName, {{z, 1}, {r, 1}, {c, inverse ? 0 : 1}}));
  // A root that has to be made again is checked again.
  x.node.recipe = [graph = graph_, recipe = x.node.recipe] {
    graph.board().withdraw(kCheckFolder);
    return recipe();
  };
  // x^e = c, or x^e c = 1.
  const std::string name = kCheckFolder + (inverse ? "/unit" : "/again");
  const Stored again = n.product(checking, name + ".h5", {{x, e}, {c, inverse ? 1 : 0}});
  const Stored expected = inverse ? checking.sum(kCheckFolder + "/one.h5", {.limbs = 1, .constant = 1}) : c;
  const Node same =
      comparison(checking, kCheckFolder + (inverse ? "/is-one.h5" : "/same.h5"), again, expected);
  return {x, task_node(checking.task(kRootCheckName).doing(CheckRoot{same.name, trees_->dummy()}), {same},
                       {again.node})};
}

std::vector<Meter> survey_private_key(const fs::path& run_dir, u64 primes) {
  const auto by_leaves = [&](const char* stage, const std::string& folder) {
    Meter meter{stage, "primes", primes};
    for (const TreePlace place : highest_stored(run_dir, folder, primes))
      meter.done += place.range(primes).count;
    return meter;
  };
  const auto step = [&](const char* stage, const std::string& name) {
    return Meter{stage, "", 1, seems_to_exist(run_dir / name) ? 1U : 0U};
  };
  std::vector<Meter> meters{survey_tree(run_dir, primes),   by_leaves("cofactors", kCofactorFolder),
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

void add_private_operations(Operations& operations, const Workshop& workshop, const PrimeSource& source) {
  add_tree_operations(operations, workshop, source);
  add_steps<SumCofactors, TakeRoots>(operations, workshop, source);
  add_steps<CheckRoot>(operations, workshop.store);
}

}  // namespace pqrsa
