#include "math/arith/natural.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/threads.h"
#include "math/arith/tuning.h"

namespace pqrsa {

namespace {

bool is_worth_threads(u64 limbs) { return limbs >= tuning.threaded_limbs && thread_count() > 1; }

// Each thread takes a part of b. The carries between the parts seldom go further than a limb.
template <class Step>
u64 with_carries(Limbs a, ConstLimbs b, Step step) {
  CHECK(b.size() <= a.size());
  if (b.empty()) return 0;
  if (!is_worth_threads(b.size())) return step(a, b);
  std::mutex mutex;
  std::vector<u64> ends;
  parallel_ranges(b.size(), [&](u64 first, u64 last) {
    if (step(a.subspan(first, last - first), b.subspan(first, last - first)) == 0) return;
    const std::lock_guard lock(mutex);
    ends.push_back(last);
  });
  u64 carry = 0;
  for (const u64 end : ends) carry += end == a.size() ? 1 : step(a.subspan(end), std::array<u64, 1>{1});
  return carry;
}

}  // namespace

ConstLimbs trimmed(ConstLimbs x) {
  u64 size = x.size();
  while (size > 0 && x[size - 1] == 0) --size;
  return x.first(size);
}

u64 bit_length(ConstLimbs x) {
  x = trimmed(x);
  return x.empty() ? 0 : x.size() * kLimbBits - std::countl_zero(x.back());
}

int compare(ConstLimbs a, ConstLimbs b) {
  a = trimmed(a);
  b = trimmed(b);
  if (a.size() != b.size()) return a.size() < b.size() ? -1 : 1;
  return mpn_cmp(a.data(), b.data(), mp_size(a.size()));
}

ConstLimbs clipped(ConstLimbs x, u64 first, u64 count) {
  first = std::min(first, x.size());
  return x.subspan(first, std::min(count, x.size() - first));
}

void assign(Limbs out, ConstLimbs x) {
  x = clipped(x, 0, out.size());
  // On a span's iterators, GCC 12 would copy a limb at a time.
  const auto part = [&](u64 first, u64 last) {
    const ConstLimbs from = clipped(x, first, last - first);
    std::fill_n(std::copy_n(from.data(), from.size(), out.data() + first), last - first - from.size(),
                u64{0});
  };
  const bool overlaps = x.data() < out.data() + out.size() && out.data() < x.data() + x.size();
  is_worth_threads(out.size()) && !overlaps ? parallel_ranges(out.size(), part) : part(0, out.size());
}

Natural copy_of(ConstLimbs x) {
  Natural copy(x.size());
  assign(copy, x);
  return copy;
}

u64 add_to(Limbs a, ConstLimbs b) {
  return with_carries(a, b, [](Limbs x, ConstLimbs y) -> u64 {
    return mpn_add(x.data(), x.data(), mp_size(x.size()), y.data(), mp_size(y.size()));
  });
}

u64 subtract_from(Limbs a, ConstLimbs b) {
  return with_carries(a, b, [](Limbs x, ConstLimbs y) -> u64 {
    return mpn_sub(x.data(), x.data(), mp_size(x.size()), y.data(), mp_size(y.size()));
  });
}

mpz_class to_mpz(ConstLimbs x) {
  mpz_class result;
  mpz_import(result.get_mpz_t(), x.size(), -1, kLimbBytes, 0, 0, x.data());
  return result;
}

ConstLimbs limbs_of(const mpz_class& x) { return {mpz_limbs_read(x.get_mpz_t()), mpz_size(x.get_mpz_t())}; }

}  // namespace pqrsa
