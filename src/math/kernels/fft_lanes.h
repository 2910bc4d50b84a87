// The transform of fft.h, written once over a lane type. A vector holds neighbouring points.
#pragma once

#include "math/kernels/complex_lanes.h"
#include "math/kernels/fft.h"
#include "math/kernels/ntt_digits.h"

namespace pqrsa {

template <class Lanes>
class FftLanes {
 public:
  static void columns(const FftColumns& job, bool forward) {
    FftLanes fft(*job.roots);
    forward ? fft.levels<true>(job, 0, job.rows, kFftRootNode)
            : fft.levels<false>(job, 0, job.rows, kFftRootNode);
  }

  static void convolve(const FftRow& row) {
    FftLanes(*row.roots).convolve_node(row, 0, row.points, row.node);
  }

 private:
  using Vector = typename Lanes::Vector;
  using Point = ComplexLanes<Lanes>;
  static constexpr u64 kWidth = Lanes::kWidth, kPairs = kWidth / 4;
  static constexpr u64 kBlock = 512;  // Points that go through all their levels in the L1 cache.
  // Where forward4's outputs lie among a node's grandchildren.
  static constexpr u64 kPlace[4] = {0, 2, 1, 3};

  // The twiddles of some neighbouring nodes.
  struct Twiddles {
    const FftLowRoots* table;
    u64 first;

    template <bool Forward>
    LANE_INLINE Point of_one(u64 k, u64 i) const {
      const Vector im = Lanes::all(table->of[k][1][first + i]);
      return {Lanes::all(table->of[k][0][first + i]), Forward ? im : -im};
    }
    LANE_INLINE Point of_lanes(u64 k, u64 i) const {
      return {Lanes::load(table->of[k][0] + first + i), Lanes::load(table->of[k][1] + first + i)};
    }
  };

  explicit FftLanes(const FftRoots& roots) : roots_(roots) {}

  LANE_INLINE static Point load(const double* x) { return {Lanes::load(x), Lanes::load(x + kWidth)}; }
  LANE_INLINE static void store(double* x, Point value) {
    Lanes::store(x, value.re);
    Lanes::store(x + kWidth, value.im);
  }

  // They last until the next call.
  LANE_INLINE Twiddles twiddles(u64 node, u64 count) {
    const Twiddles low{&roots_.low, node % kFftLowRoots};
    if (node < kFftLowRoots) return low;
    LANE_UNROLL for (u64 k = 0; k < 3; ++k) {
      const double* high = roots_.high[node / kFftLowRoots][k];
      const Point turn{Lanes::all(high[0]), Lanes::all(high[1])};
      for (u64 i = 0; i < count; i += kWidth) {
        const Point w = low.of_lanes(k, i) + low.of_lanes(k, i) * turn;
        Lanes::store(made_.of[k][0] + i, w.re);
        Lanes::store(made_.of[k][1] + i, w.im);
      }
    }
    return {&made_, 0};
  }

  // Parts of a node: where the first lies, and how far apart they are.
  struct Parts {
    double* at;
    u64 stride;
  };

  // Between a node's parts and its children, which have `values` each. They may be in the same place.
  template <bool Forward>
  LANE_INLINE static void butterflies2(Parts node, Parts children, u64 values, Point w) {
    const Parts from = Forward ? node : children, to = Forward ? children : node;
    for (u64 i = 0; i < values; i += 2 * kWidth) {
      Point a = load(from.at + i), b = load(from.at + i + from.stride);
      Forward ? Point::forward2(a, b, w) : Point::inverse2(a, b, w);
      store(to.at + i, a);
      store(to.at + i + to.stride, b);
    }
  }

