// Plain values as limbs, padded with zeros, and the way back.
#pragma once

#include <algorithm>
#include <vector>

#include "base/buffer.h"

namespace pqrsa {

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
