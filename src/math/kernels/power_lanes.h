// The modular power of power.h, written once over a lane type.
#pragma once

#include <numbers>

#include "math/kernels/power_blocks.h"

namespace pqrsa {

template <class Lanes, PowerForm Form>
class PowerLanes {
 public:
  static void run(const PowerArgs& job) {
    Ladder ladder(job);
    for (u64 bit = job.exponent_bits; bit-- > 0;) ladder.square(step_factor(job, bit));
    store(job.value, ladder.a, ladder.used);
  }

  static void run_windowed(const PowerArgs& job, const double* base, double* table) {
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
      for (u64 k = 0; k < kPowerWindowBits; ++k) ladder.square(all(1));
      select(factor, table, job, window * kPowerWindowBits, used);
      ladder.multiply(factor);
    }
    for (int j = 0; j < job.digits; ++j) digit(factor.at, j, used) = all(j == 0 ? 1 / kBase : 0);
    ladder.multiply(factor);
    store(job.value, ladder.a, used);
  }

 private:
  using Vector = typename Lanes::Vector;
  using Point = ComplexLanes<Lanes>;
  using Scaled = ScaledPoint<Lanes>;
  using Blocks = PowerBlocks<Lanes, Form>;
  static constexpr u64 kWidth = Lanes::kWidth;
  static constexpr double kBase = 1 << kPowerDigitBits;
  // Digits are held divided by B. Adding this rounds to a whole digit.
  static constexpr double kRound = 0x1.8p52 / kBase;
  static constexpr int kBlock = kPowerBlock;
  // The table holds a point's two digits in one double, which halves what a look-up reads.
  static constexpr double kPairBase = 4 * kBase;

  struct alignas(64) Number {
    Point at[kPowerPoints];
    Point gap[8];  // Keeps neighbouring numbers out of each other's cache sets.
  };

  LANE_INLINE static Vector all(double x) { return Lanes::all(x); }
  LANE_INLINE static Vector mul_add(Vector a, Vector b, Vector c) { return Lanes::mul_add(a, b, c); }

  LANE_INLINE static Vector& digit(Point* a, int j, int used) {
    Point& point = a[j / used % 6 * kBlock + j % used];
    return j < 6 * used ? point.re : point.im;
  }

  static void load(Number& out, const double* digits, int used) {
    for (int j = 0; j < 12 * used; ++j)
      digit(out.at, j, used) = Lanes::load(digits + j * kWidth) * all(1 / kBase);
  }
  static void store(double* digits, Number& in, int used) {
    for (int j = 0; j < 12 * used; ++j) Lanes::store(digits + j * kWidth, digit(in.at, j, used) * all(kBase));
  }

  // The entries are interleaved, two points of each block at a time, in the order that select reads them.
  static void enter(double* table, u64 entry, const Number& in, int used) {
    table += entry * 12 * kWidth;
    for (int i = 0; i < used; i += 2, table += kPowerTableEntries * 12 * kWidth) {
      for (int k = 0; k < 12; ++k) {
        const Point& point = in.at[k / 2 * kBlock + i + k % 2];
        Lanes::store(table + k * kWidth, mul_add(point.im, all(kPairBase), point.re));
      }
    }
  }

  // Each lane gets the entry that its window names, as the sum of every entry times 0 or 1.
  LANE_PASS static void select(Number& out, const double* table, const PowerArgs& job, u64 bit, int used) {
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
    for (int i = 0; i < used; i += 2) {
      Vector sums[12];
      LANE_UNROLL for (Vector& sum : sums) sum = all(0);
      for (const double(&weight)[kWidth] : weights) {
        LANE_UNROLL for (Vector& sum : sums) {
          sum = mul_add(Lanes::load(table), Lanes::load(weight), sum);
          table += kWidth;
        }
      }
      LANE_UNROLL for (int k = 0; k < 12; ++k) {
        const Vector high = mul_add(sums[k], all(1 / kPairBase), all(kRound)) - all(kRound);
        out.at[k / 2 * kBlock + i + k % 2] = {mul_add(high, all(-kPairBase), sums[k]), high};
      }
    }
  }

  // The base where the exponent's bit is set, and 1 elsewhere.
  LANE_INLINE static Vector step_factor(const PowerArgs& job, u64 bit) {
    double factor[kWidth];
    LANE_UNROLL for (u64 lane = 0; lane < kWidth; ++lane) {
      const int set = static_cast<int>(job.exponents[lane][bit / 64] >> (bit % 64) & 1);
      factor[lane] = 1 + set * (job.base - 1);
    }
    return Lanes::load(factor);
  }

