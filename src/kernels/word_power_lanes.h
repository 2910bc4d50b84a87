// The modular power of word_power.h. `Words` adds the low or the high half of a product of words to a sum.
#pragma once

#include <utility>

#include "kernels/inlining.h"
#include "kernels/word_power.h"

namespace pqrsa {

using WordVector = u64 __attribute__((vector_size(kWordLanes * sizeof(u64)), may_alias));

template <class Words>
class WordPowerLanes {
 public:
  static constexpr WordCode code() { return {run, run_windowed, spin<kWordBlock>, spin<2 * kWordBlock>}; }

 private:
  using Vector = WordVector;
  static constexpr u64 kBlock = kWordBlock;

  static Vector* vectors(u64* words) { return reinterpret_cast<Vector*>(words); }
  static const Vector* vectors(const u64* words) { return reinterpret_cast<const Vector*>(words); }

  static void run(const WordPowerJob& job, u64 base) {
    Vector product[2 * kMostWords];
    for (u64 bit = job.exponent_bits; bit-- > 0;) {
      square(product, vectors(job.value), job.words);
      reduce<true>(vectors(job.value), product, job, -(exponent_from(job, bit) & 1), base - 2);
    }
    leave_montgomery_form(job, product);
  }

  static void run_windowed(const WordPowerJob& job, const u64* base, u64* table) {
    const u64 words = job.words;
    Vector product[2 * kMostWords], factor[kMostWords], *a = vectors(job.value);
    const auto multiply_by = [&](const Vector* b) {
      multiply(product, a, b, words);
      reduce<false>(a, product, job);
    };
    for (u64 k = 0; k < kPowerTableEntries; ++k) {
      if (k > 0) multiply_by(vectors(base));
      for (u64 j = 0; j < words; ++j) vectors(table)[k * words + j] = a[j];
    }
    u64 window = (job.exponent_bits - 1) / kPowerWindowBits;
    select(a, vectors(table), job, window);
    while (window-- > 0) {
      for (u64 k = 0; k < kPowerWindowBits; ++k) {
        square(product, a, words);
        reduce<false>(a, product, job);
      }
      select(factor, vectors(table), job, window);
      multiply_by(factor);
    }
    leave_montgomery_form(job, product);
  }

  // The chains are parameters, since the compiler would keep an array of them in memory. Those past the first
  // block are in floating point.
  template <u64... K>
  static void spin_chains(u64 rounds, u64* sink, std::integer_sequence<u64, K...>) {
    using Reals = double __attribute__((vector_size(sizeof(Vector))));
    const Vector step = *vectors(sink);
    const auto real_product = [step](Vector x) LANE_LAMBDA {
      return reinterpret_cast<Vector>(reinterpret_cast<Reals>(x) * reinterpret_cast<Reals>(step));
    };
    [&](auto... chain) {
      while (rounds-- > 0)
        ((chain = K < kBlock ? Words::add_low(chain, step, step) : real_product(chain)), ...);
      *vectors(sink) = (chain + ...);
    }((step + (K << kWordBits))...);
  }
  template <u64 Chains>
  static void spin(u64 rounds, u64* sink) {
    spin_chains(rounds, sink, std::make_integer_sequence<u64, Chains>());
  }

  LANE_INLINE static Vector exponent_from(const WordPowerJob& job, u64 bit) {
    return vectors(job.exponent)[bit / kExponentWordBits] >> (bit % kExponentWordBits);
  }

