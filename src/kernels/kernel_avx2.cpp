// The kernels on four lanes. This file alone is compiled for AVX2, FMA and BMI2, and all its code is private
// to it, so the linker cannot hand any of it to a node that lacks them.
#include <immintrin.h>

#include "kernels/lane_code.h"
#include "kernels/lanes_vector.h"

namespace pqrsa {
namespace {

struct Avx2Lanes {
  static constexpr int kWidth = 4;
  static constexpr bool kFused = true;
  using Vector = double __attribute__((vector_size(32)));
  using Words = u64 __attribute__((vector_size(32)));
  using DigitReader = VectorDigitReader<Avx2Lanes>;

  static Vector all(double x) { return _mm256_set1_pd(x); }
  static Vector load(const double* from) { return _mm256_loadu_pd(from); }
  static void store(double* to, Vector x) { _mm256_storeu_pd(to, x); }
  static Vector mul_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_pd(a, b, c); }
  static Vector mul_sub(Vector a, Vector b, Vector c) { return _mm256_fmsub_pd(a, b, c); }
  static Vector neg_mul_add(Vector a, Vector b, Vector c) { return _mm256_fnmadd_pd(a, b, c); }

  static Vector add_if_negative(Vector x, Vector y) {
    return x + _mm256_and_pd(_mm256_cmp_pd(x, all(0), _CMP_LT_OQ), y);
  }

  LANE_INLINE static Vector load_balanced(const u8* digits) {
    const auto at = [](const u8* from) {
      return _mm_cvtepi16_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i_u*>(from)));
    };
    return _mm256_cvtepi32_pd(_mm_sub_epi32(at(digits), _mm_srai_epi32(at(digits - 2), 31)));
  }

  // Each half is loaded where it belongs, which leaves one round of shuffles.
  LANE_INLINE static void load_transposed(Vector* v, const double* from) {
    LANE_UNROLL for (u64 k = 0; k < 4; k += 2) {
      const Vector even = _mm256_loadu2_m128d(from + 8 + k, from + k);
      const Vector odd = _mm256_loadu2_m128d(from + 12 + k, from + 4 + k);
      v[k] = _mm256_unpacklo_pd(even, odd);
      v[k + 1] = _mm256_unpackhi_pd(even, odd);
    }
  }

  LANE_INLINE static void store_transposed(double* to, const Vector* v) {
    LANE_UNROLL for (u64 k = 0; k < 4; k += 2) {
      _mm256_storeu2_m128d(to + 8 + k, to + k, _mm256_unpacklo_pd(v[k], v[k + 1]));
      _mm256_storeu2_m128d(to + 12 + k, to + 4 + k, _mm256_unpackhi_pd(v[k], v[k + 1]));
    }
  }

  LANE_INLINE static void load_words(Words& first, Words& second, const u8* bytes, const u64* offsets) {
    const auto at = [&](int lane) { return reinterpret_cast<const __m128i_u*>(bytes + offsets[lane]); };
    const __m256i even = _mm256_loadu2_m128i(at(2), at(0)), odd = _mm256_loadu2_m128i(at(3), at(1));
    first = reinterpret_cast<Words>(_mm256_unpacklo_epi64(even, odd));
    second = reinterpret_cast<Words>(_mm256_unpackhi_epi64(even, odd));
  }
};

}  // namespace

constinit const LaneCode kAvx2Code = lane_code<Avx2Lanes>(448);

}  // namespace pqrsa