  // Splits x into a digit of size at most B/2 and a carry. Both x and the carry are offset by kRound. Each
  // way rounds x to the nearest multiple of B, and a tie to the even one.
  LANE_INLINE static Vector split(Vector x, Vector& carry) {
    constexpr double kShift = kRound * kBase - kRound;
    if constexpr (requires { Lanes::fraction(x); }) {
      carry = mul_add(x, all(1 / kBase), all(kShift / kBase));
      return Lanes::fraction(x);
    } else if constexpr (Blocks::kFuses) {
      carry = mul_add(x, all(1 / kBase), all(kShift / kBase));
      return x + mul_add(carry, all(-kBase), all(kShift));
    } else {
      const Vector high = x + all(kShift);
      carry = high * all(1 / kBase);
      return x - (high - all(kShift));
    }
  }

  // Products in the ring where B^digits = -Wrap.
  template <int Wrap>
  struct Ring {
    // A point's second digit weighs i kSecond. The outer twiddle is w = kRoot exp(3 pi i / 4), the sixth root
    // of that weight whose even powers are real or imaginary.
    static constexpr long double kSqrt2 = std::numbers::sqrt2_v<long double>;
    static constexpr long double kSecond = Wrap == 2 ? kSqrt2 : 1;
    static constexpr long double kRoot = Wrap == 2 ? 1.05946309435929526456183L : 1;  // 2^(1/12).
    static constexpr long double kRoot2 = kRoot * kRoot, kRoot3 = kRoot2 * kRoot;

    const RingTwiddles& twiddles;
    int used;

    // The first forward pass, on the six points that have one place in their blocks. Block a gets the value
    // at w exp(2 pi i a / 6): the even terms, plus or minus w^3 times the odd ones.
    LANE_INLINE static void spread(Point* out, const Point* in) {
      const auto x = [in](i64 k) LANE_LAMBDA {
        const Point point = Blocks::fetched(in[kBlock * k]);
        return Scaled{{point.re, 1}, {point.im, kSecond}};
      };
      Scaled odd[3], even[3];
      Scaled::dft3(odd, x(3), x(5).times_i() * -kRoot2, x(1).times_i() * (1 / kRoot2));
      LANE_UNROLL for (Scaled& y : odd) {
        ScaledReal<Lanes>::butterfly(y.re, y.im);  // Times 1 + i.
        y = Scaled{y.im, y.re} * (kRoot3 / kSqrt2);
      }
      const Scaled first = x(0);
      Scaled::dft3(even, {first.re, {first.im.settled(), 1}}, x(2).times_i() * -kRoot2,
                   x(4) * -(kRoot2 * kRoot2));
      LANE_UNROLL for (i64 j = 0; j < 3; ++j) {
        Scaled::butterfly(even[j], odd[j]);
        out[kBlock * (4 * j % 6)] = Blocks::settled(even[j]);
        out[kBlock * ((4 * j + 3) % 6)] = Blocks::settled(odd[j]);
      }
    }

    LANE_PASS void spread_pass(Number& out, const Number& in) const {
      for (i64 i = 0, count = used; i < count; ++i) spread(out.at + i, in.at + i);
    }

    // The last inverse pass on six such points, times `factor`, rounded and carried in twelve chains.
    LANE_INLINE static void gather(Point* p, Vector* carry, const Twiddle* untwist, Vector factor) {
      const auto untwisted = [&](i64 block, auto... sum) LANE_LAMBDA {
        return Blocks::times(Blocks::fetched(p[kBlock * block]), Blocks::all(untwist[block]), sum...);
      };
      const auto round = [&](ScaledReal<Lanes> y, Vector& chain) LANE_LAMBDA {
        const auto scale = static_cast<double>(y.scale < 0 ? -y.scale : y.scale);
        const Vector f = Wrap == 2 ? all(scale) : (scale == 1 ? factor : factor * all(scale));
        return split(y.scale < 0 ? Lanes::neg_mul_add(y.value, f, chain) : mul_add(y.value, f, chain), chain);
      };
      const auto put = [&](i64 k, Scaled y) LANE_LAMBDA {
        p[kBlock * k] = {round(y.re, carry[k]), round(y.im * (1 / kSecond), carry[k + 6])};
      };
      Scaled s[3], d[3], x[3];
      LANE_UNROLL for (i64 j = 0; j < 3; ++j) {
        Point sum, difference;
        Blocks::sum_and_difference(sum, difference, untwisted, 4 * j % 6, (4 * j + 3) % 6);
        s[j] = Blocks::scaled(sum);
        d[j] = Blocks::scaled(difference);
      }
      Scaled::dft3(x, s[0], s[2], s[1]);
      put(0, x[0]);
      put(2, x[1].times_i() * (1 / kRoot2));
      put(4, x[2] * (-1 / (kRoot2 * kRoot2)));
      Scaled::dft3(x, d[0], d[2], d[1]);
      LANE_UNROLL for (Scaled& y : x) y = (y - y.times_i()) * (1 / (kRoot3 * kSqrt2));
      put(3, x[0]);
      put(5, x[1].times_i() * (1 / kRoot2));
      put(1, x[2].times_i() * -kRoot2);
    }

