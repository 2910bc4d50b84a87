// What each sampler costs for a prime, beside OpenSSL's own search.
#include <fmt/format.h>
#include <openssl/bn.h>

#include <numeric>

#include "base/clock.h"
#include "base/error.h"
#include "bench/bench.h"
#include "math/primes/primality.h"
#include "math/primes/search.h"

namespace pqrsa {
namespace {

constexpr u64 kUsualPrimes = 128;
constexpr u64 kMostOpenSslBits = 2048;

double openssl_seconds(u64 bits, u64 count) {
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> prime(BN_new(), BN_free);
  return seconds_of([&] {
           for (u64 i = 0; i < count; ++i)
             CHECK(BN_generate_prime_ex(prime.get(), static_cast<int>(bits), 0, nullptr, nullptr, nullptr) ==
                   1);
         }) /
         real(count);
}

}  // namespace

std::vector<Hint> search_hints(const Streams& streams, u64 count) {
  const PrimeFinder finder(
      streams,
      {.memory_bytes = kGiB, .round_seconds = 300, .horizon_primes = real(count), .age_seconds = 3600});
  std::vector<u64> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  Search search(finder, ids, std::vector<u64>(count));
  search.run([] {});
  std::vector<Hint> hints;
  for (const u64 state : search.packed_states()) hints.push_back(StreamState::unpack(state).hint());
  if (!independent_test_vartime(regenerate_primes(streams, 0, std::span<const Hint>(hints).first(1))))
    throw WrongResult("the search found a composite");
  return hints;
}

// A search is timed by the candidates that it settles, at the expected number for a prime, which takes luck
// out. The uniform sampler goes first and last, to show how far the machine drifted.
BenchResult bench_samplers(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  const u64 count = options.primes != 0 ? options.primes : kUsualPrimes, bits = options.prime_bits;
  BenchResult result{
      Json::array(),
      {.title = fmt::format("For each of {} primes of {} bits, with {}", count, bits, active_kernel().name),
       .columns = {
           {"Sampler", false}, {"Candidates"}, {"Expected"}, {"Drawing them (ms)"}, {"Whole search (ms)"}}}};
  std::vector<std::string> names = sampler_names();
  names.push_back(names[0]);
  for (const std::string& name : names) {
    const Streams streams = Streams::of(Secret{}, {.primes = count, .prime_bits = bits, .sampler = name});
    const double expected = StreamDensity(streams).candidates_per_prime();
    std::vector<Hint> hints;
    const double seconds = seconds_of([&] { hints = search_hints(streams, count); });
    const double candidates = std::reduce(hints.begin(), hints.end(), real(count)) / real(count),
                 each = seconds / real(count) * expected / candidates;
    StreamReader reader(streams);
    Natural number(streams.prime_limbs());
    u64 position = 0;
    const double drawing =
        expected * mean_seconds(options.seconds / 10, [&] { reader.read(number, 0, position++); });
    result.json.push_back({{"sampler", name},
                           {"candidates", candidates},
                           {"expected", expected},
                           {"drawing_seconds", drawing},
                           {"seconds", each}});
    result.table.rows.push_back({name, fmt::format("{:.0f}", candidates), fmt::format("{:.0f}", expected),
                                 fmt::format("{:.2f}", 1000 * drawing), fmt::format("{:.1f}", 1000 * each)});
  }
  if (bits <= kMostOpenSslBits) {
    const double seconds = openssl_seconds(bits, count);
    result.json.push_back({{"sampler", "OpenSSL"}, {"seconds", seconds}});
    result.table.rows.push_back({"OpenSSL's search", "", "", "", fmt::format("{:.1f}", 1000 * seconds)});
  }
  return result;
}

}  // namespace pqrsa