  template <bool Forward>
  LANE_INLINE static void butterflies4(Parts node, Parts children, u64 values, Twiddles twiddles, u64 which) {
    const Point w[3] = {twiddles.template of_one<Forward>(0, which),
                        twiddles.template of_one<Forward>(1, which),
                        twiddles.template of_one<Forward>(2, which)};
    const auto power = [&w](int k) LANE_LAMBDA { return w[k]; };
    for (const double* end = node.at + values; node.at < end;
         node.at += 2 * kWidth, children.at += 2 * kWidth) {
      const auto place = [&](bool of_node, u64 k) LANE_LAMBDA {
        return of_node ? node.at + k * node.stride : children.at + kPlace[k] * children.stride;
      };
      Point v[4];
      LANE_UNROLL for (u64 k = 0; k < 4; ++k) v[k] = load(place(Forward, k));
      Forward ? Point::forward4(v, power) : Point::inverse4(v, power);
      LANE_UNROLL for (u64 k = 0; k < 4; ++k) store(place(!Forward, k), v[k]);
    }
  }

  template <bool Forward>
  LANE_PASS static void pass(Parts node, Parts children, u64 radix, Twiddles twiddles) {
    radix == 2 ? butterflies2<Forward>(node, children, node.stride, twiddles.template of_one<Forward>(1, 0))
               : butterflies4<Forward>(node, children, node.stride, twiddles, 0);
  }

  // Two levels of `count` neighbouring nodes, in place.
  template <bool Forward>
  LANE_PASS static void pass4(double* x, u64 points, u64 count, Twiddles twiddles) {
    const u64 quarter = points / 2;
    for (u64 i = 0; i < count; ++i, x += 4 * quarter)
      butterflies4<Forward>({x, quarter}, {x, quarter}, quarter, twiddles, i);
  }

  // One level if an odd number are left, and otherwise two.
  static u64 radix_for(u64 leaves) { return __builtin_ctzll(leaves) % 2 != 0 ? 2 : 4; }

  template <bool Forward>
  void levels(const FftColumns& job, u64 first_row, u64 rows, u64 node) {
    const u64 radix = radix_for(rows), each = rows / radix;
    const Parts own{job.strip + 2 * first_row * job.width_points, 2 * each * job.width_points};
    const Parts children =
        each != 1 ? own : Parts{job.matrix + 2 * first_row * job.row_points, 2 * job.row_points};
    if (Forward) pass<true>(own, children, radix, twiddles(node, 1));
    for (u64 k = 0; k < radix && each != 1; ++k)
      levels<Forward>(job, first_row + k * each, each, radix * node + k);
    if (!Forward) pass<false>(own, children, radix, twiddles(node, 1));
  }

  // Each vector is a node. A transpose puts one in each lane, and it stays so. With eight lanes, what two
  // levels leave of a node are pairs of points.
  LANE_PASS static void forward_leaves(double* x, u64 count, Twiddles twiddles) {
    for (u64 i = 0; i < count; i += kWidth, x += 2 * kWidth * kWidth) {
      Vector re[kWidth], im[kWidth];
      Lanes::load_transposed(re, x, 2 * kWidth);
      Lanes::load_transposed(im, x + kWidth, 2 * kWidth);
      LANE_UNROLL for (u64 part = 0; part < kPairs; ++part) {
        Point v[4];
        LANE_UNROLL for (u64 k = 0; k < 4; ++k) v[k] = {re[kPairs * k + part], im[kPairs * k + part]};
        Point::forward4(v, [&](int k) LANE_LAMBDA { return twiddles.of_lanes(k, i); });
        LANE_UNROLL for (u64 k = 0; k < 4; ++k) store(x + 2 * kWidth * (kPairs * k + part), v[k]);
      }
    }
  }

