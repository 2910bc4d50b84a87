// Integer types, and the helpers for rounding and packing that every folder uses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace pqrsa {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;
using u128 = unsigned __int128;
using i128 = __int128;

using Limbs = std::span<u64>;  // Least significant first.
using ConstLimbs = std::span<const u64>;
using Bytes = std::span<u8>;
using ConstBytes = std::span<const u8>;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files hold limbs as they lie in memory");

constexpr u64 kLimbBits = 64;
constexpr u64 kLimbBytes = 8;
constexpr u64 kKiB = u64{1} << 10;
constexpr u64 kMiB = u64{1} << 20;
constexpr u64 kGiB = u64{1} << 30;
constexpr u64 kTiB = u64{1} << 40;

constexpr u64 ceil_div(u64 a, u64 b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr u64 round_up(u64 a, u64 step) { return ceil_div(a, step) * step; }

// The smallest k with 2^k >= n.
constexpr u64 ceil_log2(u64 n) { return n <= 1 ? 0 : 64 - __builtin_clzll(n - 1); }

constexpr double real(u64 n) { return static_cast<double>(n); }

// The bytes of a contiguous container of plain values.
template <class Container>
ConstBytes bytes_of(const Container& values) {
  return {reinterpret_cast<const u8*>(values.data()), values.size() * sizeof(*values.data())};
}

template <class Container>
Bytes writable_bytes_of(Container&& values) {
  return {reinterpret_cast<u8*>(values.data()), values.size() * sizeof(*values.data())};
}

// Plain values as limbs, padded with zeros, and the way back.

template <class Container>
std::vector<u64> as_limbs(const Container& values) {
  std::vector<u64> limbs(ceil_div(bytes_of(values).size(), kLimbBytes));
  std::ranges::copy(bytes_of(values), writable_bytes_of(limbs).begin());
  return limbs;
}

template <class Value>
std::vector<Value> from_limbs(ConstLimbs limbs) {
  std::vector<Value> values(limbs.size_bytes() / sizeof(Value));
  std::ranges::copy(bytes_of(limbs).first(values.size() * sizeof(Value)), writable_bytes_of(values).begin());
  return values;
}

}  // namespace pqrsa
