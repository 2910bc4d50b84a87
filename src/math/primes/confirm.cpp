#include "math/primes/confirm.h"

#include "base/threads.h"
#include "math/arith/power.h"
#include "math/primes/primality.h"

namespace pqrsa {

std::optional<u64> find_wrong_hint(const PrimeFinder& finder, u64 first, std::span<const u64> hints,
                                   u64 recheck_every) {
  constexpr u64 kNone = UINT64_MAX;
  std::atomic<u64> wrong{kNone};
  const Streams& streams = finder.streams();
  const u64 lanes = power_lanes(streams.prime_bits);
  const u64 width = streams.prime_limbs();
  parallel_for(ceil_div(hints.size(), lanes), [&](u64 group) {
    throw_if_interrupted();
    const u64 begin = group * lanes;
    const u64 count = std::min(lanes, hints.size() - begin);
    const Natural primes = regenerate_primes(streams, first + begin, hints.subspan(begin, count));
    std::vector<mpz_class> numbers(count);
    for (u64 i = 0; i < count; ++i) numbers[i] = to_mpz(primes.slice(i * width, width));
    const std::vector<bool> passed = strong_tests_vartime(numbers);
    for (u64 i = 0; i < count; ++i) {
      if (!passed[i] || !streams.takes_vartime(numbers[i])) wrong = first + begin + i;
    }
  });
  if (wrong != kNone) return wrong;
  if (recheck_every == 0) return std::nullopt;

  std::vector<u64> ids;
  for (u64 id = round_up(first, recheck_every); id < first + hints.size(); id += recheck_every)
    ids.push_back(id);
  Search search(finder, ids, std::vector<u64>(ids.size()));
  search.run([] {});
  const std::vector<u64> states = search.packed_states();
  for (u64 i = 0; i < ids.size(); ++i) {
    if (std::min(StreamState::unpack(states[i]).position, streams.far_position()) != hints[ids[i] - first])
      return ids[i];
  }
  return std::nullopt;
}

}  // namespace pqrsa
