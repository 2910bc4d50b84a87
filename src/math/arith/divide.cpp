#include "math/arith/divide.h"

#include <algorithm>

#include "base/error.h"
#include "math/arith/tuning.h"

namespace pqrsa {
namespace {

// Limbs of d past the precision. With D = d / B^size at least 1/B, dropping the rest moves 1/D by under
// B^-(n+2).
constexpr u64 kGuardLimbs = 4;

Natural reciprocal_on_gmp(ConstLimbs d, u64 precision) {
  Natural power(d.size() + precision + 1), quotient(precision + 2), rest(d.size());
  assign(power, {});
  power[power.size() - 1] = 1;
  mpn_tdiv_qr(quotient.data(), rest.data(), 0, power.data(), mp_size(power.size()), d.data(),
              mp_size(d.size()));
  return quotient;
}

bool is_negative(ConstLimbs twos_complement) { return twos_complement.back() >> (kLimbBits - 1) != 0; }

}  // namespace

// With y within 3 B^-h of 1/D, the error e = D y - 1 is at most 3 B^-h, and y - y e is off by e^2 / D, which
// is below 9 B^(1 - 2h) and so under 1/B of a unit at precision n, as 2h >= n + 3. e is taken to B^-(n+2),
// which adds 2/B of a unit, and the last product adds 2 more units.
Natural reciprocal(ConstLimbs d, u64 precision_limbs) {
  CHECK(!d.empty() && d.back() != 0);
  const u64 n = precision_limbs, h = n / 2 + 2;
  d = d.last(std::min(d.size(), n + kGuardLimbs));
  if (h >= n || std::min(n, d.size()) < tuning.newton_limbs) return reciprocal_on_gmp(d, n);
  const Natural y = reciprocal(d, h);

  // D y has d.size() + h limbs after the point. Of those, the first h - 1 are all zeros or all ones.
  Natural error(n - h + 3);
  const Transform transform = transform_for(y.size() + error.size() + kWindowGuardLimbs, y.size());
  KeptOperand by_y({{y}}, transform);
  if (const u64 lacking = n + kGuardLimbs - d.size(); lacking <= y.size()) {
    Factor by_d = Factor::of_middle(d);
    by_d.padding += lacking;
    sum_of_products(error, y.size() - lacking, {&by_d, &by_y}, transform);
  } else {
    assign(error.slice(0, lacking - y.size()), {});
    middle_product(Limbs(error).subspan(lacking - y.size()), d, y, 0);
  }
  const bool too_small = is_negative(error);
  if (too_small) mpn_neg(error.data(), error.data(), mp_size(error.size()));

  // The correction is y |e| in units of B^-n. One limb more keeps the middle product's -1 recognisable.
  Natural correction(error.size() + 1), x(n + 2);
  Factor by_error{{error}};
  sum_of_products(correction, h + 2, {&by_error, &by_y}, transform);
  if (is_negative(correction)) assign(correction, {});
  assign(x.slice(0, n - h), {});
  assign(x.slice(n - h, h + 2), y);
  too_small ? add_to(x, trimmed(correction)) : subtract_from(x, trimmed(correction));
  return x;
}

Divisor::Divisor(ConstLimbs d, u64 step_limbs)
    : Divisor(d, reciprocal(trimmed(d), step_limbs + kReciprocalGuardLimbs)) {}

Divisor::Divisor(ConstLimbs d, Natural reciprocal)
    : d_(trimmed(d)),
      step_limbs_(reciprocal.size() - 2 - kReciprocalGuardLimbs),
      reciprocal_(std::move(reciprocal)),
      for_quotient_(transform_for(step_limbs_ + 2 + reciprocal_.size(), step_limbs_ + 2)),
      for_rest_(transform_for_difference(d_.size() + 1, d_.size(), step_limbs_ + 1)) {}

// `value` is below d B^step. The quotient's estimate leaves out limbs of `value` worth under 1/B, has a
// reciprocal that is off by less, and is a middle product, so it is within 1 of the quotient. Less 1, it
// leaves a remainder in [0, 3d). `rest` has one limb more than d.
Natural Divisor::reduce_step(Limbs rest, ConstLimbs value) const {
  const u64 dropped = d_.size() - std::min<u64>(2, d_.size());
  Natural quotient(step_limbs_ + 1);
  if (!by_reciprocal_ || !by_divisor_) {
    by_reciprocal_.emplace(Factor{{reciprocal_}}, for_quotient_);
    by_divisor_.emplace(Factor{{d_}}, for_rest_);
  }
  Factor top{{clipped(value, dropped)}}, by_quotient{{quotient}};
  sum_of_products(quotient, d_.size() + precision_limbs() - dropped, {&top, &*by_reciprocal_}, for_quotient_);
  if (subtract_from(quotient, std::array<u64, 1>{1}) != 0) assign(quotient, {});
  small_difference(rest, value, by_quotient, *by_divisor_, for_rest_);
  for (int excess = 0; compare(rest, d_) >= 0; ++excess) {
    if (excess == 2) throw WrongResult("a reduction left too large a remainder");
    subtract_from(rest, d_);
    add_to(quotient, std::array<u64, 1>{1});
  }
  return quotient;
}

Natural Divisor::reduce_vartime(ConstLimbs x, Limbs quotient) const {
  x = trimmed(x);
  Natural rest(d_.size());
  if (compare(x, d_) < 0) {
    assign(rest, x);
  } else if (d_.size() < tuning.newton_limbs) {
    Natural whole(x.size() - d_.size() + 1);
    mpn_tdiv_qr(whole.data(), rest.data(), 0, x.data(), mp_size(x.size()), d_.data(), mp_size(d_.size()));
    if (!quotient.empty()) add_to(quotient, whole);
  } else {
    u64 left = x.size() - (d_.size() - 1);  // The limbs above these are below d.
    Natural before;
    for (ConstLimbs value; left > 0;) {
      // Each step leaves its remainder just above the limbs of x that the next one takes.
      left -= std::min(left, step_limbs_);
      const u64 next = std::min(left, step_limbs_);
      Natural after(next + d_.size() + 1);
      assign(after.slice(0, next), x.subspan(left - next));
      const Natural part = reduce_step(Limbs(after).subspan(next), value.empty() ? x.subspan(left) : value);
      if (!quotient.empty()) add_to(quotient.subspan(left), trimmed(part));
      before = std::move(after);
      value = before.slice(0, next + d_.size());
    }
    assign(rest, before);
  }
  return rest;
}

// The reciprocal's error adds less than 1/B of a unit, and the middle product adds 2.
void Divisor::fraction_vartime(Limbs out, ConstLimbs x) const {
  CHECK(out.size() <= step_limbs_);
  const Natural rest = reduce_vartime(x);
  by_reciprocal_.reset();
  by_divisor_.reset();
  middle_product(out, rest, reciprocal_, d_.size() + precision_limbs() - out.size());
}

}  // namespace pqrsa
