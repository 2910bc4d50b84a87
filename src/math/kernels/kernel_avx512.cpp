// The kernels on eight lanes. This file alone is compiled for AVX-512F, DQ and BMI2, and all its code is
// private to it, so the linker cannot hand any of it to a node that lacks them.
#include <immintrin.h>

#include "math/kernels/lane_code.h"
#include "math/kernels/lanes_vector.h"
#include "math/kernels/word_power_lanes.h"

namespace pqrsa {
namespace {

struct Avx512Lanes {
  static constexpr int kWidth = 8;
  static constexpr bool kFused = true;
  using Vector = double __attribute__((vector_size(64)));
  using Words = u64 __attribute__((vector_size(64)));
  using DigitReader = VectorDigitReader<Avx512Lanes>;

  static Vector all(double x) { return _mm512_set1_pd(x); }
  static Vector load(const double* from) { return _mm512_loadu_pd(from); }
  static void store(double* to, Vector x) { _mm512_storeu_pd(to, x); }
  static Vector mul_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_pd(a, b, c); }
  static Vector mul_sub(Vector a, Vector b, Vector c) { return _mm512_fmsub_pd(a, b, c); }
  static Vector neg_mul_add(Vector a, Vector b, Vector c) { return _mm512_fnmadd_pd(a, b, c); }
  // x less the nearest integer, or the even one in a tie.
  static Vector fraction(Vector x) { return _mm512_maskz_reduce_pd(0xff, x, _MM_FROUND_NO_EXC); }

  static Vector add_if_negative(Vector x, Vector y) {
    return _mm512_mask_add_pd(x, _mm512_cmp_pd_mask(x, all(0), _CMP_LT_OQ), x, y);
  }

  LANE_INLINE static Vector load_balanced(const u8* bytes, const FftCuts& cuts, u64 /*first*/) {
    const auto at = [](const void* from) { return _mm256_loadu_si256(static_cast<const __m256i_u*>(from)); };
    const __m256i halves = _mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(bytes + 7),
                                               reinterpret_cast<const __m128i_u*>(bytes - 1));
    const __m256i raised = _mm256_sllv_epi32(_mm256_shuffle_epi8(halves, at(cuts.bytes)), at(cuts.up));
    return _mm512_maskz_cvtepi32_pd(
        0xff, _mm256_srai_epi32(
                  _mm256_sub_epi32(_mm256_srav_epi32(raised, at(cuts.down)), _mm256_set1_epi32(-1)), 1));
  }

  // The first two interleave x and y, and the others give x's pairs of lanes, then y's.
  // Without a mask, these intrinsics draw a false warning from g++.
  static Vector low_of_pairs(Vector x, Vector y) { return _mm512_maskz_unpacklo_pd(0xff, x, y); }
  static Vector high_of_pairs(Vector x, Vector y) { return _mm512_maskz_unpackhi_pd(0xff, x, y); }
  static Vector even_pairs(Vector x, Vector y) { return _mm512_maskz_shuffle_f64x2(0xff, x, y, 0x88); }
  static Vector odd_pairs(Vector x, Vector y) { return _mm512_maskz_shuffle_f64x2(0xff, x, y, 0xdd); }

  LANE_INLINE static void transpose(Vector* out, const Vector* in) {
    Vector a[8], b[8];
    LANE_UNROLL for (int k = 0; k < 8; k += 2) {
      a[k] = low_of_pairs(in[k], in[k + 1]);
      a[k + 1] = high_of_pairs(in[k], in[k + 1]);
    }
    LANE_UNROLL for (int j = 0; j < 4; ++j) {
      const int k = j / 2 * 4 + j % 2;
      b[k] = even_pairs(a[k], a[k + 2]);
      b[k + 2] = odd_pairs(a[k], a[k + 2]);
    }
    LANE_UNROLL for (int k = 0; k < 4; ++k) {
      out[k] = even_pairs(b[k], b[k + 4]);
      out[k + 4] = odd_pairs(b[k], b[k + 4]);
    }
  }

  LANE_INLINE static void load_transposed(Vector* v, const double* from, u64 stride = kWidth) {
    Vector rows[8];
    LANE_UNROLL for (u64 k = 0; k < 8; ++k) rows[k] = load(from + stride * k);
    transpose(v, rows);
  }

  LANE_INLINE static void store_transposed(double* to, const Vector* v, u64 stride = kWidth) {
    Vector rows[8];
    transpose(rows, v);
    LANE_UNROLL for (u64 k = 0; k < 8; ++k) store(to + stride * k, rows[k]);
  }

  LANE_INLINE static void load_words(Words& first, Words& second, const u8* bytes, const u64* offsets) {
    const auto every_other = [&](int lane) {
      const auto at = [&](int k) {
        return _mm_loadu_si128(reinterpret_cast<const __m128i_u*>(bytes + offsets[k]));
      };
      const __m512i two = _mm512_inserti32x4(_mm512_zextsi128_si512(at(lane)), at(lane + 2), 1);
      return _mm512_inserti32x4(_mm512_inserti32x4(two, at(lane + 4), 2), at(lane + 6), 3);
    };
    const __m512i even = every_other(0), odd = every_other(1);
    first = reinterpret_cast<Words>(_mm512_maskz_unpacklo_epi64(0xff, even, odd));
    second = reinterpret_cast<Words>(_mm512_maskz_unpackhi_epi64(0xff, even, odd));
  }
};

struct Avx512Words {
  static constexpr u64 kBits = 29, kRegisters = 1;
  using Vector = u64 __attribute__((vector_size(64), may_alias));

  LANE_INLINE static Vector add_low(Vector sum, Vector a, Vector b) {
    sum += reinterpret_cast<Vector>(
        _mm512_maskz_mul_epu32(0xff, reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
    asm("" : "+v"(sum));  // Else the compiler regroups the sums, and runs out of registers.
    return sum;
  }
};

}  // namespace

constinit const WordFunctions kAvx512WordCode = WordPowerLanes<Avx512Words>::code();
constinit const LaneFunctions kAvx512Code = lane_code<Avx512Lanes>(352);

}  // namespace pqrsa
