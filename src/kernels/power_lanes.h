// The modular power of power.h, written once over a lane type.
#pragma once

#include <numbers>

#include "kernels/inlining.h"
#include "kernels/power.h"

namespace pqrsa {

template <class Lanes>
class PowerLanes {
 public:
  static void run(const PowerJob& job) {
    Ladder ladder(job);
    for (u64 bit = job.exponent_bits; bit-- > 0;) ladder.square(step_factor(job, bit) * ladder.unscale);
    store(job.value, ladder.a, ladder.used);
  }

  static void run_windowed(const PowerJob& job, const double* base, double* table) {
    Ladder ladder(job);
    const int used = ladder.used;
    Number factor;
    load(factor, base, used);
    for (u64 k = 0; k < kPowerTableEntries; ++k) {
      if (k > 0) ladder.multiply(factor);
      enter(table, k, ladder.a, used);
    }
    u64 window = (job.exponent_bits - 1) / kPowerWindowBits;
    select(ladder.a, table, job, window * kPowerWindowBits, used);
    while (window-- > 0) {
      for (u64 k = 0; k < kPowerWindowBits; ++k) ladder.square(ladder.unscale);
      select(factor, table, job, window * kPowerWindowBits, used);
      ladder.multiply(factor);
    }
    for (int j = 0; j < job.digits; ++j) digit(factor.at, j, used) = all(j == 0 ? 1 : 0);
    ladder.multiply(factor);
    store(job.value, ladder.a, used);
  }

 private:
  using Vector = typename Lanes::Vector;
  static constexpr u64 kWidth = Lanes::kWidth;
  static constexpr double kBase = 1 << kPowerDigitBits;
  static constexpr double kRound = 0x1.8p52;  // Adding it rounds to an integer.
  // A number is six blocks, each of which has room for this many points and uses its first 4, 8 or 16.
  static constexpr int kBlock = kPowerPoints / 6;
  // The table holds a point's two digits in one double, which halves what a look-up reads.
  static constexpr double kPairBase = 4 * kBase;
  static constexpr int kTogether = 4;

  struct Point {
    Vector re, im;
    LANE_INLINE Point operator+(Point b) const { return {re + b.re, im + b.im}; }
    LANE_INLINE Point operator-(Point b) const { return {re - b.re, im - b.im}; }
  };

  struct alignas(64) Number {
    Point at[kPowerPoints];
    Point gap[8];  // Keeps neighbouring numbers out of each other's cache sets.
  };

  LANE_INLINE static Vector all(double x) { return Lanes::all(x); }
  LANE_INLINE static Point all(Twiddle w) { return {all(w.re), all(w.im)}; }
  LANE_INLINE static Vector mul_add(Vector a, Vector b, Vector c) { return Lanes::mul_add(a, b, c); }

  LANE_INLINE static Point times(Point a, Point b) {
    return {mul_add(a.re, b.re, -(a.im * b.im)), mul_add(a.re, b.im, a.im * b.re)};
  }
  LANE_INLINE static Point times_plus(Point a, Point b, Point c) {
    return {mul_add(a.re, b.re, mul_add(-a.im, b.im, c.re)), mul_add(a.re, b.im, mul_add(a.im, b.re, c.im))};
  }
  LANE_INLINE static Point square(Point a) {
    return {mul_add(a.re, a.re, -(a.im * a.im)), (a.re + a.re) * a.im};
  }

  LANE_INLINE static Vector& digit(Point* a, int j, int used) {
    Point& point = a[j / used % 6 * kBlock + j % used];
    return j < 6 * used ? point.re : point.im;
  }

  static void load(Number& out, const double* digits, int used) {
    for (int j = 0; j < 12 * used; ++j) digit(out.at, j, used) = Lanes::load(digits + j * kWidth);
  }
  static void store(double* digits, Number& in, int used) {
    for (int j = 0; j < 12 * used; ++j) Lanes::store(digits + j * kWidth, digit(in.at, j, used));
  }

