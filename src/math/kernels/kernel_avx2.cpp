// The kernels on four lanes. This file alone is compiled for AVX2, FMA and BMI2, and all its code is private
// to it, so the linker cannot hand any of it to a node that lacks them.
#include <immintrin.h>

#include "math/kernels/lane_code.h"
#include "math/kernels/lanes_vector.h"
#include "math/kernels/word_power_lanes.h"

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

  LANE_INLINE static Vector load_balanced(const u8* bytes, const FftCuts& cuts, u64 first) {
    const auto at = [](const void* from) { return _mm_loadu_si128(static_cast<const __m128i_u*>(from)); };
    const __m128i raised = _mm_sllv_epi32(_mm_shuffle_epi8(at(bytes + 2 * first - 1), at(cuts.bytes[first])),
                                          at(cuts.up + first));
    return _mm256_cvtepi32_pd(
        _mm_srai_epi32(_mm_sub_epi32(_mm_srav_epi32(raised, at(cuts.down)), _mm_set1_epi32(-1)), 1));
  }

  // Each half is loaded where it belongs, which leaves one round of shuffles.
  LANE_INLINE static void load_transposed(Vector* v, const double* from, u64 stride = kWidth) {
    LANE_UNROLL for (u64 k = 0; k < 4; k += 2) {
      const Vector even = _mm256_loadu2_m128d(from + 2 * stride + k, from + k);
      const Vector odd = _mm256_loadu2_m128d(from + 3 * stride + k, from + stride + k);
      v[k] = _mm256_unpacklo_pd(even, odd);
      v[k + 1] = _mm256_unpackhi_pd(even, odd);
    }
  }

  LANE_INLINE static void store_transposed(double* to, const Vector* v, u64 stride = kWidth) {
    LANE_UNROLL for (u64 k = 0; k < 4; k += 2) {
      _mm256_storeu2_m128d(to + 2 * stride + k, to + k, _mm256_unpacklo_pd(v[k], v[k + 1]));
      _mm256_storeu2_m128d(to + 3 * stride + k, to + stride + k, _mm256_unpackhi_pd(v[k], v[k + 1]));
    }
  }

  LANE_INLINE static void load_words(Words& first, Words& second, const u8* bytes, const u64* offsets) {
    const auto at = [&](int lane) { return reinterpret_cast<const __m128i_u*>(bytes + offsets[lane]); };
    const __m256i even = _mm256_loadu2_m128i(at(2), at(0)), odd = _mm256_loadu2_m128i(at(3), at(1));
    first = reinterpret_cast<Words>(_mm256_unpacklo_epi64(even, odd));
    second = reinterpret_cast<Words>(_mm256_unpackhi_epi64(even, odd));
  }
};

struct Avx2Words {
  static constexpr u64 kBits = 29, kRegisters = 1;
  using Vector = u64 __attribute__((vector_size(32), may_alias));

  LANE_INLINE static Vector add_low(Vector sum, Vector a, Vector b) {
    sum += reinterpret_cast<Vector>(
        _mm256_mul_epu32(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
    asm("" : "+x"(sum));  // Else the compiler regroups the sums, and runs out of registers.
    return sum;
  }
};

}  // namespace

constinit const WordFunctions kAvx2WordCode = WordPowerLanes<Avx2Words>::code();
constinit const LaneFunctions kAvx2Code = lane_code<Avx2Lanes>(448);

}  // namespace pqrsa
