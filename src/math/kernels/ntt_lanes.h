// The transforms of ntt.h, written once over a lane type.
#pragma once

#include "math/kernels/ntt_field.h"

namespace pqrsa {

template <class Lanes>
class NttLanes {
 public:
  static void forward_columns(const NttColumns& c, u64 rows_in, u64 rows_out) {
    if (c.completed) {
      zero(c.values + rows_in * c.width, (rows_out - rows_in) * c.width);
      return forward_completed(c.values, c.rows * c.width, c.node, rows_out * c.width, c.width, *c.prime);
    }
    forward_truncated(c.values, c.rows * c.width, c.node, rows_in * c.width, rows_out * c.width, c.width,
                      *c.prime);
  }

  static void inverse_columns(const NttColumns& c, u64 rows_known) {
    zero(c.values + rows_known * c.width, (c.rows - rows_known) * c.width);
    inverse_truncated(c.values, c.rows * c.width, c.node, (c.completed ? c.rows : rows_known) * c.width,
                      c.width, *c.prime);
  }

  static void forward_row(double* row, u64 length, u64 node, const NttPrime& prime) {
    forward(
        row, length, node, kWidth, prime,
        [&](double* block, u64 size, u64 at) { forward_leaves(block, size, at, prime); }, row + length);
  }

  static void convolve_row(double* out, const double* const* factors, u64 count, u64 length, u64 node,
                           const NttPrime& prime) {
    const auto leaves = [&](double* block, u64 size, u64 at) {
      (count == 2 ? inverse_leaves<2> : inverse_leaves<4>)(block, factors, block - out, size, at, prime);
    };
    inverse(out, length, node, kWidth, prime, leaves, factors[count - 1] + length);
  }

 private:
  using Vector = typename Lanes::Vector;
  using Field = NttField<Lanes>;
  static constexpr u64 kWidth = Lanes::kWidth;
  static constexpr u64 kBlock = kLeafRoots * 4;  // Values that go through all their levels in the L1 cache.
  static_assert(kWidth == 4 || kWidth == 8);

  struct NoLeaves {
    void operator()(double*, u64, u64) const {}
  };

  LANE_INLINE static Vector load(const double* from) { return Lanes::load(from); }
  LANE_INLINE static void store(double* to, Vector x) { Lanes::store(to, x); }
  LANE_INLINE static bool odd_levels(u64 size, u64 stop) {
    return (__builtin_ctzll(size) - __builtin_ctzll(stop)) % 2 != 0;
  }

  static void zero(double* x, u64 count) {
    for (u64 i = 0; i < count; i += kWidth) store(x + i, Lanes::all(0));
  }

  // w[first] to w[first + count - 1], where count is a power of two that divides first.
  LANE_INLINE static const double* root_range(double* scratch, const Field& f, const NttRoots& roots,
                                              u64 first, u64 count) {
    if (first + count <= u64{1} << kLowRootsLog2) return roots.low + first;
    const Vector base = f.root(roots, first);
    for (u64 i = 0; i < count; i += kWidth) store(scratch + i, f.mul(base, load(roots.low + i)));
    return scratch;
  }

  template <bool Forward>
  LANE_PASS static void pass2(double* x, u64 size, u64 node, const NttPrime& prime) {
    const Field f(prime);
    const Vector w = f.root(Forward ? prime.forward : prime.backward, node);
    for (double *low = x, *high = x + size / 2; low < x + size / 2; low += kWidth, high += kWidth) {
      Vector a = load(low), b = load(high);
      Forward ? f.forward2(a, b, w) : f.inverse2(a, b, w);
      store(low, a);
      store(high, b);
    }
  }

