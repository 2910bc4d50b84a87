// The conversions of fft.h between limbs and points, written once over a lane type.
#pragma once

#include "math/kernels/fft.h"
#include "math/kernels/ntt_digits.h"

namespace pqrsa {

template <class Lanes>
class FftDigits {
 public:
  static void unpack(double* x, const u64* limbs, u64 groups, u64 digit_bits) {
    static constexpr FftCuts kCuts[]{cuts_for(16), cuts_for(17), cuts_for(18), cuts_for(19)};
    if (limbs == nullptr) {
      for (u64 i = 0; i < 2 * kFftGroup * groups; i += 2 * kWidth) Lanes::store(x + i, Lanes::all(0));
      return;
    }
    const FftCuts cuts = kCuts[digit_bits - kFftLeastDigitBits];
    const u8* bytes = reinterpret_cast<const u8*>(limbs);
    for (const double* end = x + 2 * kFftGroup * groups; x < end; bytes += digit_bits) {
      LANE_UNROLL for (u64 first = 0; first < 8; first += kWidth, x += 2 * kWidth)
          Lanes::store(x, Lanes::load_balanced(bytes, cuts, first));
    }
  }

  static bool pack(u64* limbs, i64* carry, const double* x, u64 groups, u64 digit_bits, double scale) {
    constexpr decltype(&pack_digits<16>) kByBits[]{pack_digits<16>, pack_digits<17>, pack_digits<18>,
                                                   pack_digits<19>};
    return kByBits[digit_bits - kFftLeastDigitBits](reinterpret_cast<u8*>(limbs), carry, x, groups, scale);
  }

 private:
  using Vector = typename Lanes::Vector;
  static constexpr u64 kWidth = Lanes::kWidth;
  using Words = typename WordsOf<kWidth>::Type;

  static constexpr FftCuts cuts_for(int bits) {
    FftCuts cuts{};
    for (int j = 0; j < 8; ++j) {
      const int from = j * bits + 7;
      for (int k = 0; k < 4; ++k) cuts.bytes[j][k] = static_cast<u8>(from / 8 + k - j / 4 * 8);
      cuts.up[j] = 31 - bits - from % 8;
      cuts.down[j] = 31 - bits;
    }
    return cuts;
  }

  // Each lane adds up eight neighbouring coefficients, which make `Bits` bytes and a carry, in three words.
  //
  // Adding kRound leaves a coefficient in eighths in the low bits of a double, a quarter too high. So the bit
  // for a half is clear unless the error is large. What the bits above the coefficient add to a carry, kRound
  // takes off the next.
  template <u64 Bits>
  LANE_PASS static bool pack_digits(u8* out, i64* carry, const double* x, u64 groups, double scale) {
    constexpr u64 kCarryBias = __builtin_bit_cast(u64, 0x1.8p49) >> 3 >> Bits, kSpareBits = 8 * Bits - 128;
    constexpr double kRound = 0x1.8p49 + 0.25 - static_cast<double>(kCarryBias);
    constexpr u64 kExponent = __builtin_bit_cast(u64, 0x1p49), kChecked = u64{0xfff} << 52 | 4;
    Words faults{};
    i64 pending = *carry;
    for (const double* end = x + 2 * kFftGroup * groups; x < end; x += 16 * kWidth) {
      Vector coefficients[8];
      LANE_UNROLL for (u64 j = 0; j < 8; j += kWidth) Lanes::load_transposed(coefficients + j, x + 2 * j, 16);
      Words words[3]{}, sum = Words{} + kCarryBias;
      LANE_UNROLL for (u64 j = 0, at = 0; j < 8; ++j, at += Bits) {
        alignas(64) double rounded[kWidth]{};
        Lanes::store(rounded, Lanes::mul_add(coefficients[j], Lanes::all(scale), Lanes::all(kRound)));
        Words eighths;
        __builtin_memcpy(&eighths, rounded, sizeof(Words));
        faults |= eighths ^ kExponent;
        sum += eighths >> 3;
        const Words digit = sum & ((u64{1} << Bits) - 1);
        words[at / 64] |= digit << at % 64;
        if (at % 64 + Bits > 64) words[at / 64 + 1] |= digit >> (64 - at % 64);
        sum >>= Bits;
      }
      words[2] |= (sum - kCarryBias) << kSpareBits;
      alignas(64) u64 lanes[3][kWidth];
      __builtin_memcpy(lanes, words, sizeof(lanes));
      asm("" : "+m"(lanes));  // Loads cost less than taking the vectors apart.
      LANE_UNROLL for (u64 lane = 0; lane < kWidth; ++lane, out += Bits) {
        const i128 low = i128{lanes[0][lane]} + pending,
                   middle = i128{lanes[1][lane]} + static_cast<i64>(low >> 64);
        const u64 top = lanes[2][lane] + static_cast<u64>(middle >> 64);
        const u64 limbs[]{static_cast<u64>(low), static_cast<u64>(middle)};
        __builtin_memcpy(out, limbs, 8);
        __builtin_memcpy(out + 8, limbs + 1, 8);
        __builtin_memcpy(out + 16, &top, Bits - 16);
        pending = static_cast<i64>(top) >> kSpareBits;
      }
    }
    *carry = pending;
    u64 any = 0;
    for (u64 lane = 0; lane < kWidth; ++lane) any |= faults[lane];
    return (any & kChecked) == 0;
  }
};

}  // namespace pqrsa
