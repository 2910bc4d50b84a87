#include "math/arith/multiply.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/clock.h"
#include "base/threads.h"
#include "math/arith/fft_passes.h"
#include "math/arith/tuning.h"
#include "math/kernels/kernel.h"

namespace pqrsa {
namespace {

bool transform_pays(u64 a_limbs, u64 b_limbs) {
  const u64 shorter = std::min(a_limbs, b_limbs);
  if (tuning.crossover_limbs != 0) return shorter >= tuning.crossover_limbs;
  // GMP has one thread, so with several even the portable transform wins once it can share them.
  constexpr u64 kSeveralThreads = 3;
  return shorter >= active_kernel().code->ntt.crossover_limbs ||
         (shorter >= tuning.threaded_values && thread_count() >= kSeveralThreads);
}

// GMP's time goes about as the longer operand times the root of the shorter, and a transform's as its length.
Transform cheapest(std::optional<NttPlan> exact, u64 limbs, u64 short_limbs, u64 terms) {
  constexpr double kEvenWithGmp = 1.5, kEvenWithExact = 0.9, kEvenOutOfCache = 1.2;
  constexpr u64 kPointsInCache = 1 << 19, kPointsBesideGmp = 1 << 14;
  const double gmp_cost = real(limbs - short_limbs) * std::sqrt(real(short_limbs));
  if (!exact && gmp_cost < kEvenWithGmp * kFftLeastPoints) return {};
  const std::optional<FftPlan> plan = FftPlan::covering(limbs, terms * short_limbs);
  const bool pays =
      plan &&
      (exact ? real(plan->points) * (plan->points <= kPointsInCache ? kEvenWithExact : kEvenOutOfCache) <=
                   real(exact->cost())
             : plan->points <= kPointsBesideGmp && real(plan->points) * kEvenWithGmp <= gmp_cost);
  return {pays ? plan : std::nullopt, exact};
}

// Gives each factor a plane, and has `transform` fill those that need it. The same factor twice has one.
class FactorPlanes {
 public:
  template <class Plane, class Fill>
  FactorPlanes(std::span<Factor* const> factors, const Plane& plane_of, const Fill& transform)
      : count_(factors.size()) {
    for (u64 i = 0; i < count_; ++i) {
      const u64 earliest = std::ranges::find(factors, factors[i]) - factors.begin();
      of_.at(i) = earliest != i ? of_.at(earliest) : plane_of(*factors[i]);
      if (earliest == i && !factors[i]->transformed)
        transform(fresh_.at(fresh_count_++) = of_.at(i), *factors[i]);
    }
  }

  std::span<double* const> all() const { return {of_.data(), count_}; }
  std::span<double* const> fresh() const { return {fresh_.data(), fresh_count_}; }