    // Ends a product, and leaves its balanced digits. Modulo Q it is multiplied by `factor`.
    LANE_PASS void carry_pass(Number& a, Vector factor) const {
      Vector carry[12];
      LANE_UNROLL for (Vector& chain : carry) chain = all(kRound);
      const auto* untwist = twiddles.untwist;
      for (Point *p = a.at, *last = p + used; p < last; ++p, ++untwist) gather(p, carry, *untwist, factor);
      // Each chain's carry enters the first two digits of the next, and the last one's wraps around.
      LANE_UNROLL for (int k = 0; k < 12; ++k) {
        const Vector in = k > 0 ? carry[k - 1] : mul_add(carry[11] - all(kRound), all(-Wrap), all(kRound));
        Vector over;
        Vector &first = digit(a.at, kBlock * k, kBlock), &second = digit(a.at, kBlock * k + 1, kBlock);
        first = split(first + in, over);
        second = second + (over - all(kRound));
      }
    }

    // `out` gets product(x, i) for the point x at each place i of in's transform.
    template <class Product>
    LANE_INLINE void transform(Number& out, const Number& in, Product product) const {
      spread_pass(out, in);
      Blocks::template multiply<false>(out.at, twiddles, used, product);
    }

    // `out` gets the digits of the number that has that transform.
    template <class Product>
    LANE_INLINE void convolve(Number& out, const Number& in, Product product, Vector factor) const {
      spread_pass(out, in);
      Blocks::template multiply<true>(out.at, twiddles, used, product);
      carry_pass(out, factor);
    }
  };

  // What is done to each point of a transform. Most can be given a point to add to the result.
  struct Same {
    LANE_INLINE Point operator()(Point x, i64) const { return x; }
  };
  struct Square {
    LANE_INLINE Point operator()(Point x, i64, auto... sum) const { return Blocks::squared(x, sum...); }
  };
  struct Times {
    const Point* other;
    LANE_INLINE Point operator()(Point x, i64 i, auto... sum) const {
      return Blocks::times(x, Blocks::fetched(other[i]), sum...);
    }
  };
  template <class Product>
  struct Plus {
    Product product;
    const Point* other;
    LANE_INLINE Point operator()(Point x, i64 i, auto... sum) const {
      return product(x, i, (other[i] + ... + sum));
    }
  };

  // Montgomery products of the running value `a`.
  struct Ladder {
    int used;
    Ring<1> mod_q;
    Ring<2> mod_r;
    Number a{}, m{}, inverse{}, modulus{};  // The last two are transformed.

    explicit Ladder(const PowerArgs& job)
        : used(job.digits / 12), mod_q{job.twiddles->mod_q, used}, mod_r{job.twiddles->mod_r, used} {
      load(a, job.value, used);
      load(inverse, job.inverse, used);
      load(modulus, job.modulus, used);
      mod_r.transform(inverse, inverse, Same{});
      mod_q.transform(modulus, modulus, Same{});
    }

    // a = factor a^2 / R mod N.
    LANE_INLINE void square(Vector factor) {
      mod_r.convolve(m, a, Square{}, factor);
      reduce(Square{}, factor);
    }

    // a = a b / R mod N.
    LANE_PASS void multiply(const Number& b) {
      Number other;
      mod_r.transform(other, b, Same{});
      mod_r.convolve(m, a, Times{other.at}, all(1));
      mod_q.transform(other, b, Same{});
      reduce(Times{other.at}, all(1));
    }

    // m holds the product modulo R. `product` makes it again from a, modulo Q.
    template <class Product>
    LANE_INLINE void reduce(Product product, Vector factor) {
      mod_r.convolve(m, m, Times{inverse.at}, factor);
      mod_q.transform(m, m, Times{modulus.at});
      mod_q.convolve(a, a, Plus<Product>{product, m.at}, factor);
    }
  };
};

}  // namespace pqrsa
