// The integer kernel of power.h. `Words` adds the low half of a product of words to a sum, and the high
// half too if they have 52 bits. Shorter words have their whole product in the low half.
#pragma once

#include <utility>

#include "math/kernels/inlining.h"
#include "math/kernels/power.h"

namespace pqrsa {

// Two registers as one. Each word of a reduction waits for the word before, and the second fills that wait.
template <class One>
struct PairedWords {
  static constexpr u64 kBits = One::kBits, kRegisters = 2;

  struct [[gnu::may_alias]] Vector {
    typename One::Vector first, second;

    LANE_INLINE Vector operator+(Vector y) const { return {first + y.first, second + y.second}; }
    LANE_INLINE Vector operator-(Vector y) const { return {first - y.first, second - y.second}; }
    LANE_INLINE Vector operator&(Vector y) const { return {first & y.first, second & y.second}; }
    LANE_INLINE Vector operator<<(Vector y) const { return {first << y.first, second << y.second}; }
    LANE_INLINE Vector operator-(u64 y) const { return {first - y, second - y}; }
    LANE_INLINE Vector operator&(u64 y) const { return {first & y, second & y}; }
    LANE_INLINE Vector operator^(u64 y) const { return {first ^ y, second ^ y}; }
    LANE_INLINE Vector operator>>(u64 y) const { return {first >> y, second >> y}; }
  };

  LANE_INLINE static Vector add_low(Vector sum, Vector a, Vector b) {
    return {One::add_low(sum.first, a.first, b.first), One::add_low(sum.second, a.second, b.second)};
  }
  LANE_INLINE static Vector add_high(Vector sum, Vector a, Vector b) {
    return {One::add_high(sum.first, a.first, b.first), One::add_high(sum.second, a.second, b.second)};
  }
};

template <class Words>
class WordPowerLanes {
 public:
  static constexpr WordFunctions code() {
    return {sizeof(Vector) / sizeof(u64), Words::kRegisters, kBits, kBlock, kMost, run, run_windowed, spin};
  }

 private:
  using Vector = typename Words::Vector;
  static constexpr u64 kBits = Words::kBits;
  static constexpr bool kHalves = kBits > 32;
  static constexpr u64 kBlock = kHalves ? 5 : 3, kMost = kHalves ? kMostWords : 60;

  // With halves, a column sums two for each word and is tripled, and the reduction adds two more. Without, it
  // sums one product for each word, and is carried once before the reduction adds as many.
  static_assert(kHalves ? 8 * kMost + 4 < u64{1} << (64 - kBits) : kMost + 1 < u64{1} << (64 - 2 * kBits));

  static Vector* vectors(u64* words) { return reinterpret_cast<Vector*>(words); }
  static const Vector* vectors(const u64* words) { return reinterpret_cast<const Vector*>(words); }

  static void run(const WordPowerArgs& job, u64 base) {
    Vector product[2 * kMost];
    for (u64 bit = job.exponent_bits; bit-- > 0;) {
      (base == 2 ? square<2> : square<3>)(product, vectors(job.value), job.words,
                                          exponent_from(job, bit) & 1);
      reduce(vectors(job.value), product, job);
    }
    leave_montgomery_form(job, product);
  }

  static void run_windowed(const WordPowerArgs& job, const u64* base, u64* table) {
    const u64 words = job.words;
    Vector product[2 * kMost], factor[kMost], *a = vectors(job.value);
    const auto multiply_by = [&](const Vector* b) {
      multiply(product, a, b, words);
      reduce(a, product, job);
    };
    for (u64 k = 0; k < kPowerTableEntries; ++k) {
      if (k > 0) multiply_by(vectors(base));
      for (u64 j = 0; j < words; ++j) vectors(table)[k * words + j] = a[j];
    }
    u64 window = (job.exponent_bits - 1) / kPowerWindowBits;
    select(a, vectors(table), job, window);
    while (window-- > 0) {
      for (u64 k = 0; k < kPowerWindowBits; ++k) {
        square<1>(product, a, words, Vector{});
        reduce(a, product, job);
      }
      select(factor, vectors(table), job, window);
      multiply_by(factor);
    }
    leave_montgomery_form(job, product);
  }

  // The chains are parameters, since the compiler would keep an array of them in memory.
  template <u64... K>
  static void spin_chains(u64 rounds, u64* sink, std::integer_sequence<u64, K...>) {
    const Vector step = *vectors(sink);
    [&](auto... chain) {
      while (rounds-- > 0)
        ((chain = Words::add_low(kHalves ? chain : step, kHalves ? step : chain, step)), ...);
      *vectors(sink) = (chain + ...);
    }((step ^ (K << kBits))...);
  }
  static void spin(u64 rounds, u64* sink) {
    spin_chains(rounds, sink, std::make_integer_sequence<u64, kWordPeakChains / Words::kRegisters>());
  }

  LANE_INLINE static Vector exponent_from(const WordPowerArgs& job, u64 bit) {
    return vectors(job.exponent)[bit / kExponentWordBits] >> (bit % kExponentWordBits);
  }

  LANE_INLINE static Vector low_word(Vector x) { return kHalves ? x : x & ((u64{1} << kBits) - 1); }