  // Two levels of `count` neighbouring nodes of `size` values each. Meanwhile a quarter as many values, from
  // `ahead` on, are fetched into the L2 cache.
  template <bool Forward>
  LANE_PASS static void pass4(double* x, u64 size, u64 node, u64 count, const NttPrime& prime,
                              const double* ahead) {
    const Field f(prime);
    const NttRoots& roots = Forward ? prime.forward : prime.backward;
    alignas(64) double scratch[3 * kBlock / (4 * kWidth)];
    const double* own = root_range(scratch, f, roots, node, count);
    const double* below = root_range(scratch + kBlock / (4 * kWidth), f, roots, 2 * node, 2 * count);
    const u64 quarter = size / 4;
    for (u64 j = 0; j < count; ++j, x += size) {
      const auto w = f.scaled(Lanes::all(own[j])), w0 = f.scaled(Lanes::all(below[2 * j])),
                 w1 = f.scaled(Lanes::all(below[2 * j + 1]));
      for (double* at = x; at < x + quarter; at += kWidth, ahead += kWidth) {
        __builtin_prefetch(ahead, 0, 2);
        Vector a = load(at), b = load(at + quarter), c = load(at + 2 * quarter), d = load(at + 3 * quarter);
        Forward ? f.forward4(a, b, c, d, w, w0, w1) : f.inverse4(a, b, c, d, w, w0, w1);
        store(at, a);
        store(at + quarter, b);
        store(at + 2 * quarter, c);
        store(at + 3 * quarter, d);
      }
    }
  }

  // Splits a node down to nodes of `stop` values, depth first, and calls `leaves` on each block of those.
  // While a block is in the L1 cache, memory has nothing to do, so its passes fetch the like block of `next`.
  template <class Leaves>
  static void forward(double* x, u64 size, u64 node, u64 stop, const NttPrime& prime, const Leaves& leaves,
                      const double* next) {
    const bool odd = odd_levels(size, stop);
    if (odd) pass2<true>(x, size, node, prime);
    if (size > kBlock && size > stop) {
      const u64 parts = odd ? 2 : 4, part = size / parts;
      if (!odd) pass4<true>(x, size, node, 1, prime, x);
      for (u64 k = 0; k < parts; ++k)
        forward(x + k * part, part, parts * node + k, stop, prime, leaves, next + k * part);
      return;
    }
    for (u64 count = odd ? 2 : 1, each = size / count; each > stop; each /= 4, count *= 4, next += size / 4)
      pass4<true>(x, each, node * count, count, prime, next);
    leaves(x, size, node);
  }

  template <class Leaves>
  static void inverse(double* x, u64 size, u64 node, u64 stop, const NttPrime& prime, const Leaves& leaves,
                      const double* next) {
    const bool odd = odd_levels(size, stop);
    if (size > kBlock && size > stop) {
      const u64 parts = odd ? 2 : 4, part = size / parts;
      for (u64 k = 0; k < parts; ++k)
        inverse(x + k * part, part, parts * node + k, stop, prime, leaves, next + k * part);
      if (!odd) pass4<false>(x, size, node, 1, prime, x);
    } else {
      leaves(x, size, node);
      for (u64 each = 4 * stop, count = size >> __builtin_ctzll(each); each <= size;
           each *= 4, count /= 4, next += size / 4)
        pass4<false>(x, each, node * count, count, prime, next);
    }
    if (odd) pass2<false>(x, size, node, prime);
  }

  // The twiddles of the levels inside a vector, for kWidth nodes at a time. Index 1 is the node's own, and k
  // has the children 2k and 2k + 1.
  class LeafRoots {
   public:
    LANE_INLINE LeafRoots(const Field& f, const NttRoots& roots, u64 first, u64 count)
        : f_(f), roots_(roots), first_(first), in_table_(first + count <= kLeafRoots) {
      LANE_UNROLL for (u64 depth = 0; depth < 3; ++depth) {
        bases_[depth] =
            in_table_ || (u64{2} << depth) > kWidth ? Lanes::all(1) : f.root(roots, first << depth);
      }
    }