  // The entries are interleaved, two blocks' kTogether points at a time, in the order that select reads them.
  static void enter(double* table, u64 entry, const Number& in, int used) {
    table += entry * 2 * kTogether * kWidth;
    for (int block = 0; block < 6; block += 2) {
      for (int i = 0; i < used; i += kTogether, table += kPowerTableEntries * 2 * kTogether * kWidth) {
        for (int k = 0; k < 2 * kTogether; ++k) {
          const Point& point = in.at[(block + k / kTogether) * kBlock + i + k % kTogether];
          Lanes::store(table + k * kWidth, mul_add(point.im, all(kPairBase), point.re));
        }
      }
    }
  }

  // Each lane gets the entry that its window names, as the sum of every entry times 0 or 1.
  LANE_PASS static void select(Number& out, const double* table, const PowerJob& job, u64 bit, int used) {
    double weights[kPowerTableEntries][kWidth];
    for (u64 lane = 0; lane < kWidth; ++lane) {
      const u64* limbs = job.exponents[lane] + bit / 64;
      const u64 window =
          static_cast<u64>((u128{limbs[1]} << 64 | limbs[0]) >> (bit % 64)) & (kPowerTableEntries - 1);
      for (u64 k = 0; k < kPowerTableEntries; ++k) {
        u64 equal = ((window ^ k) - 1) >> 63;
        asm("" : "+r"(equal));  // So that the compiler cannot make a branch of it.
        weights[k][lane] = static_cast<int>(equal);
      }
    }
    for (int block = 0; block < 6; block += 2) {
      for (int i = 0; i < used; i += kTogether) {
        Vector sums[2 * kTogether];
        LANE_UNROLL for (Vector& sum : sums) sum = all(0);
        for (const double(&weight)[kWidth] : weights) {
          LANE_UNROLL for (Vector& sum : sums) {
            sum = mul_add(Lanes::load(table), Lanes::load(weight), sum);
            table += kWidth;
          }
        }
        LANE_UNROLL for (int k = 0; k < 2 * kTogether; ++k) {
          const Vector high = mul_add(sums[k], all(1 / kPairBase), all(kRound)) - all(kRound);
          out.at[(block + k / kTogether) * kBlock + i + k % kTogether] = {
              mul_add(high, all(-kPairBase), sums[k]), high};
        }
      }
    }
  }

  // The base where the exponent's bit is set, and 1 elsewhere.
  LANE_INLINE static Vector step_factor(const PowerJob& job, u64 bit) {
    double factor[kWidth];
    LANE_UNROLL for (u64 lane = 0; lane < kWidth; ++lane) {
      const int set = static_cast<int>(job.exponents[lane][bit / 64] >> (bit % 64) & 1);
      factor[lane] = 1 + set * (job.base - 1);
    }
    return Lanes::load(factor);
  }

  LANE_INLINE static void forward4(Point* x, const Twiddle* w) {
    const Point a = times_plus(x[2], all(w[1]), x[0]);
    const Point b = {mul_add(all(2.0), x[0].re, -a.re), mul_add(all(2.0), x[0].im, -a.im)};
    const Point p = times(x[1], all(w[0])), q = times(x[3], all(w[2]));
    const Point c = p + q, d = p - q;
    x[0] = a + c;
    x[1] = {b.re - d.im, b.im + d.re};
    x[2] = a - c;
    x[3] = {b.re + d.im, b.im - d.re};
  }

  LANE_INLINE static void inverse4(Point* x, const Twiddle* w) {
    const Point a = x[0] + x[2], c = x[0] - x[2], b = x[1] + x[3], d = x[1] - x[3];
    x[0] = a + b;
    x[1] = times({c.re + d.im, c.im - d.re}, all(w[0]));
    x[2] = times(a - b, all(w[1]));
    x[3] = times({c.re - d.im, c.im + d.re}, all(w[2]));
  }

  LANE_INLINE static void dft3(Point& out0, Point& out1, Point& out2, Point a, Point b, Point c) {
    const Vector half = all(0.5), sine = all(std::numbers::sqrt3 / 2);
    const Point sum = b + c, difference = b - c;
    const Point middle = {mul_add(-half, sum.re, a.re), mul_add(-half, sum.im, a.im)};
    out0 = a + sum;
    out1 = {mul_add(-sine, difference.im, middle.re), mul_add(sine, difference.re, middle.im)};
    out2 = {mul_add(sine, difference.im, middle.re), mul_add(-sine, difference.re, middle.im)};
  }

