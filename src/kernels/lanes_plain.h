// The lane type in plain C++. It runs on any CPU, and rounds exactly as the vector types do.
#pragma once

#include <cmath>

namespace pqrsa {

template <int Width>
struct PlainLanes {
  static constexpr int kWidth = Width;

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
    for (int i = 0; i < Width; ++i) result.at[i] = lane(i);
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
};

}  // namespace pqrsa