    LANE_INLINE void get(Vector* w, u64 offset) const {
      if (in_table_) {
        LANE_UNROLL for (u64 k = 1; k < kWidth; ++k) w[k] = load(roots_.leaf[k] + first_ + offset);
      } else {
        LANE_UNROLL for (u64 k = 1; k < kWidth; ++k) w[k] =
            f_.mul(bases_[k / 2 - k / 6], load(roots_.leaf[k] + offset));
      }
    }

   private:
    const Field& f_;
    const NttRoots& roots_;
    u64 first_;
    bool in_table_;
    Vector bases_[3];
  };

  // Each vector of the block is a node. A transpose puts one in each lane, and they stay that way.
  LANE_PASS static void forward_leaves(double* x, u64 size, u64 node, const NttPrime& prime) {
    const Field f(prime);
    const u64 count = size / kWidth;
    const LeafRoots roots(f, prime.forward, node * count, count);
    for (u64 j = 0; j < count; j += kWidth, x += kWidth * kWidth) {
      Vector v[kWidth], w[kWidth];
      Lanes::load_transposed(v, x);
      roots.get(w, j);
      if constexpr (kWidth == 8) {
        LANE_UNROLL for (u64 k = 0; k < 4; ++k) {  // Outputs reach 2.6p, which the next step allows.
          const Vector product = f.mul(v[k + 4], w[1]);
          v[k + 4] = v[k] - product;
          v[k] = v[k] + product;
        }
        f.forward4(v[0], v[1], v[2], v[3], w[2], w[4], w[5]);
        f.forward4(v[4], v[5], v[6], v[7], w[3], w[6], w[7]);
      } else {
        f.forward4(v[0], v[1], v[2], v[3], w[1], w[2], w[3]);
      }
      LANE_UNROLL for (u64 k = 0; k < kWidth; ++k) store(x + k * kWidth, v[k]);
    }
  }

  template <u64 Factors>
  LANE_PASS static void inverse_leaves(double* x, const double* const* factors, u64 at, u64 size, u64 node,
                                       const NttPrime& prime) {
    const double *a = factors[0], *b = factors[1], *c = factors[Factors - 2], *d = factors[Factors - 1];
    const Field f(prime);
    const u64 count = size / kWidth;
    const LeafRoots roots(f, prime.backward, node * count, count);
    for (u64 j = 0; j < count; j += kWidth, x += kWidth * kWidth) {
      Vector v[kWidth], w[kWidth];
      LANE_UNROLL for (u64 k = 0; k < kWidth; ++k, at += kWidth) {
        v[k] = f.mul(load(a + at), load(b + at));
        if constexpr (Factors == 4) v[k] = v[k] + f.mul(load(c + at), load(d + at));
      }
      roots.get(w, j);
      if constexpr (kWidth == 8) {
        f.inverse4(v[0], v[1], v[2], v[3], w[2], w[4], w[5]);
        f.inverse4(v[4], v[5], v[6], v[7], w[3], w[6], w[7]);
        LANE_UNROLL for (u64 k = 0; k < 4; ++k) f.inverse2(v[k], v[k + 4], w[1]);
      } else {
        f.inverse4(v[0], v[1], v[2], v[3], w[1], w[2], w[3]);
      }
      Lanes::store_transposed(x, v);
    }
  }

  // The truncated transform: only the first `in` values are nonzero, and only the first `out` are wanted.
  static void forward_truncated(double* x, u64 size, u64 node, u64 in, u64 out, u64 stop,
                                const NttPrime& prime) {
    const u64 half = size / 2;
    if (size == stop || (out == size && in > half)) {
      zero(x + in, size - in);
      return forward(x, size, node, stop, prime, NoLeaves{}, x);
    }
    const Field f(prime);
    const Vector w = f.root(prime.forward, node);
    const u64 overlap = in > half ? in - half : 0, filled = in - overlap;
    for (u64 i = 0; i < overlap; i += kWidth) {
      Vector a = load(x + i), b = load(x + half + i);
      f.forward2(a, b, w);
      store(x + i, a);
      store(x + half + i, b);
    }
    if (out > half) {
      for (u64 i = overlap; i < filled; i += kWidth) store(x + half + i, load(x + i));
    }
    forward_truncated(x, half, 2 * node, filled, out < half ? out : half, stop, prime);
    if (out > half) forward_truncated(x + half, half, 2 * node + 1, filled, out - half, stop, prime);
  }

