// The lane type in plain C++. It runs on any CPU, and with FMA rounds exactly as the vector types do.
#pragma once

#include <cmath>
#include <cstring>

#include "math/kernels/fft.h"
#include "math/kernels/inlining.h"
#include "math/kernels/ntt.h"

namespace pqrsa {

template <int Width, bool Fused = true>
struct PlainLanes {
  static constexpr int kWidth = Width;
  static constexpr bool kFused = Fused;  // If not, the transform avoids FMA, which an old CPU only emulates.

  struct Vector {
    double at[Width];

    friend Vector operator+(Vector a, Vector b) {
      return each([&](int i) { return a.at[i] + b.at[i]; });
    }
    friend Vector operator-(Vector a, Vector b) {
      return each([&](int i) { return a.at[i] - b.at[i]; });
    }
    friend Vector operator*(Vector a, Vector b) {
      return each([&](int i) { return a.at[i] * b.at[i]; });
    }
    friend Vector operator-(Vector a) {
      return each([&](int i) { return -a.at[i]; });
    }
  };

  template <class Lane>
  static Vector each(Lane lane) {
    Vector result;
    LANE_UNROLL for (int i = 0; i < Width; ++i) result.at[i] = lane(i);
    return result;
  }

  static Vector all(double x) {
    return each([&](int) { return x; });
  }
  static Vector load(const double* from) {
    return each([&](int i) { return from[i]; });
  }
  static void store(double* to, Vector x) {
    for (int i = 0; i < Width; ++i) to[i] = x.at[i];
  }
  // a * b + c, rounded once.
  static Vector mul_add(Vector a, Vector b, Vector c) {
    return each([&](int i) { return std::fma(a.at[i], b.at[i], c.at[i]); });
  }
  // a * b - c, and c - a * b. Given a negated operand, the compiler would often spend an instruction on it.
  static Vector mul_sub(Vector a, Vector b, Vector c) { return mul_add(a, b, -c); }
  static Vector neg_mul_add(Vector a, Vector b, Vector c) { return mul_add(-a, b, c); }

  // a * b - c * d for integers, where the result is small enough that the products may wrap.
  static Vector product_difference(Vector a, Vector b, Vector c, Vector d) {
    return each([&](int i) {
      const auto word = [i](const Vector& x) { return static_cast<u64>(static_cast<i64>(x.at[i])); };
      return static_cast<double>(static_cast<i64>(word(a) * word(b) - word(c) * word(d)));
    });
  }

  static Vector add_if_negative(Vector x, Vector y) {
    return each([&](int i) { return x.at[i] + y.at[i] * static_cast<int>(x.at[i] < 0); });
  }

  // Of eight digits, those from `first` on, as FftCuts describes.
  static Vector load_balanced(const u8* bytes, const FftCuts& cuts, u64 first) {
    return each([&](int i) {
      const u64 j = first + i;
      u32 word = 0;
      std::memcpy(&word, bytes + j / 4 * 8 + cuts.bytes[j][0] - 1, sizeof(word));
      return static_cast<double>(((static_cast<std::int32_t>(word << cuts.up[j]) >> cuts.down[j]) + 1) >> 1);
    });
  }

  static void load_transposed(Vector* v, const double* from, u64 stride = Width) {
    for (int k = 0; k < Width; ++k) v[k] = each([&](int i) { return from[i * stride + k]; });
  }
  static void store_transposed(double* to, const Vector* v, u64 stride = Width) {
    for (int k = 0; k < Width; ++k) store(to + k * stride, each([&](int i) { return v[i].at[k]; }));
  }

  // Reads one digit to a lane, cut at bit 48.
  struct DigitReader {
    u64 first_bit, digit_bits;

    void read(Vector& low, Vector& high, const u8* bytes) const {
      const auto field = [bytes](u64 bit, u64 bits) {
        u64 word = 0;
        std::memcpy(&word, bytes + bit / 8, sizeof(word));
        return static_cast<double>(static_cast<i64>(word >> bit % 8 & ((u64{1} << bits) - 1)));
      };
      low = each([&](int i) { return field(first_bit + i * digit_bits, kNttPrimeBits); });
      high = each([&](int i) {
        return field(first_bit + i * digit_bits + kNttPrimeBits, digit_bits - kNttPrimeBits);
      });
    }
  };
};

}  // namespace pqrsa