  // Pairs are multiplied as they are, modulo x^2 - w.
  template <u64 Terms>
  LANE_PASS static void multiply_leaves(const FftRow& row, u64 at, u64 count, Twiddles twiddles) {
    const double* const factors[]{row.factors[0], row.factors[1], row.factors[2], row.factors[3]};
    double* out = row.out;
    for (u64 i = 0; i < count; i += kWidth, at += 2 * kWidth * kWidth) {
      Point x[kPairs][4], w = twiddles.of_lanes(0, i);
      LANE_UNROLL for (u64 k = 0; k < 4; ++k, w = {-w.im, w.re}) {
        const auto dot = [&](u64 left, u64 right, const Point* addend) LANE_LAMBDA {
          const auto of = [&](u64 factor, u64 part) LANE_LAMBDA {
            return load(factors[factor] + at + 2 * kWidth * (kPairs * k + part));
          };
          const Point sum =
              addend == nullptr ? of(0, left) * of(1, right) : of(0, left).times_plus(of(1, right), *addend);
          return Terms == 1 ? sum : of(2, left).times_plus(of(3, right), sum);
        };
        x[0][k] = dot(0, 0, nullptr);
        if constexpr (kPairs == 2) {
          x[0][k] = dot(1, 1, nullptr).times_plus(w, x[0][k]);
          const Point across = dot(1, 0, nullptr);
          x[1][k] = dot(0, 1, &across);
        }
      }
      const auto inverse = [&](int k) LANE_LAMBDA {
        return Point{twiddles.of_lanes(k, i).re, -twiddles.of_lanes(k, i).im};
      };
      LANE_UNROLL for (Point* part : x) Point::inverse4(part, inverse);
      Vector re[kWidth], im[kWidth];
      LANE_UNROLL for (u64 k = 0; k < kWidth; ++k) {
        re[k] = x[k % kPairs][k / kPairs].re;
        im[k] = x[k % kPairs][k / kPairs].im;
      }
      Lanes::store_transposed(out + at, re, 2 * kWidth);
      Lanes::store_transposed(out + at + kWidth, im, 2 * kWidth);
    }
  }

  // Of the node that begins at value `at` of the row.
  void convolve_node(const FftRow& row, u64 at, u64 points, u64 node) {
    const auto each_fresh = [&](const auto& step) LANE_LAMBDA {
      for (u64 k = 0; k < 4 && row.fresh[k] != nullptr; ++k) step(row.fresh[k] + at);
    };
    if (const u64 radix = radix_for(points / kWidth), part = points / radix; radix == 2 || points > kBlock) {
      const Twiddles own = twiddles(node, 1);
      each_fresh([&](double* x) LANE_LAMBDA { pass<true>({x, 2 * part}, {x, 2 * part}, radix, own); });
      for (u64 k = 0; k < radix; ++k) convolve_node(row, at + 2 * k * part, part, radix * node + k);
      return pass<false>({row.out + at, 2 * part}, {row.out + at, 2 * part}, radix, twiddles(node, 1));
    }
    u64 each = points, count = 1;
    for (; each > kWidth; each /= 4, count *= 4) {
      const Twiddles own = twiddles(node * count, count);
      each_fresh([&](double* x) LANE_LAMBDA { pass4<true>(x, each, count, own); });
    }
    const Twiddles own = twiddles(node * count, count);
    each_fresh([&](double* x) LANE_LAMBDA { forward_leaves(x, count, own); });
    (row.factors[2] == nullptr ? multiply_leaves<1> : multiply_leaves<2>)(row, at, count, own);
    while (count > 1) {
      each *= 4;
      count /= 4;
      pass4<false>(row.out + at, each, count, twiddles(node * count, count));
    }
  }

  const FftRoots& roots_;
  FftLowRoots made_;
};

// The conversions of fft.h between limbs and points, written once over a lane type.

template <class Lanes>
class FftDigits {
 public:
  static void unpack(double* x, const u64* limbs, u64 groups, u64 digit_bits) {
    static constexpr FftCuts kCuts[]{cuts_for(16), cuts_for(17), cuts_for(18), cuts_for(19)};
    if (limbs == nullptr) {
      for (u64 i = 0; i < 2 * kFftGroup * groups; i += 2 * kWidth) Lanes::store(x + i, Lanes::all(0));
      return;
    }
    const FftCuts cuts = kCuts[digit_bits - kFftLeastDigitBits];
    const u8* bytes = reinterpret_cast<const u8*>(limbs);
    for (const double* end = x + 2 * kFftGroup * groups; x < end; bytes += digit_bits) {
      LANE_UNROLL for (u64 first = 0; first < 8; first += kWidth, x += 2 * kWidth)
          Lanes::store(x, Lanes::load_balanced(bytes, cuts, first));
    }
  }

