// The kernels on Arm's NEON, which every aarch64 CPU has. Four lanes are two registers, so its 32 hold what
// AVX2's 16 do.
#include <arm_neon.h>

#include "math/kernels/lane_code.h"
#include "math/kernels/word_power_lanes.h"

namespace pqrsa {
namespace {

struct NeonLanes {
  static constexpr int kWidth = 4;
  static constexpr bool kFused = true;

  struct Vector {
    float64x2_t low, high;

    LANE_INLINE Vector operator+(Vector y) const { return {low + y.low, high + y.high}; }
    LANE_INLINE Vector operator-(Vector y) const { return {low - y.low, high - y.high}; }
    LANE_INLINE Vector operator*(Vector y) const { return {low * y.low, high * y.high}; }
    LANE_INLINE Vector operator-() const { return {-low, -high}; }
  };

  LANE_INLINE static Vector all(double x) { return {vdupq_n_f64(x), vdupq_n_f64(x)}; }
  LANE_INLINE static Vector load(const double* from) { return {vld1q_f64(from), vld1q_f64(from + 2)}; }
  LANE_INLINE static void store(double* to, Vector x) {
    vst1q_f64(to, x.low);
    vst1q_f64(to + 2, x.high);
  }
  LANE_INLINE static Vector mul_add(Vector a, Vector b, Vector c) {
    return {vfmaq_f64(c.low, a.low, b.low), vfmaq_f64(c.high, a.high, b.high)};
  }
  LANE_INLINE static Vector mul_sub(Vector a, Vector b, Vector c) { return mul_add(a, b, -c); }
  LANE_INLINE static Vector neg_mul_add(Vector a, Vector b, Vector c) {
    return {vfmsq_f64(c.low, a.low, b.low), vfmsq_f64(c.high, a.high, b.high)};
  }

  LANE_INLINE static Vector add_if_negative(Vector x, Vector y) {
    return {vbslq_f64(vcltzq_f64(x.low), x.low + y.low, x.low),
            vbslq_f64(vcltzq_f64(x.high), x.high + y.high, x.high)};
  }

  LANE_INLINE static Vector load_balanced(const u8* bytes, const FftCuts& cuts, u64 first) {
    const uint8x16_t picked = vqtbl1q_u8(vld1q_u8(bytes + 2 * first - 1), vld1q_u8(&cuts.bytes[first][0]));
    const int32x4_t raised = vshlq_s32(vreinterpretq_s32_u8(picked), vld1q_s32(cuts.up + first));
    const int32x4_t digits = vrshrq_n_s32(vshlq_s32(raised, -vld1q_s32(cuts.down)), 1);
    return {vcvtq_f64_s64(vmovl_s32(vget_low_s32(digits))), vcvtq_f64_s64(vmovl_high_s32(digits))};
  }

  LANE_INLINE static void transpose(Vector* out, Vector a, Vector b, Vector c, Vector d) {
    out[0] = {vzip1q_f64(a.low, b.low), vzip1q_f64(c.low, d.low)};
    out[1] = {vzip2q_f64(a.low, b.low), vzip2q_f64(c.low, d.low)};
    out[2] = {vzip1q_f64(a.high, b.high), vzip1q_f64(c.high, d.high)};
    out[3] = {vzip2q_f64(a.high, b.high), vzip2q_f64(c.high, d.high)};
  }
  LANE_INLINE static void load_transposed(Vector* v, const double* from, u64 stride = kWidth) {
    transpose(v, load(from), load(from + stride), load(from + 2 * stride), load(from + 3 * stride));
  }
  LANE_INLINE static void store_transposed(double* to, const Vector* v, u64 stride = kWidth) {
    Vector rows[kWidth];
    transpose(rows, v[0], v[1], v[2], v[3]);
    LANE_UNROLL for (u64 k = 0; k < kWidth; ++k) store(to + k * stride, rows[k]);
  }

  // Reads one digit to a lane, cut at bit 48.
  struct DigitReader {
    u64 first_bit, digit_bits;

    LANE_INLINE float64x2_t fields(const u8* bytes, u64 bit, u64 bits) const {
      const u64 next = bit + digit_bits;
      const uint8x16_t words = vcombine_u8(vld1_u8(bytes + bit / 8), vld1_u8(bytes + next / 8));
      return vcvtq_f64_u64(vreinterpretq_u64_u8(words) >> uint64x2_t{bit % 8, next % 8} &
                           ((u64{1} << bits) - 1));
    }
    LANE_INLINE void read(Vector& low, Vector& high, const u8* bytes) const {
      const u64 third = first_bit + 2 * digit_bits, rest = digit_bits - kNttPrimeBits;
      low = {fields(bytes, first_bit, kNttPrimeBits), fields(bytes, third, kNttPrimeBits)};
      high = {fields(bytes, first_bit + kNttPrimeBits, rest), fields(bytes, third + kNttPrimeBits, rest)};
    }
  };
};

struct NeonWords {
  static constexpr u64 kBits = 29, kRegisters = 1;
  using Vector = u64 __attribute__((vector_size(16), may_alias));

  LANE_INLINE static Vector add_low(Vector sum, Vector a, Vector b) {
    return vmlal_u32(sum, vmovn_u64(a), vmovn_u64(b));
  }
};

}  // namespace

constinit const WordFunctions kNeonWordCode = WordPowerLanes<NeonWords>::code();
// The crossover is a guess: twice AVX2's.
constinit const LaneFunctions kNeonCode = lane_code<NeonLanes>(896);

}  // namespace pqrsa
