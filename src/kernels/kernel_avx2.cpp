// The kernels on four lanes. This file alone is compiled with -mavx2 -mfma, and all its code is private
// to it, so the linker cannot hand any of it to a node that lacks them.
#include <immintrin.h>

#include "kernels/lane_code.h"

namespace pqrsa {
namespace {

struct Avx2Lanes {
  static constexpr int kWidth = 4;
  using Vector = double __attribute__((vector_size(32)));

  static Vector all(double x) { return _mm256_set1_pd(x); }
  static Vector load(const double* from) { return _mm256_loadu_pd(from); }
  static void store(double* to, Vector x) { _mm256_storeu_pd(to, x); }
  static Vector mul_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_pd(a, b, c); }
};

}  // namespace

constinit const LaneCode kAvx2Code = lane_code<Avx2Lanes>();

}  // namespace pqrsa
