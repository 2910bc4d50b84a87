#include "math/factoring/groups.h"

#include <bit>

namespace pqrsa {
namespace {

// k times (-2, -4) on T^2 = S^3 - 12 S, as S = s / w^2 and T = t / w^3. k is at least 2.
struct Parameters {
  RingValue s, t, w;

  Parameters(const Ring& ring, u64 k) : s(ring(-2)), t(ring(-4)), w(ring(1)) {
    for (u64 bit = std::bit_floor(k) / 2; bit != 0; bit /= 2) {
      const RingValue tt = square(t), scaled = twice(twice(s * tt));
      const RingValue slope = ring(3) * square(s) - ring(12) * square(square(w));
      w = twice(t * w);
      s = square(slope) - twice(scaled);
      t = slope * (scaled - s) - ring(8) * square(tt);
      if ((k & bit) != 0) add_generator(ring);
    }
  }

  void add_generator(const Ring& ring) {
    const RingValue ww = square(w), run = ring(-2) * ww - s, rise = ring(-4) * ww * w - t;
    const RingValue run2 = square(run), run3 = run2 * run, scaled = s * run2;
    s = square(rise) - run3 - twice(scaled);
    t = rise * (scaled - s) - t * run3;
    w = w * run;
  }
};

EdwardsPoint from_fractions(const Fraction& x, const Fraction& y, bool with_t = true) {
  return {x.top * y.bottom, y.top * x.bottom, x.bottom * y.bottom, with_t ? x.top * y.top : RingValue()};
}

}  // namespace

// x = 8 T (S^2 + 12) / ((S - 2) (S + 6) (S^2 + 12 S - 12)), y = -4 S (S^2 - 12 S - 12) / ((S - 2) (S + 6)
// (S^2 - 12)).
EdwardsPoint EdwardsPoint::on_curve(const Ring& ring, u64 index) {
  const auto [s, t, w] = Parameters(ring, index + 2);
  const RingValue ww = square(w), ss = square(s), linear = ring(12) * s * ww,
                  constant = ring(12) * square(ww);
  const RingValue shared = (s - twice(ww)) * (s + ring(6) * ww);
  return from_fractions({ring(8) * t * w * (ss + constant), shared * (ss + linear - constant)},
                        {ring(-4) * s * ww * (ss - linear - constant), shared * (ss - constant)});
}

EdwardsPoint EdwardsPoint::doubled(bool for_sum) const {
  const RingValue xx = square(x), yy = square(y), sum = xx + yy;
  return from_fractions({square(x + y) - sum, sum}, {xx - yy, sum - twice(square(z))}, for_sum);
}

EdwardsPoint EdwardsPoint::operator+(const EdwardsPoint& other) const {
  const RingValue xx = x * other.x, yy = y * other.y, zt = z * other.t, tz = t * other.z;
  return from_fractions({tz + zt, yy + xx}, {tz - zt, (x - y) * (other.x + other.y) + yy - xx});
}

// x^2 + y^2 - z^2 = d t^2.
bool EdwardsPoint::shares_curve_with(const EdwardsPoint& other) const {
  const auto excess = [](const EdwardsPoint& p) { return square(p.x) + square(p.y) - square(p.z); };
  return excess(*this) * square(other.t) == excess(other) * square(t);
}

ConicPoint ConicPoint::doubled(bool /*for_sum*/) const {
  return {square(x) + delta * square(y), twice(x * y), delta};
}

ConicPoint ConicPoint::operator+(const ConicPoint& other) const {
  return {x * other.x + delta * (y * other.y), x * other.y + y * other.x, delta};
}

}  // namespace pqrsa