  // The first `known` values are coefficients, and become those of the transform. The rest become the
  // coefficients for which it is zero from there on. With the node a + b x^half, its children are a + w b and
  // a - w b.
  static void forward_completed(double* x, u64 size, u64 node, u64 known, u64 stop, const NttPrime& prime) {
    if (known == size) return forward(x, size, node, stop, prime, NoLeaves{}, x);
    const Field f(prime);
    const Vector w = f.root(prime.forward, node), w_inverse = f.root(prime.backward, node);
    const u64 half = size / 2;
    double* high = x + half;
    if (known <= half) {  // The second child is zero, so the first is 2a.
      const Vector one_half = Lanes::all((1 - prime.p) / 2);
      for (u64 i = 0; i < known; i += kWidth) {
        store(high + i, f.mul(load(x + i), w_inverse));
        store(x + i, f.reduce(load(x + i) + load(x + i)));
      }
      forward_completed(x, half, 2 * node, known, stop, prime);
      for (u64 i = known; i < half; i += kWidth) {
        store(x + i, f.mul(load(x + i), one_half));
        store(high + i, f.mul(load(x + i), w_inverse));
      }
      return;
    }
    for (u64 i = 0; i < known - half; i += kWidth) {
      Vector a = load(x + i), b = load(high + i);
      f.forward2(a, b, w);
      store(x + i, a);
      store(high + i, b);
    }
    forward_completed(high, half, 2 * node + 1, known - half, stop, prime);
    for (u64 i = known - half; i < half; i += kWidth) {
      const Vector a = load(x + i), wb = a - load(high + i);
      store(x + i, f.reduce(a + wb));
      store(high + i, f.mul(wb, w_inverse));
    }
    forward(x, half, 2 * node, stop, prime, NoLeaves{}, x);
  }

  // The truncated transform's inverse, after van der Hoeven. The first `known` values are transformed, and
  // the rest are coefficients times the node's rows. With the node a + b x^half, its children are u = a + w b
  // and v = a - w b.
  static void inverse_truncated(double* x, u64 size, u64 node, u64 known, u64 stop, const NttPrime& prime) {
    if (known == 0) return;
    if (known == size) return inverse(x, size, node, stop, prime, NoLeaves{}, x);
    const Field f(prime);
    const Vector w = f.root(prime.forward, node);
    const u64 half = size / 2;
    double* high = x + half;
    if (known < half) {
      const Vector one_half = Lanes::all((1 - prime.p) / 2);
      for (u64 i = known; i < half; i += kWidth)
        store(x + i, f.mul(load(x + i) + f.mul(load(high + i), w), one_half));
      inverse_truncated(x, half, 2 * node, known, stop, prime);
      for (u64 i = 0; i < known; i += kWidth)
        store(x + i, f.reduce(load(x + i) + load(x + i) - f.mul(load(high + i), w)));
      return;
    }
    inverse(x, half, 2 * node, stop, prime, NoLeaves{}, x);
    for (u64 i = known - half; i < half; i += kWidth) {
      const Vector u = f.reduce(load(x + i)), v = u - f.mul(load(high + i), w);
      store(x + i, u + v);
      store(high + i, v);
    }
    inverse_truncated(high, half, 2 * node + 1, known - half, stop, prime);
    const Vector w_inverse = f.root(prime.backward, node);
    for (u64 i = 0; i < known - half; i += kWidth) {
      Vector u = load(x + i), v = load(high + i);
      f.inverse2(u, v, w_inverse);
      store(x + i, u);
      store(high + i, v);
    }
  }
};

}  // namespace pqrsa