  // Splits x into a digit of size at most B/2 and a carry. Both x and the carry are offset by kRound.
  LANE_INLINE static Vector split(Vector x, Vector& carry) {
    carry = mul_add(x, all(1 / kBase), all(kRound - kRound / kBase));
    return x - mul_add(carry, all(kBase), all(kRound - kRound * kBase));
  }

  // Products in the ring where B^digits = -Wrap.
  template <int Wrap>
  struct Ring {
    const RingTwiddles& twiddles;
    int used;

    // The two passes before inner_pass.
    LANE_INLINE void begin(Number& out, const Number& in) const {
      outer_pass(out.at, in.at);
      middle<true>(out.at);
    }

    // The two passes after inner_pass. They leave balanced digits of the product times the points times
    // factor.
    LANE_INLINE void end(Number& a, Vector factor) const {
      middle<false>(a.at);
      carry_pass(a.at, factor);
    }

    void transform(Number& a) const {
      begin(a, a);
      for (int block = 0; block < 6; ++block) {
        for (int i = 0; i < used; i += 4)
          forward4(a.at + block * kBlock + i, twiddles.inner[block][i / 4].forward);
      }
    }

    // The last forward pass, a pointwise step on each four points, and the first inverse pass.
    template <class Pointwise>
    LANE_PASS void inner_pass(Number& a, Pointwise pointwise) const {
      const int count = used;
      for (int block = 0; block < kPowerPoints; block += kBlock) {
        const NodeTwiddles<3>* w = twiddles.inner[block / kBlock];
        for (int i = block; i < block + count; i += 4, ++w) {
          Point x[4] = {a.at[i], a.at[i + 1], a.at[i + 2], a.at[i + 3]};
          forward4(x, w->forward);
          pointwise(x, i, w->forward);
          inverse4(x, w->inverse);
          LANE_UNROLL for (int k = 0; k < 4; ++k) a.at[i + k] = x[k];
        }
      }
    }

    LANE_PASS void outer_pass(Point* out, const Point* in) const {
      const Twiddle* w = twiddles.outer.forward;
      for (const Point* last = in + used; in < last; ++in, ++out) {
        Point x[6];
        LANE_UNROLL for (i64 k = 0; k < 6; ++k) {
          x[k] = in[16 * k];
          if (Wrap == 2) x[k].im = x[k].im * all(std::numbers::sqrt2);
          if (k > 0) x[k] = times(x[k], all(w[k - 1]));
        }
        dft3(out[0], out[64], out[32], x[0] + x[3], x[2] + x[5], x[4] + x[1]);
        dft3(out[48], out[16], out[80], x[0] - x[3], x[2] - x[5], x[4] - x[1]);
      }
    }

    template <bool Forward>
    LANE_INLINE void middle(Point* a) const {
      if (used == kBlock) middle_pass<Forward>(a);
      if (used == kBlock / 2) half_middle_pass<Forward>(a);
    }

    template <bool Forward>
    LANE_PASS void half_middle_pass(Point* a) const {
      for (const NodeTwiddles<3>& w : twiddles.middle) {
        LANE_UNROLL for (int i = 0; i < 4; ++i) {
          const Point x = a[i], y = Forward ? times(a[i + 4], all(w.forward[0])) : a[i + 4];
          a[i] = x + y;
          a[i + 4] = Forward ? x - y : times(x - y, all(w.inverse[0]));
        }
        a += kBlock;
      }
    }

    template <bool Forward>
    LANE_PASS void middle_pass(Point* a) const {
      for (const NodeTwiddles<3>& w : twiddles.middle) {
        LANE_UNROLL for (int i = 0; i < 4; ++i) {
          Point x[4] = {a[i], a[i + 4], a[i + 8], a[i + 12]};
          Forward ? forward4(x, w.forward) : inverse4(x, w.inverse);
          LANE_UNROLL for (int k = 0; k < 4; ++k) a[i + 4 * k] = x[k];
        }
        a += 16;
      }
    }

