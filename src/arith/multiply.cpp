#include "arith/multiply.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "arith/short_product.h"
#include "arith/tuning.h"
#include "base/clock.h"
#include "base/threads.h"
#include "kernels/kernel.h"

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

void multiply_short(Limbs out, ConstLimbs a, ConstLimbs b) {
  if (a.size() < b.size()) std::swap(a, b);
  if (b.empty()) return assign(out, {});
  if (short_product_pays(a.size(), b.size())) return short_product(out, a, b);
  mpn_mul(out.data(), a.data(), mp_size(a.size()), b.data(), mp_size(b.size()));
  assign(out.subspan(a.size() + b.size()), {});
}

// Factors that are not kept are transformed a prime at a time, the first of them in the result's place. So a
// product of two takes five planes in all.
void by_transform(Limbs out, u64 first, std::span<Factor* const> factors, const NttPlan& plan) {
  const u64 size = plan.used_values();
  const auto earliest = [&](u64 i) {
    return static_cast<u64>(std::ranges::find(factors, factors[i]) - factors.begin());
  };
  u64 passing = 0;
  for (u64 i = 0; i < factors.size(); ++i) passing += earliest(i) == i && factors[i]->kept == nullptr ? 1 : 0;
  Buffer<double> planes((plan.primes + std::max<u64>(1, passing) - 1) * size);
  for (u64 prime = 0; prime < plan.primes; ++prime) {
    std::array<double*, kNttMostFactors> of{}, fresh{};
    u64 fresh_count = 0;
    for (u64 i = 0, taken = 0; i < factors.size(); ++i) {
      const Factor& factor = *factors[i];
      if (earliest(i) != i) {
        of.at(i) = of.at(earliest(i));
        continue;
      }
      of.at(i) = factor.kept != nullptr ? factor.kept + prime * size
                                        : &planes[(taken++ == 0 ? prime : plan.primes + taken - 2) * size];
      if (!factor.transformed) transform_columns(fresh.at(fresh_count++) = of.at(i), factor, plan, prime);
    }
    convolve_rows(&planes[prime * size], {of.data(), factors.size()}, {fresh.data(), fresh_count}, plan,
                  prime);
  }
  Recombination target{out, first, plan.row_limbs(), plan.length()};
  for (Factor* factor : factors) {
    if (factor->kept != nullptr && !factor->transformed) factor->transformed = true;
    target.first += factor->padding;
    target.completed = target.completed || factor->completed;
  }
  recombine(target, planes.data(), plan);
}

void multiply_by_transform(Limbs out, u64 first, ConstLimbs a, ConstLimbs b) {
  Factor left{{a}}, right{{b}};
  const bool square = a.data() == b.data() && a.size() == b.size();
  by_transform(out, first, std::array{&left, square ? &left : &right}, NttPlan::whole(a.size(), b.size()));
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
  const Transform transform = NttPlan::whole(piece, b.size());
  KeptFactor factor({{b}}, transform);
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
  if (!transform_pays(a.size(), b.size()) || short_product_pays(a.size(), b.size()))
    return multiply_short(out, a, b);
  if (is_unbalanced(a.size(), b.size())) return multiply_in_pieces(out, a, b);
  multiply_by_transform(out, 0, a, b);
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
  Factor longer{{a}}, shorter{{b}};
  if (!transform_pays(a.size(), b.size())) return sum_of_products(out, first, {&longer, &shorter}, {});
  if (out.size() + kWindowGuardLimbs >= a.size() || first + out.size() >= a.size() + b.size())
    return multiply_by_transform(out, first, a, b);
  // The window is moved to start just that guard above the short operand's length.
  const u64 start = b.size() + kWindowGuardLimbs, dropped = first - std::min(first, start);
  longer = {{a.subspan(dropped), start + dropped - first, true}};
  by_transform(out, first - dropped, std::array{&longer, &shorter},
               NttPlan::covering(start + out.size(), b.size()));
}

