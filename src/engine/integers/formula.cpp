#include "engine/integers/formula.h"

#include "base/threads.h"
#include "engine/integers/tile_plan.h"
#include "math/arith/multiply.h"
#include "math/kernels/kernel.h"

namespace pqrsa {

void LimbSlice::read(Limbs out, u64 at, Operand& operand) const {
  const Limbs inside = out.first(std::min(out.size(), limbs - std::min(limbs, at)));
  const i64 from = first + static_cast<i64>(at);
  const u64 zeros = std::min<u64>(inside.size(), std::max<i64>(0, -from));
  assign(inside.first(zeros), {});
  operand.read(inside.subspan(zeros), std::max<i64>(0, from));
  parallel_pieces(complement ? inside.size() : 0, kLimbBytes,
                  [&](u64 limb, u64 count) { mpn_com(&inside[limb], &inside[limb], mp_size(count)); });
  assign(out.subspan(inside.size()), {});
}

Adder::Adder(const TaskEnvironment& env, std::vector<Summand> summands, i64 constant)
    : env_(env), summands_(std::move(summands)), constant_(constant) {}

std::shared_ptr<Operand> Adder::open(const std::string& name) {
  constexpr u64 kMostOpen = 4;
  const std::lock_guard lock(mutex_);
  if (open_.contains(name)) return open_[name];
  if (open_.size() == kMostOpen) open_.clear();
  return open_[name] = std::make_shared<Operand>(env_, name);
}

u64 Adder::add_to(Limbs run, u64 first) {
  u64 carry = 0;
  const auto apply = [&](ConstLimbs term, bool negate) {
    if (!negate) return void(carry += pqrsa::add_to(run, term));
    carry += 1 - subtract_from(run, term) - (first == 0 ? 0 : subtract_from(run, std::array<u64, 1>{1}));
  };
  apply(std::array{first == 0 ? static_cast<u64>(std::abs(constant_)) : 0}, constant_ < 0);
  Natural term(summands_.empty() ? 0 : run.size());
  for (const Summand& summand : summands_) {
    const i64 from = static_cast<i64>(first) - summand.shift;
    const bool overlaps = from > -static_cast<i64>(run.size()) && from < static_cast<i64>(summand.limbs);
    const Limbs part = term.slice(0, overlaps ? std::min(run.size(), summand.limbs - from) : 0);
    if (overlaps) LimbSlice{.first = from, .limbs = part.size()}.read(part, 0, *open(summand.name));
    apply(part, summand.negate);
  }
  return carry;
}

std::vector<std::string> names_of(const std::vector<Summand>& summands) {
  std::vector<std::string> names(summands.size());
  std::ranges::transform(summands, names.begin(), &Summand::name);
  return names;
}

u64 limbs_within(const std::vector<Summand>& summands, u64 limbs) {
  u64 total = 0;
  for (const Summand& each : summands) {
    const i64 end = std::min(static_cast<i64>(limbs), each.shift + static_cast<i64>(each.limbs));
    total += std::max<i64>(0, end - std::max<i64>(0, each.shift));
  }
  return total;
}

std::optional<ExpectedResidue> CheckEquation::expected_residue(const TaskEnvironment& env) const {
  if (factors.empty() && terms.empty()) return std::nullopt;
  const ResidueRing& ring = env.ring;
  ExpectedResidue sum{ResidueRing::kZero};
  const auto add = [&](const ExpectedResidue& term, bool negate) {
    sum = {negate ? ring.subtract(sum.residue, term.residue) : ring.add(sum.residue, term.residue),
           sum.origin + term.origin};
  };
  const auto of = [&](const Summand& summand) { return expected_residue_of(env.store, summand.name); };
  for (u64 i = 0; i < factors.size(); i += 2)
    add(env.of_product(of(factors[i]), of(factors[i + 1])), factors[i].negate);
  for (const Summand& term : terms) add({ring.shift(of(term).residue, term.shift)}, term.negate);
  return sum;
}

BadShard CheckEquation::investigate(const TaskEnvironment& env, const BadShard& fault) const {
  if (!estimates.empty()) leave_mark(env.store, kDoubleCheckEstimates);
  std::vector<std::string> suspects;
  for (const std::string& name : estimates)
    suspects.insert(suspects.end(), {TileNames::all_of(name), steps_of(name), name});
  try {
    for (const auto* list : {&factors, &terms}) {
      for (const Summand& operand : *list) {
        if (std::ranges::count(estimates, operand.name) == 0 && env.store.has(operand.name))
          env.suspect(operand.name, operand.limbs);
      }
    }
  } catch (const BadShard& of_operand) {
    return of_operand.with(fault.scope.suspects).with(suspects);
  }
  return fault.with(suspects);
}

u64 ProductSizes::covered_limbs() const {
  return part == ProductPart::kMiddle ? first + product_limbs : long_limbs + short_limbs + terms - 1;
}

NttPlan ProductSizes::transform() const {
  if (part == ProductPart::kRest)
    return NttPlan::wrapped(std::max(product_limbs + 1, long_limbs), short_limbs);
  return NttPlan::covering(covered_limbs(), terms * short_limbs);
}

// A second term takes two more planes, beside five. A rest also holds its addend, and a copy of its product.
u64 ProductSizes::whole_bytes() const {
  const u64 both = long_limbs + short_limbs;
  if (part == ProductPart::kWhole && terms == 1)
    return 2 * both * kLimbBytes + multiply_scratch_bytes(long_limbs, short_limbs);
  return ((terms + (part == ProductPart::kRest ? 2 : 0)) * both + 2 * product_limbs) * kLimbBytes +
         multiply_scratch_bytes(both / 2, both - both / 2) / 5 * (3 + 2 * terms);
}

Cost::Products ProductSizes::work(double transforms) const {
  if (part == ProductPart::kWhole || part == ProductPart::kWindow)
    return {transforms / 3, long_limbs, short_limbs};
  const NttPlan plan = transform();
  const u64 limbs = NttPlan::covering(plan.limbs(), short_limbs).limbs_of(plan.cost() / kNttMostPrimes);
  return {transforms / 3, limbs / 2, limbs / 2};
}

std::vector<LimbSlice> Formula::operands() const {
  std::vector<LimbSlice> distinct;
  for (const LimbSlice& factor : factors) {
    if (std::ranges::count(distinct, factor) == 0) distinct.push_back(factor);
  }
  return distinct;
}

std::vector<std::string> Formula::names() const {
  std::vector<std::string> all = names_of(addends);
  for (const LimbSlice& operand : operands()) all.push_back(operand.name);
  return all;
}

u64 Formula::operand_of(u64 factor) const {
  const std::vector<LimbSlice> distinct = operands();
  return std::ranges::find(distinct, factors[factor]) - distinct.begin();
}

// In a rest the second factor is negated, which makes it as long as the transform. So the first counts as
// short.
ProductSizes Formula::sizes() const {
  ProductSizes sizes{0, 0, limbs, part, first, factors.size() / 2, operands().size()};
  for (u64 i = 0; i < factors.size(); i += 2) {
    const u64 a = factors[i].limbs, b = factors[i + 1].limbs;
    sizes.long_limbs = std::max({sizes.long_limbs, a, b});
    sizes.short_limbs = std::max(sizes.short_limbs, part == ProductPart::kRest ? a : std::min(a, b));
  }
  return sizes;
}

CheckEquation Formula::identity() const {
  if (part == ProductPart::kWindow || part == ProductPart::kMiddle) return {};
  CheckEquation identity{.terms = addends, .estimates = estimates};
  for (const LimbSlice& factor : factors)
    identity.factors.push_back({factor.name, factor.limbs, 0, part == ProductPart::kRest});
  return identity;
}

void leave_mark(const Store& store, const std::string& mark) {
  make_folders(store.path(mark).parent_path());
  publish_text(store.path(mark), "", Access::kUmask);
}

void DoubleCheck::watch(const Store& store, const std::string& mark, const std::function<void()>& compute) {
  if (mark.empty() || !store.has(mark)) return compute();
  const std::unique_ptr<const Kernel, void (*)(const Kernel*)> usual(
      &active_kernel(), [](const Kernel* kernel) { use_kernel(*kernel); });
  for (const Kernel* kernel : {&find_kernel("portable"), usual.get()}) {
    use_kernel(*kernel);
    seen_.emplace();
    compute();
  }
}

ConstLimbs DoubleCheck::see(ConstLimbs limbs, u64 place) {
  if (!seen_) return limbs;
  const Digest own = Sha256().add_word(place).add(bytes_of(limbs)).finish();
  const std::lock_guard lock(mutex_);
  std::ranges::transform(*seen_, own, seen_->begin(), std::bit_xor());
  return limbs;
}

bool DoubleCheck::may_publish(const std::string& name) {
  if (!seen_) return true;
  const Digest digest = *seen_;
  const std::optional<Digest> first = std::exchange(first_, digest);
  if (first && digest != *first) throw WrongResult(name + " came out two ways");
  return first.has_value();
}

}  // namespace pqrsa
