// The kernels on eight lanes. This file alone is compiled with -mavx512f, and all its code is private
// to it, so the linker cannot hand any of it to a node that lacks it.
#include <immintrin.h>

#include "kernels/lane_code.h"

namespace pqrsa {
namespace {

struct Avx512Lanes {
  static constexpr int kWidth = 8;
  using Vector = double __attribute__((vector_size(64)));

  static Vector all(double x) { return _mm512_set1_pd(x); }
  static Vector load(const double* from) { return _mm512_loadu_pd(from); }
  static void store(double* to, Vector x) { _mm512_storeu_pd(to, x); }
  static Vector mul_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_pd(a, b, c); }
};

}  // namespace

constinit const LaneCode kAvx512Code = lane_code<Avx512Lanes>();

}  // namespace pqrsa
