// The conversions of ntt.h between packed digits and residues, written once over a lane type.
#pragma once

#include "math/kernels/ntt_field.h"

namespace pqrsa {

// One integer to a lane. The compiler splits it up where the CPU's vectors are narrower.
template <u64 Width>
struct WordsOf {
  using Type = u64 __attribute__((vector_size(32)));
};
template <>
struct WordsOf<8> {
  using Type = u64 __attribute__((vector_size(64)));
};

template <class Lanes>
class NttDigits {
 public:
  static void unpack(double* out, const u8* bytes, u64 count, u64 digit_bits, const NttPrime& prime) {
    const Field f(prime);
    const Vector radix = Lanes::all(prime.radix);
    // Eight digits fill whole bytes, so the same offsets and shifts serve every eight.
    typename Lanes::DigitReader readers[8 / kWidth];
    for (u64 k = 0; k < 8 / kWidth; ++k) readers[k] = {k * kWidth * digit_bits, digit_bits};
    for (const double* end = out + count; out < end; bytes += digit_bits) {
      __builtin_prefetch(out + kAhead);
      LANE_UNROLL for (u64 k = 0; k < 8 / kWidth; ++k, out += kWidth) {
        Vector low, high;  // Each below 2^48, which is under 1.3p, so the sum is below 1.9p.
        readers[k].read(low, high, bytes);
        Lanes::store(out, digit_bits == kNttPrimeBits ? low : low + f.mul(high, radix));
      }
    }
  }

  static void pack(u8* out, const double* values, u64 count, const NttPrime& prime) {
    const Field f(prime);
    for (const double* end = values + count; values < end; values += kNttGroup) {
      alignas(64) double words[kNttGroup];
      LANE_UNROLL for (u64 i = 0; i < kNttGroup; i += 8) __builtin_prefetch(values + kAhead + i);
      LANE_UNROLL for (u64 i = 0; i < kNttGroup; i += kWidth)
          store_word(words + i, f.canonical(Lanes::load(values + i)));
      // Each store's last two bytes are overwritten by the next.
      LANE_UNROLL for (u64 i = 0; i + 1 < kNttGroup; ++i) __builtin_memcpy(out + 6 * i, words + i, 8);
      __builtin_memcpy(out + 6 * (kNttGroup - 1), words + kNttGroup - 1, 6);
      out += kNttGroup * kNttPrimeBits / 8;
    }
  }

  static void recombine(u8* out, u64* carry, double* const* residues, u64 count, u64 digit_bits,
                        const NttCrt& crt) {
    if (crt.count == 3) {
      garner<3>(residues, count, crt);
      add_up<3>(out, carry, residues, count, digit_bits);
    } else {
      garner<4>(residues, count, crt);
      add_up<4>(out, carry, residues, count, digit_bits);
    }
  }

 private:
  using Vector = typename Lanes::Vector;
  using Field = NttField<Lanes>;
  static constexpr u64 kWidth = Lanes::kWidth;
  using Words = typename WordsOf<kWidth>::Type;
  static constexpr u64 kAhead = 256;  // A tile's values lie in memory, and are fetched this far ahead.
  static constexpr u64 kPlace = kNttMostLog2, kPlaceMask = (u64{1} << kPlace) - 1;

  // An integer below 2^52, plus 2^52, has itself in the low bits of its double.
  LANE_INLINE static void store_word(double* to, Vector x) { Lanes::store(to, x + Lanes::all(0x1p52)); }

  // One prime at a time, so that no step waits for the one before.
  template <u64 Primes>
  LANE_PASS static void garner(double* const* residues, u64 count, const NttCrt& crt) {
    LANE_UNROLL for (u64 k = 0; k < Primes; ++k) {
      const Field f(*crt.primes[k]);
      const Vector own = Lanes::all(crt.own[k]);
      Vector lower[Primes];
      const double* digits[Primes];
      LANE_UNROLL for (u64 j = 0; j < k; ++j) {
        lower[j] = Lanes::all(crt.lower[k][j]);
        digits[j] = residues[j];
      }
      double* x = residues[k];
      for (u64 i = 0; i < count; i += kWidth) {
        Vector v = f.mul(Lanes::load(x + i), own);
        LANE_UNROLL for (u64 j = 0; j < k; ++j) v =
            v - f.mul(Lanes::load(digits[j] + i) - Lanes::all(0x1p52), lower[j]);
        store_word(x + i, f.canonical(v));
      }
    }
  }