  static bool pack(u64* limbs, i64* carry, const double* x, u64 groups, u64 digit_bits, double scale) {
    constexpr decltype(&pack_digits<16>) kByBits[]{pack_digits<16>, pack_digits<17>, pack_digits<18>,
                                                   pack_digits<19>};
    return kByBits[digit_bits - kFftLeastDigitBits](reinterpret_cast<u8*>(limbs), carry, x, groups, scale);
  }

 private:
  using Vector = typename Lanes::Vector;
  static constexpr u64 kWidth = Lanes::kWidth;
  using Words = typename WordsOf<kWidth>::Type;

  static constexpr FftCuts cuts_for(int bits) {
    FftCuts cuts{};
    for (int j = 0; j < 8; ++j) {
      const int from = j * bits + 7;
      for (int k = 0; k < 4; ++k) cuts.bytes[j][k] = static_cast<u8>(from / 8 + k - j / 4 * 8);
      cuts.up[j] = 31 - bits - from % 8;
      cuts.down[j] = 31 - bits;
    }
    return cuts;
  }

  // Each lane adds up eight neighbouring coefficients, which make `Bits` bytes and a carry, in three words.
  //
  // Adding kRound leaves a coefficient in eighths in the low bits of a double, a quarter too high. So the bit
  // for a half is clear unless the error is large. What the bits above the coefficient add to a carry, kRound
  // takes off the next.
  template <u64 Bits>
  LANE_PASS static bool pack_digits(u8* out, i64* carry, const double* x, u64 groups, double scale) {
    constexpr u64 kCarryBias = __builtin_bit_cast(u64, 0x1.8p49) >> 3 >> Bits, kSpareBits = 8 * Bits - 128;
    constexpr double kRound = 0x1.8p49 + 0.25 - static_cast<double>(kCarryBias);
    constexpr u64 kExponent = __builtin_bit_cast(u64, 0x1p49), kChecked = u64{0xfff} << 52 | 4;
    Words faults{};
    i64 pending = *carry;
    for (const double* end = x + 2 * kFftGroup * groups; x < end; x += 16 * kWidth) {
      Vector coefficients[8];
      LANE_UNROLL for (u64 j = 0; j < 8; j += kWidth) Lanes::load_transposed(coefficients + j, x + 2 * j, 16);
      Words words[3]{}, sum = Words{} + kCarryBias;
      LANE_UNROLL for (u64 j = 0, at = 0; j < 8; ++j, at += Bits) {
        alignas(64) double rounded[kWidth]{};
        Lanes::store(rounded, Lanes::mul_add(coefficients[j], Lanes::all(scale), Lanes::all(kRound)));
        Words eighths;
        __builtin_memcpy(&eighths, rounded, sizeof(Words));
        faults |= eighths ^ kExponent;
        sum += eighths >> 3;
        const Words digit = sum & ((u64{1} << Bits) - 1);
        words[at / 64] |= digit << at % 64;
        if (at % 64 + Bits > 64) words[at / 64 + 1] |= digit >> (64 - at % 64);
        sum >>= Bits;
      }
      words[2] |= (sum - kCarryBias) << kSpareBits;
      alignas(64) u64 lanes[3][kWidth];
      __builtin_memcpy(lanes, words, sizeof(lanes));
      asm("" : "+m"(lanes));  // Loads cost less than taking the vectors apart.
      LANE_UNROLL for (u64 lane = 0; lane < kWidth; ++lane, out += Bits) {
        const i128 low = i128{lanes[0][lane]} + pending,
                   middle = i128{lanes[1][lane]} + static_cast<i64>(low >> 64);
        const u64 top = lanes[2][lane] + static_cast<u64>(middle >> 64);
        const u64 limbs[]{static_cast<u64>(low), static_cast<u64>(middle)};
        __builtin_memcpy(out, limbs, 8);
        __builtin_memcpy(out + 8, limbs + 1, 8);
        __builtin_memcpy(out + 16, &top, Bits - 16);
        pending = static_cast<i64>(top) >> kSpareBits;
      }
    }
    *carry = pending;
    u64 any = 0;
    for (u64 lane = 0; lane < kWidth; ++lane) any |= faults[lane];
    return (any & kChecked) == 0;
  }
};

}  // namespace pqrsa