 private:
  std::array<double*, kNttMostFactors> of_{}, fresh_{};
  u64 count_, fresh_count_ = 0;
};

// Those that are not kept take a plane each, and the first of them lies in the result's place.
u64 extra_planes(std::span<Factor* const> factors) {
  u64 passing = 0;
  for (auto each = factors.begin(); each != factors.end(); ++each)
    passing += std::ranges::find(factors, *each) == each && (*each)->kept == nullptr ? 1 : 0;
  return std::max<u64>(1, passing) - 1;
}

void mark_transformed(std::span<Factor* const> factors) {
  for (Factor* factor : factors) {
    if (factor->kept != nullptr && !factor->transformed) factor->transformed = true;
  }
}

// The primes take turns, so a product of two takes five planes in all.
void by_exact_transform(Limbs out, u64 first, std::span<Factor* const> factors, const NttPlan& plan) {
  const u64 size = plan.used_values();
  Buffer<double> planes((plan.primes + extra_planes(factors)) * size);
  for (u64 prime = 0; prime < plan.primes; ++prime) {
    u64 taken = 0;
    const FactorPlanes own(
        factors,
        [&](const Factor& factor) {
          return factor.kept != nullptr ? factor.kept + prime * size
                                        : &planes[(taken++ == 0 ? prime : plan.primes + taken - 2) * size];
        },
        [&](double* plane, const Factor& factor) { transform_columns(plane, factor, plan, prime); });
    convolve_rows(&planes[prime * size], own.all(), own.fresh(), plan, prime);
  }
  mark_transformed(factors);
  Recombination target{out, first, plan.row_limbs(), plan.length()};
  for (const Factor* factor : factors) {
    target.first += factor->padding;
    target.completed = target.completed || factor->completed;
  }
  recombine(target, planes.data(), plan);
}

// It needs no padding. Coefficients may be negative, so only a middle product leaves out the low ones.
bool by_floating_transform(Limbs out, u64 first, std::span<Factor* const> factors, const FftPlan& plan) {
  Buffer<double> planes((1 + extra_planes(factors)) * plan.values());
  u64 taken = 0;
  const FactorPlanes own(
      factors,
      [&](const Factor& factor) {
        return factor.kept != nullptr ? factor.kept : &planes[taken++ * plan.values()];
      },
      [&](double* plane, const Factor& factor) { transform_columns(plane, factor.limbs, plan); });
  convolve_rows(planes.data(), own.all(), own.fresh(), plan);
  mark_transformed(factors);
  if (first == 0) return recombine(out, 0, planes.data(), plan);
  const u64 needed =
      std::ranges::any_of(factors, &Factor::completed) ? first - std::min(first, kWindowGuardLimbs) : 0;
  const u64 from = needed / plan.digit_bits * plan.digit_bits;
  Natural with_low(first - from + out.size());
  if (!recombine(with_low, from, planes.data(), plan)) return false;
  assign(out, clipped(with_low, first - from));
  return true;
}

void by_gmp(Limbs out, ConstLimbs a, ConstLimbs b) {
  a = trimmed(a);
  b = trimmed(b);
  if (a.size() < b.size()) std::swap(a, b);
  if (!b.empty()) mpn_mul(out.data(), a.data(), mp_size(a.size()), b.data(), mp_size(b.size()));
  assign(out.subspan(b.empty() ? 0 : a.size() + b.size()), {});
}

void sum_by_gmp(Limbs out, u64 first, std::span<Factor* const> factors) {
  // The lowest levels of a tree take less time for a product than for an allocation.
  constexpr u64 kStackLimbs = 1024;
  const auto limbs = [&](u64 i) { return factors[i]->limbs; };
  const u64 last = factors.size() - 2;
  const u64 size =
      std::max(limbs(0).size() + limbs(1).size(), limbs(last).size() + limbs(last + 1).size()) + 1;
  std::array<u64, 2 * kStackLimbs> stack;
  Natural heap = size > kStackLimbs ? Natural(size * factors.size() / 2) : Natural();
  u64* const sum = size > kStackLimbs ? heap.data() : stack.data();
  for (u64 i = 0; i < factors.size(); i += 2) by_gmp({sum + i / 2 * size, size}, limbs(i), limbs(i + 1));
  if (last != 0) mpn_add_n(sum, sum, sum + size, mp_size(size));
  assign(out, clipped({sum, size}, first));
}

// What is kept in floating point is of no use to the exact transform.
void without_floating(Limbs out, u64 first, std::span<Factor* const> factors, const Transform& transform) {
  if (!transform.exact) return sum_by_gmp(out, first, factors);
  if (!transform.floating) return by_exact_transform(out, first, factors, *transform.exact);
  std::vector<Factor> unkept;
  std::vector<Factor*> pointers;
  unkept.reserve(factors.size());
  for (const Factor* factor : factors)
    pointers.push_back(&unkept.emplace_back(Factor{{factor->limbs, factor->padding, factor->completed}}));
  by_exact_transform(out, first, pointers, *transform.exact);
}

void multiply_by(const Transform& transform, Limbs out, u64 first, ConstLimbs a, ConstLimbs b) {
  Factor left{{a}}, right{{b}};
  const bool square = a.data() == b.data() && a.size() == b.size();
  sum_of_products(out, first, {&left, square ? &left : &right}, transform);
}

// How much of a long operand is multiplied at a time: what fills a transform several times the short one.
u64 piece_limbs(u64 short_limbs) {
  return NttPlan::whole(tuning.unbalanced_ratio / 2 * short_limbs, short_limbs).limbs() - short_limbs;
}

bool is_unbalanced(u64 long_limbs, u64 short_limbs) {
  return long_limbs / tuning.unbalanced_ratio >= short_limbs && long_limbs / 2 >= piece_limbs(short_limbs);
}

// A piece's product overlaps only its neighbours', so the even ones are written and then the odd ones added.
void multiply_in_pieces(Limbs out, ConstLimbs a, ConstLimbs b) {
  const u64 piece = piece_limbs(b.size()), pieces = ceil_div(a.size(), piece);
  const Transform transform = transform_for(piece + b.size(), b.size());
  KeptOperand factor({{b}}, transform);
  const auto times_piece = [&](Limbs product, u64 i) {
    Factor own{{clipped(a, i * piece, piece)}};
    sum_of_products(product, 0, {&own, &factor}, transform);
  };
  const auto part = [&](u64 i, u64 count) {
    return out.subspan(i * piece, std::min(count, out.size() - i * piece));
  };
  // Threads take whole pieces only where those are too small to share.
  const auto for_each = [&](u64 count, const std::function<void(u64)>& body) {
    if (piece < 4 * tuning.threaded_values * thread_count() && pieces >= 8 * thread_count())
      return parallel_for(count, body);
    for (u64 i = 0; i < count; ++i) body(i);
  };
  assign(out.subspan(a.size()), {});
  times_piece(part(0, 2 * piece), 0);  // After this the threads only read the kept factor.
  for_each(ceil_div(pieces, 2) - 1, [&](u64 j) { times_piece(part(2 * j + 2, 2 * piece), 2 * j + 2); });
  std::vector<u64> carries(pieces / 2);
  for_each(carries.size(), [&](u64 j) {
    const Limbs sum = part(2 * j + 1, piece + b.size());
    Natural product(sum.size());
    times_piece(product, 2 * j + 1);
    carries[j] = add_to(sum, product);
  });
  for (u64 j = 0; j < carries.size(); ++j) {
    if (carries[j] != 0) add_to(out.subspan((2 * j + 2) * piece + b.size()), {&carries[j], 1});
  }
}

}  // namespace

void multiply(Limbs out, ConstLimbs a, ConstLimbs b) {
  CHECK(out.size() == a.size() + b.size());
  a = trimmed(a);
  b = trimmed(b);
  if (a.size() < b.size()) std::swap(a, b);
  if (transform_pays(a.size(), b.size()) && is_unbalanced(a.size(), b.size()))
    return multiply_in_pieces(out, a, b);
  if (transform_pays(a.size(), b.size()) && multiply_by_two_moduli(out, a, b)) return;
  const Transform transform = transform_for(a.size() + b.size(), b.size());
  transform ? multiply_by(transform, out, 0, a, b) : by_gmp(out, a, b);
}

u64 multiply_scratch_bytes(u64 a_limbs, u64 b_limbs) {
  const u64 shorter = std::min(a_limbs, b_limbs), longer = std::max(a_limbs, b_limbs);
  if (shorter == 0) return 0;
  // Five planes of 8 bytes for each digit of at least 76 bits, and up to one row in 32 unused, are 4.4 times
  // the product; GMP needs about 4. In pieces there are eight planes and a product, on at most an eighth of
  // the pieces at once, or on one.
  if (!is_unbalanced(longer, shorter)) return (a_limbs + b_limbs) * kLimbBytes / 5 * 22;
  return std::max(8 * (piece_limbs(shorter) + shorter), longer) * kLimbBytes;
}

void middle_product(Limbs out, ConstLimbs a, ConstLimbs b, u64 first) {
  // Limbs above the window's end cannot reach it.
  a = trimmed(clipped(a, 0, first + out.size()));
  b = trimmed(clipped(b, 0, first + out.size()));
  if (a.size() < b.size()) std::swap(a, b);
  if (out.size() + kWindowGuardLimbs >= a.size() || first + out.size() >= a.size() + b.size())
    return multiply_by(transform_for(a.size() + b.size(), b.size()), out, first, a, b);
  // The window is moved to start just that guard above the short operand's length.
  const u64 start = b.size() + kWindowGuardLimbs, dropped = first - std::min(first, start);
  Factor longer{{a.subspan(dropped), start + dropped - first, true}}, shorter{{b}};
  sum_of_products(out, first - dropped, {&longer, &shorter}, transform_for(start + out.size(), b.size()));
}

// An operand's top bit is a digit of its own in floating point, which takes one more limb.
Transform transform_for(u64 limbs, u64 short_limbs, u64 terms) {
  std::optional<NttPlan> exact;
  if (transform_pays(short_limbs, short_limbs)) exact = NttPlan::covering(limbs, terms * short_limbs);
  return cheapest(exact, limbs + 1, short_limbs, terms);
}

void sum_of_products(Limbs out, u64 first, std::initializer_list<Factor*> factors,
                     const Transform& transform) {
  if (!transform.floating || !by_floating_transform(out, first, factors, *transform.floating))
    without_floating(out, first, factors, transform);
}

Transform transform_for_difference(u64 limbs, u64 a_limbs, u64 b_limbs) {
  if (!transform_pays(a_limbs, b_limbs)) return {};
  const u64 least = std::max({limbs, a_limbs, b_limbs}) + 1, shorter = std::min(a_limbs, b_limbs);
  const NttPlan whole = NttPlan::whole(a_limbs, b_limbs),
                cyclic = NttPlan::wrapped(std::max({limbs + 1, a_limbs, b_limbs}), shorter);
  return cheapest(cyclic.cost() < whole.cost() ? cyclic : whole, least, shorter, 1);
}

// Let B^m be s: 1 for the exact transform, and -1 in floating point. The pieces of m limbs of x, each times
// its power of s, less those of the product, add up to the difference plus k times B^m - s. The difference is
// below B^(m - 1), so their top limbs alone give k.
void small_difference(Limbs out, ConstLimbs x, Factor& a, Factor& b, const Transform& transform) {
  const std::array factors{&a, &b};
  u64 m = transform.floating ? transform.floating->limbs() : 0;
  Natural product(m + 1);
  const bool negacyclic = m != 0 && by_floating_transform(product, 0, factors, *transform.floating);
  const bool wraps =
      negacyclic || (transform.exact && transform.exact->limbs() < a.limbs.size() + b.limbs.size());
  if (!negacyclic) {
    m = wraps ? transform.exact->limbs() : out.size();
    product = {};
    product = Natural(m + kWindowGuardLimbs);
    without_floating(product, 0, factors, transform);
  }
  assign(out, x);
  subtract_from(out, product.slice(0, out.size()));
  if (!wraps) return;
  negacyclic ? add_signed(out, static_cast<i64>(product[m]))
             : subtract_from(out, clipped(product, m, out.size()));
  i128 top = (i128{1} << (kLimbBits - 1)) - product[m - 1];  // For k, rounded.
  for (u64 at = 0; at < x.size(); at += m) {
    const bool negative = negacyclic && at / m % 2 != 0;
    if (at != 0) (negative ? subtract_from : add_to)(out, clipped(x, at, out.size()));
    if (at + m <= x.size()) top += negative ? -i128{x[at + m - 1]} : i128{x[at + m - 1]};
  }
  add_signed(out, static_cast<i64>(top >> kLimbBits) * (negacyclic ? -1 : 1));
}

double check_multiplier() {
  // Long enough to compute its twiddles, and of a length that is truncated.
  constexpr u64 kLimbs = 9001;
  // A product that outgrows the caches runs at about this share of the speed measured here.
  constexpr double kOutOfCache = 0.5;
  gmp_randclass random(gmp_randinit_lc_2exp_size, 128);
  const mpz_class a = random.get_z_bits(kLimbs * kLimbBits), b = random.get_z_bits(kLimbs * kLimbBits);
  Natural product(2 * kLimbs);
  const auto check = [&](const Transform& transform) {
    const double seconds =
        least_seconds_of(2, [&] { multiply_by(transform, product, 0, limbs_of(a), limbs_of(b)); });
    if (to_mpz(product) != a * b)
      throw WrongResult("the " + std::string(active_kernel().name) + " kernel multiplies wrongly");
    return seconds;
  };
  if (const auto plan = FftPlan::covering(2 * kLimbs + 1, kLimbs)) check({.floating = plan});
  const double seconds = check({.exact = NttPlan::whole(kLimbs, kLimbs)});
  return kOutOfCache * real(product.size() * kLimbBytes) / seconds;
}

}  // namespace pqrsa
