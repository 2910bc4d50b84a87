// The integer kernel on AVX-512's 52-bit multiply-adds. This file alone is compiled for them, and all its
// code is private to it.
#include <immintrin.h>

#include "math/kernels/kernel.h"
#include "math/kernels/word_power_lanes.h"

namespace pqrsa {
namespace {

struct IfmaWords {
  static constexpr u64 kBits = 52;
  using Vector = u64 __attribute__((vector_size(64), may_alias));

  LANE_INLINE static __m512i raw(Vector x) { return reinterpret_cast<__m512i>(x); }

  LANE_INLINE static Vector add_low(Vector sum, Vector a, Vector b) {
    return reinterpret_cast<Vector>(_mm512_madd52lo_epu64(raw(sum), raw(a), raw(b)));
  }
  LANE_INLINE static Vector add_high(Vector sum, Vector a, Vector b) {
    return reinterpret_cast<Vector>(_mm512_madd52hi_epu64(raw(sum), raw(a), raw(b)));
  }
};

}  // namespace

constinit const WordFunctions kIfmaCode = WordPowerLanes<PairedWords<IfmaWords>>::code();

}  // namespace pqrsa