  // Every entry is read, and each lane keeps the one that its window names.
  LANE_PASS static void select(Vector* out, const Vector* table, const WordPowerArgs& job, u64 window) {
    const Vector wanted = exponent_from(job, window * kPowerWindowBits) & (kPowerTableEntries - 1);
    for (u64 first = 0; first < job.words; first += kBlock) {
      Vector kept[kBlock] = {};
      for (u64 k = 0; k < kPowerTableEntries; ++k) {
        const Vector mask = Vector{} - (((wanted ^ k) - 1) >> 63);
        LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) kept[j] =
            kept[j] + (table[k * job.words + first + j] & mask);
      }
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) out[first + j] = kept[j];
    }
  }

  // The sums for two blocks of a product's words, which stay in registers as the window slides up.
  struct Columns {
    Vector at[2 * kBlock], carry{};

    LANE_INLINE Columns() { LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) at[j] = at[kBlock + j] = Vector{}; }
    LANE_INLINE void add_row(u64 i, Vector x, const Vector* b, u64 from = 0) {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        if (j < from) continue;
        at[i + j] = Words::add_low(at[i + j], x, b[j]);
        if constexpr (kHalves) at[i + j + 1] = Words::add_high(at[i + j + 1], x, b[j]);
      }
    }
    LANE_INLINE void add_product(const Vector* a, const Vector* b, u64 shift = 0) {
      LANE_UNROLL for (u64 i = 0; i < kBlock; ++i) add_row(i + shift, a[i], b);
    }
    LANE_INLINE void slide() {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        at[j] = at[kBlock + j];
        at[kBlock + j] = Vector{};
      }
    }
    // The next column of a product, with room for the reduction. The last one leaves no carry.
    LANE_INLINE Vector carried(Vector x) {
      if constexpr (kHalves) return x;
      const Vector sum = low_word(x) + carry;
      carry = x >> kBits;
      return sum;
    }
  };

  // The lowest block of one factor that reaches word `first` of a product.
  LANE_INLINE static u64 lowest(u64 first, u64 words) { return first < words ? 0 : first - words + kBlock; }

  LANE_PASS static void multiply(Vector* out, const Vector* a, const Vector* b, u64 words) {
    Columns sums;
    for (u64 first = 0; first < 2 * words; first += kBlock, sums.slide()) {
      for (u64 i = lowest(first, words); i <= first && i < words; i += kBlock)
        sums.add_product(a + i, b + first - i);
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) out[first + j] = sums.carried(sums.at[j]);
    }
  }

  // It is times Base in the lanes where `bit` is 1.
  template <u64 Base>
  LANE_PASS static void square(Vector* out, const Vector* a, u64 words, const Vector& bit) {
    Columns sums;
    const auto finish_block = [&](u64 first, u64 odd) LANE_LAMBDA {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        const Vector own = a[first / 2 + (j + odd) / 2];
        Vector x = sums.at[j] + sums.at[j];
        if ((j + odd) % 2 == 0) {
          x = Words::add_low(x, own, own);
        } else if constexpr (kHalves) {
          x = Words::add_high(x, own, own);
        }
        x = sums.carried(x);
        out[first + j] = Base == 1 ? x : (Base == 2 ? x << bit : x + ((x + x) & (Vector{} - bit)));
      }
      sums.slide();
    };
    for (u64 middle = 0; middle < words; middle += kBlock) {
      const u64 first = 2 * middle, second = first + kBlock;
      for (u64 i = lowest(first, words); i < middle; i += kBlock) sums.add_product(a + i, a + first - i);
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) sums.add_row(j, a[middle + j], a + middle, j + 1);
      finish_block(first, 0);
      for (u64 i = lowest(second, words); i <= middle; i += kBlock) sums.add_product(a + i, a + second - i);
      finish_block(second, kBlock % 2);
    }
  }

  // out = product / R mod N. Montgomery's quotient takes the place of the product's lower half.
  //
  // Without halves, all its blocks but the last are for a multiple of N that is -1 modulo a word. A word of
  // those needs no product, so the next waits half as long for it.
  LANE_PASS static void reduce(Vector* out, Vector* product, const WordPowerArgs& job) {
    constexpr u64 kShift = kHalves ? 0 : 1;
    const u64 words = job.words, plain_from = kHalves ? 0 : words - kBlock;
    const Vector *n = vectors(job.modulus), *early = kHalves ? n : vectors(job.scaled);
    Columns sums;
    const auto next_quotients = [&](u64 first, bool scaled) LANE_LAMBDA {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        const Vector q =
            low_word(scaled ? sums.at[j] : Words::add_low(Vector{}, sums.at[j], *vectors(job.inverse)));
        product[first + j] = q;
        scaled ? sums.add_row(j + kShift, q, early) : sums.add_row(j, q, n);
        sums.at[j + 1] = sums.at[j + 1] + (sums.at[j] >> kBits);
      }
    };
    for (u64 first = 0; first < words; first += kBlock, sums.slide()) {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) sums.at[j] = sums.at[j] + product[first + j];
      for (u64 i = 0; i < first; i += kBlock) sums.add_product(product + i, early + first - i, kShift);
      first < plain_from ? next_quotients(first, true) : next_quotients(first, false);
    }
    Vector carry{};
    for (u64 first = words; first < 2 * words; first += kBlock, sums.slide()) {
      u64 i = lowest(first, words);
      for (; i < (kHalves ? words : plain_from); i += kBlock)
        sums.add_product(product + i, early + first - i, kShift);
      if (!kHalves && i < words) sums.add_product(product + i, n + first - i);
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        const Vector x = sums.at[j] + product[first + j] + carry;
        out[first - words + j] = low_word(x);
        carry = x >> kBits;
      }
    }
  }

  static void leave_montgomery_form(const WordPowerArgs& job, Vector* product) {
    for (u64 j = 0; j < job.words; ++j) {
      product[j] = vectors(job.value)[j] & ((u64{1} << kBits) - 1);
      product[job.words + j] = Vector{};
    }
    reduce(vectors(job.value), product, job);
  }
};

}  // namespace pqrsa