  // Each prime is m 2^40 + 1 with m below 256. So in base 2^40, Horner's rule takes only small multiples, and
  // one round of carries keeps them within a word. The coefficient is below 2^191.1. It comes out in four
  // limbs, kNttGroup apart, and shifted up.
  template <u64 Primes>
  LANE_INLINE static void coefficients(u64* limbs, double* const* digits, u64 i, const Words& shift) {
    constexpr u64 kM0 = kNttMultipliers[0], kM1 = kNttMultipliers[1], kM2 = kNttMultipliers[2];
    Words v[kNttMostPrimes]{};
    LANE_UNROLL for (u64 k = 0; k < Primes; ++k) {
      __builtin_memcpy(&v[k], digits[k] + i, sizeof(Words));
      v[k] &= (u64{1} << 52) - 1;
    }
    const Words t0 = v[2] + v[3], t1 = kM2 * v[3];
    Words u[]{v[1] + t0, t1 + kM1 * t0, kM1 * t1, Words{}};
    LANE_UNROLL for (u64 k = 0; k < 3; ++k) {
      u[k + 1] += u[k] >> kPlace;
      u[k] &= kPlaceMask;
    }
    Words w[]{v[0] + u[0], u[1] + kM0 * u[0], u[2] + kM0 * u[1], u[3] + kM0 * u[2], kM0 * u[3]};
    LANE_UNROLL for (u64 k = 0; k < 4; ++k) {
      w[k + 1] += w[k] >> kPlace;
      w[k] &= kPlaceMask;
    }
    const Words x0 = w[0] | w[1] << 40, x1 = w[1] >> 24 | w[2] << 16 | w[3] << 56,
                x2 = w[3] >> 8 | w[4] << 32;
    const Words back = 63 - shift;  // Two shifts in place of one, since the whole distance may be 64.
    const Words shifted[]{x0 << shift, x1 << shift | x0 >> 1 >> back, x2 << shift | x1 >> 1 >> back,
                          x2 >> 1 >> back};
    LANE_UNROLL for (u64 k = 0; k < 4; ++k)
        __builtin_memcpy(limbs + k * kNttGroup, &shifted[k], sizeof(Words));
  }

  LANE_INLINE static u64 add(u64 a, u64 b, u64& carry) {
    const u64 both = a + b, all = both + carry;
    carry = (both < a ? 1 : 0) + (all < both ? 1 : 0);
    return all;
  }

  // The sum so far is held in three limbs, and moves on by one or two for each coefficient.
  template <u64 Primes>
  LANE_PASS static void add_up(u8* out, u64* carry, double* const* digits, u64 count, u64 digit_bits) {
    const u64 extra_bits = digit_bits - 64;
    Words shift;
    for (u64 lane = 0; lane < kWidth; ++lane) shift[lane] = lane * extra_bits % 64;
    const auto put = [&](u64 limb) LANE_LAMBDA {
      __builtin_memcpy(out, &limb, sizeof(limb));
      out += sizeof(limb);
    };
    u64 sum[]{carry[0], carry[1], 0};
    for (u64 first = 0, bits = 0; first < count; first += kNttGroup) {
      alignas(64) u64 limbs[4 * kNttGroup];
      for (u64 i = 0; i < kNttGroup; i += kWidth, shift = (shift + kWidth * extra_bits) % 64)
        coefficients<Primes>(limbs + i, digits, first + i, shift);
      for (const u64* x = limbs; x < limbs + kNttGroup; ++x) {
        u64 over = 0;
        put(add(sum[0], x[0], over));
        sum[0] = add(sum[1], x[kNttGroup], over);
        sum[1] = add(sum[2], x[2 * kNttGroup], over);
        sum[2] = x[3 * kNttGroup] + over;
        bits += extra_bits;
        if (bits < 64) continue;
        bits -= 64;
        put(sum[0]);
        sum[0] = sum[1];
        sum[1] = sum[2];
        sum[2] = 0;
      }
    }
    carry[0] = sum[0];
    carry[1] = sum[1];
  }
};

}  // namespace pqrsa