Transform transform_for(u64 limbs, u64 short_limbs) {
  return transform_pays(short_limbs, short_limbs) ? Transform(NttPlan::covering(limbs, short_limbs))
                                                  : std::nullopt;
}

void sum_of_products(Limbs out, u64 first, std::initializer_list<Factor*> factors,
                     const Transform& transform) {
  if (transform) return by_transform(out, first, factors, *transform);
  // The lowest levels of a tree take less time for a product than for an allocation.
  constexpr u64 kStackLimbs = 1024;
  const auto limbs = [&](u64 i) { return factors.begin()[i]->limbs; };
  const u64 last = factors.size() - 2;
  const u64 size =
      std::max(limbs(0).size() + limbs(1).size(), limbs(last).size() + limbs(last + 1).size()) + 1;
  std::array<u64, 2 * kStackLimbs> stack;
  Natural heap = size > kStackLimbs ? Natural(size * factors.size() / 2) : Natural();
  const Limbs sum(size > kStackLimbs ? heap.data() : stack.data(), size);
  for (u64 i = 0; i < factors.size(); i += 2) {
    const Limbs product(sum.data() + i / 2 * size, limbs(i).size() + limbs(i + 1).size());
    multiply(product, limbs(i), limbs(i + 1));
    i == 0 ? assign(sum.subspan(product.size()), {}) : void(add_to(sum, product));
  }
  assign(out, clipped(sum, first));
}

Transform transform_for_difference(u64 limbs, u64 a_limbs, u64 b_limbs) {
  if (!transform_pays(a_limbs, b_limbs)) return std::nullopt;
  const NttPlan whole = NttPlan::whole(a_limbs, b_limbs),
                cyclic =
                    NttPlan::wrapped(std::max({limbs + 1, a_limbs, b_limbs}), std::min(a_limbs, b_limbs));
  return cyclic.cost() < whole.cost() ? cyclic : whole;
}

// Modulo B^m - 1, the pieces of m limbs of x, less those of the product, add up to the difference plus k
// times B^m - 1. The difference is below B^(m - 1), so their top limbs alone give k.
void small_difference(Limbs out, ConstLimbs x, Factor& a, Factor& b, const Transform& transform) {
  const bool wraps = transform && transform->limbs() < a.limbs.size() + b.limbs.size();
  const u64 m = wraps ? transform->limbs() : out.size();
  Natural product(m + kWindowGuardLimbs);
  sum_of_products(product, 0, {&a, &b}, transform);
  assign(out, x);
  subtract_from(out, product.slice(0, out.size()));
  if (!wraps) return;
  subtract_from(out, clipped(product, m, out.size()));
  u128 top = (u128{3} << (kLimbBits - 1)) - product[m - 1];  // For k + 1, rounded.
  for (u64 at = 0; at < x.size(); at += m) {
    if (at != 0) add_to(out, clipped(x, at, out.size()));
    if (at + m <= x.size()) top += x[at + m - 1];
  }
  add_to(out, std::array{static_cast<u64>(top >> kLimbBits)});
  subtract_from(out, std::array<u64, 1>{1});
}

double check_multiplier() {
  // Long enough to compute its twiddles, and of a length that is truncated.
  constexpr u64 kLimbs = 9001;
  // A product that outgrows the caches runs at about this share of the speed measured here.
  constexpr double kOutOfCache = 0.5;
  gmp_randclass random(gmp_randinit_lc_2exp_size, 128);
  const mpz_class a = random.get_z_bits(kLimbs * kLimbBits), b = random.get_z_bits(kLimbs * kLimbBits);
  Natural product(2 * kLimbs);
  const double seconds =
      least_seconds_of(2, [&] { multiply_by_transform(product, 0, limbs_of(a), limbs_of(b)); });
  if (to_mpz(product) != a * b) {
    throw WrongResult("the " + std::string(active_kernel().name) + " kernel multiplies wrongly");
  }
  return kOutOfCache * real(product.size() * kLimbBytes) / seconds;
}

}  // namespace pqrsa