  // Every entry is read, and each lane keeps the one that its window names.
  LANE_PASS static void select(Vector* out, const Vector* table, const WordPowerJob& job, u64 window) {
    const Vector wanted = exponent_from(job, window * kPowerWindowBits) & (kPowerTableEntries - 1);
    for (u64 first = 0; first < job.words; first += kBlock) {
      Vector kept[kBlock] = {};
      for (u64 k = 0; k < kPowerTableEntries; ++k) {
        const Vector mask = -(((wanted ^ k) - 1) >> 63);
        LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) kept[j] |= table[k * job.words + first + j] & mask;
      }
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) out[first + j] = kept[j];
    }
  }

  // The sums for two blocks of a product's words, which stay in registers as the window slides up.
  struct Columns {
    Vector at[2 * kBlock];

    LANE_INLINE Columns() { LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) at[j] = at[kBlock + j] = Vector{}; }
    LANE_INLINE void add_row(u64 i, Vector x, const Vector* b, u64 from = 0) {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        if (j < from) continue;
        at[i + j] = Words::add_low(at[i + j], x, b[j]);
        at[i + j + 1] = Words::add_high(at[i + j + 1], x, b[j]);
      }
    }
    LANE_INLINE void add_product(const Vector* a, const Vector* b) {
      LANE_UNROLL for (u64 i = 0; i < kBlock; ++i) add_row(i, a[i], b);
    }
    LANE_INLINE void slide() {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        at[j] = at[kBlock + j];
        at[kBlock + j] = Vector{};
      }
    }
  };

  // The lowest block of one factor that reaches word `first` of a product.
  LANE_INLINE static u64 lowest(u64 first, u64 words) { return first < words ? 0 : first - words + kBlock; }

  // A product's columns are not carried.
  LANE_PASS static void multiply(Vector* out, const Vector* a, const Vector* b, u64 words) {
    Columns sums;
    for (u64 first = 0; first < 2 * words; first += kBlock, sums.slide()) {
      for (u64 i = lowest(first, words); i <= first && i < words; i += kBlock)
        sums.add_product(a + i, b + first - i);
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) out[first + j] = sums.at[j];
    }
  }

  LANE_PASS static void square(Vector* out, const Vector* a, u64 words) {
    Columns sums;
    for (u64 first = 0; first < 2 * words; first += kBlock, sums.slide()) {
      u64 i = lowest(first, words);
      for (; 2 * i < first; i += kBlock) sums.add_product(a + i, a + first - i);
      if (2 * i == first) {
        LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) sums.add_row(j, a[i + j], a + i, j + 1);
      }
      LANE_UNROLL for (u64 j = 0; j < kBlock; j += 2) {
        const Vector x = a[(first + j) / 2];
        out[first + j] = Words::add_low(sums.at[j] + sums.at[j], x, x);
        out[first + j + 1] = Words::add_high(sums.at[j + 1] + sums.at[j + 1], x, x);
      }
    }
  }

  // out = product / R mod N, and if Scaled, times 1 + 2^shift in the lanes of `mask`. Montgomery's quotient
  // takes the place of the product's lower half.
  template <bool Scaled>
  LANE_PASS static void reduce(Vector* out, Vector* product, const WordPowerJob& job, Vector mask = Vector{},
                               u64 shift = 0) {
    const u64 words = job.words;
    const Vector* n = vectors(job.modulus);
    Columns sums;
    for (u64 first = 0; first < words; first += kBlock, sums.slide()) {
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) sums.at[j] += product[first + j];
      for (u64 i = 0; i < first; i += kBlock) sums.add_product(product + i, n + first - i);
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        const Vector q = Words::add_low(Vector{}, sums.at[j], *vectors(job.inverse));
        product[first + j] = q;
        sums.add_row(j, q, n);
        sums.at[j + 1] += sums.at[j] >> kWordBits;
      }
    }
    Vector carry{};
    for (u64 first = words; first < 2 * words; first += kBlock, sums.slide()) {
      for (u64 i = lowest(first, words); i < words; i += kBlock) sums.add_product(product + i, n + first - i);
      LANE_UNROLL for (u64 j = 0; j < kBlock; ++j) {
        Vector x = sums.at[j] + product[first + j];
        if (Scaled) x += (x & mask) << shift;
        x += carry;
        out[first - words + j] = x;
        carry = x >> kWordBits;
      }
    }
  }

  static void leave_montgomery_form(const WordPowerJob& job, Vector* product) {
    for (u64 j = 0; j < job.words; ++j) {
      product[j] = vectors(job.value)[j] & ((u64{1} << kWordBits) - 1);
      product[job.words + j] = Vector{};
    }
    reduce<false>(vectors(job.value), product, job);
  }
};

}  // namespace pqrsa