    // The last inverse pass, rounded and carried in twelve independent chains.
    LANE_PASS void carry_pass(Point* a, Vector factor) const {
      const Twiddle* w = twiddles.outer.inverse;
      const Vector factor_im = Wrap == 2 ? factor * all(1 / std::numbers::sqrt2) : factor;
      Vector carry[12];
      LANE_UNROLL for (Vector& chain : carry) chain = all(kRound);
      for (Point *p = a, *last = a + used; p < last; ++p) {
        Point s[3], d[3];
        dft3(s[0], s[1], s[2], p[0], p[32], p[64]);
        dft3(d[0], d[1], d[2], p[48], p[80], p[16]);
        const Point x[6] = {s[0] + d[0], s[2] - d[2], s[1] + d[1], s[0] - d[0], s[2] + d[2], s[1] - d[1]};
        LANE_UNROLL for (i64 k = 0; k < 6; ++k) {
          const Point y = k > 0 ? times(x[k], all(w[k - 1])) : x[k];
          p[16 * k] = {split(mul_add(y.re, factor, carry[k]), carry[k]),
                       split(mul_add(y.im, factor_im, carry[k + 6]), carry[k + 6])};
        }
      }
      // Each chain's carry enters the first two digits of the next, and the last one's wraps around.
      LANE_UNROLL for (int k = 0; k < 12; ++k) {
        const Vector in = k > 0 ? carry[k - 1] : mul_add(carry[11] - all(kRound), all(-Wrap), all(kRound));
        Vector out;
        Vector &first = digit(a, kBlock * k, kBlock), &second = digit(a, kBlock * k + 1, kBlock);
        first = split(first + in, out);
        second = second + (out - all(kRound));
      }
    }
  };

  // Montgomery products of the running value `a`.
  struct Ladder {
    int used;
    Ring<1> mod_q;
    Ring<2> mod_r;
    Vector unscale;                 // Takes out the transform's scale.
    Number a, m, inverse, modulus;  // The last two are transformed.

    explicit Ladder(const PowerJob& job)
        : used(job.digits / 12),
          mod_q{job.twiddles->mod_q, used},
          mod_r{job.twiddles->mod_r, used},
          unscale(all(2.0 / job.digits)) {
      load(a, job.value, used);
      load(inverse, job.inverse, used);
      load(modulus, job.modulus, used);
      mod_r.transform(inverse);
      mod_q.transform(modulus);
    }

    // a = a^2 / R mod N, times the points times factor.
    LANE_INLINE void square(Vector factor) {
      const auto squared = [](Point * x, int, const Twiddle*) __attribute__((always_inline)) {
        LANE_UNROLL for (int k = 0; k < 4; ++k) x[k] = PowerLanes::square(x[k]);
      };
      mod_r.begin(m, a);
      mod_r.inner_pass(m, squared);
      reduce(squared, factor);
    }

    // a = a b / R mod N.
    void multiply(const Number& b) {
      Number other;
      const auto by_other = [&other](Point * x, int i, const Twiddle* w) __attribute__((always_inline)) {
        Point y[4] = {other.at[i], other.at[i + 1], other.at[i + 2], other.at[i + 3]};
        forward4(y, w);
        LANE_UNROLL for (int k = 0; k < 4; ++k) x[k] = times(x[k], y[k]);
      };
      mod_r.begin(other, b);
      mod_r.begin(m, a);
      mod_r.inner_pass(m, by_other);
      mod_q.begin(other, b);
      reduce(by_other, unscale);
    }

    // m holds the product modulo R, after its inner pass. `product` makes it again from a, modulo Q.
    template <class Product>
    LANE_INLINE void reduce(Product product, Vector factor) {
      mod_r.end(m, unscale);
      mod_r.begin(m, m);
      mod_r.inner_pass(m, [this](Point* x, int i, const Twiddle*) {
        LANE_UNROLL for (int k = 0; k < 4; ++k) x[k] = times(x[k], inverse.at[i + k]);
      });
      mod_r.end(m, unscale);

      mod_q.begin(m, m);
      mod_q.begin(a, a);
      mod_q.inner_pass(
          a, [ this, product ](Point * x, int i, const Twiddle* w) __attribute__((always_inline)) {
            product(x, i, w);
            Point y[4] = {m.at[i], m.at[i + 1], m.at[i + 2], m.at[i + 3]};
            forward4(y, w);
            LANE_UNROLL for (int k = 0; k < 4; ++k) x[k] = times_plus(y[k], modulus.at[i + k], x[k]);
          });
      mod_q.end(a, factor);
    }
  };
};

}  // namespace pqrsa
