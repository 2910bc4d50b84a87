// What the AVX2 and AVX-512 lane types share, in the compiler's vector arithmetic.
#pragma once

#include "math/kernels/inlining.h"
#include "math/kernels/ntt.h"

namespace pqrsa {

// Reads one digit to a lane, cut at bit 48. Lanes::load_words gives the two words at each byte offset.
template <class Lanes>
class VectorDigitReader {
 public:
  VectorDigitReader() = default;
  LANE_INLINE VectorDigitReader(u64 first_bit, u64 digit_bits) {
    for (int lane = 0; lane < Lanes::kWidth; ++lane) {
      offsets_[lane] = (first_bit + lane * digit_bits) / 8;
      shifts_[lane] = (first_bit + lane * digit_bits) % 8;
      high_mask_[lane] = (u64{1} << (digit_bits - kNttPrimeBits)) - 1;
    }
  }

  LANE_INLINE void read(typename Lanes::Vector& low, typename Lanes::Vector& high, const u8* bytes) const {
    Words first, second;
    Lanes::load_words(first, second, bytes, offsets_);
    low = to_doubles(first >> shifts_ & ((u64{1} << kNttPrimeBits) - 1));
    high = to_doubles((first >> (shifts_ + kNttPrimeBits) | second << (64 - kNttPrimeBits - shifts_)) &
                      high_mask_);
  }

 private:
  using Words = typename Lanes::Words;

  // Words below 2^52 become the low bits of the double 2^52.
  LANE_INLINE static typename Lanes::Vector to_doubles(Words x) {
    return __builtin_bit_cast(typename Lanes::Vector, x | __builtin_bit_cast(u64, 0x1p52)) - 0x1p52;
  }

  u64 offsets_[Lanes::kWidth];
  Words shifts_, high_mask_;
};

}  // namespace pqrsa
