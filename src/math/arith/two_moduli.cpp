#include "math/arith/two_moduli.h"

#include <array>

#include "math/arith/fft_passes.h"

namespace pqrsa {
namespace {

// With a shorter second transform, the passes around it cost more than it saves.
constexpr u64 kLeastSecondPoints = 256;

i64 top_of(ConstLimbs x) { return static_cast<i64>(x.back()); }

// r becomes r + carry B^k + x modulo B^k + 1, in two's complement. That has one value too few, so this fails
// for some results near B^k / 2.
bool add_folded(Limbs r, i64 carry, ConstLimbs x) {
  for (u64 at = 0; at < x.size(); at += r.size()) {
    const ConstLimbs piece = clipped(x, at, r.size());
    carry += at / r.size() % 2 == 0 ? static_cast<i64>(add_to(r, piece))
                                    : -static_cast<i64>(subtract_from(r, piece));
  }
  const i64 top = top_of(r);
  add_signed(r, -carry - (top < 0 ? 1 : 0));
  return top != INT64_MAX && top != INT64_MIN;
}

// An operand that fills the transform is taken to be in two's complement, as `out` is, with one limb more.
bool negacyclic_product(Limbs out, ConstLimbs a, ConstLimbs b, const FftPlan& plan) {
  const u64 count = a.data() == b.data() && a.size() == b.size() ? 1 : 2;
  Buffer<double> values(count * plan.values());
  const std::array planes{values.data(), &values[(count - 1) * plan.values()]};
  for (u64 i = 0; i < count; ++i) transform_columns(planes.at(i), i == 0 ? a : b, plan);
  convolve_rows(planes[0], planes, std::span(planes).first(count), plan);
  return recombine(out, 0, planes[0], plan);
}

// The product is x + (B^m + 1) t, for its residue x. Modulo B^k + 1, B^m + 1 is 2, and 2t is far below B^k
// / 2.
bool multiply_by(Limbs out, ConstLimbs a, ConstLimbs b, const FftPlan& first, const FftPlan& second) {
  const u64 m = first.limbs(), k = second.limbs();
  const bool square = a.data() == b.data() && a.size() == b.size();
  Natural space(3 * k + 1);
  assign(space, {});
  const Limbs left = space.slice(0, k), right = square ? left : space.slice(k, k), t = space.slice(2 * k, k);
  if (!add_folded(left, 0, a) || (!square && !add_folded(right, 0, b)) ||
      !negacyclic_product(space.slice(2 * k, k + 1), left, right, second) ||
      !negacyclic_product(out.first(m + 1), a, b, first))
    return false;
  // The complement of the second residue is its negative less 1, so adding x gives -2t - 1.
  const i64 above = top_of(out.first(m + 1));
  mpn_com(t.data(), t.data(), mp_size(k));
  if (!add_folded(t, -1 - top_of(space) - above, out.first(m))) return false;
  mpn_com(t.data(), t.data(), mp_size(k));
  const i64 top = top_of(t) >> 1;
  mpn_rshift(t.data(), t.data(), mp_size(k), 1);
  t.back() = top;
  const Limbs high = out.subspan(m);
  assign(high, t);
  add_signed(high, above);
  add_to(out, t);
  if (top < 0) add_signed(out.subspan(k), -1);
  return true;
}

}  // namespace

bool multiply_by_two_moduli(Limbs out, ConstLimbs a, ConstLimbs b) {
  const u64 limbs = a.size() + b.size();
  for (const u64 part : {8, 4, 2}) {
    const std::optional<FftPlan> first = FftPlan::covering(ceil_div(limbs + 1, part + 1) * part, b.size());
    if (!first || first->limbs() >= limbs || first->limbs() <= a.size() ||
        first->points / part < kLeastSecondPoints)
      continue;
    const std::optional<FftPlan> whole = FftPlan::covering(limbs + 1, b.size());
    if (whole && whole->points == first->points) return false;
    assign(out.subspan(limbs), {});
    return multiply_by(out.first(limbs), a, b, *first, {first->points / part, first->digit_bits});
  }
  return false;
}

}  // namespace pqrsa
