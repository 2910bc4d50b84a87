// What the prime search costs, and why.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/bn.h>

#include <numeric>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"
#include "base/threads.h"
#include "bench/bench.h"
#include "bench/peak.h"
#include "math/arith/multiply.h"
#include "math/arith/power.h"
#include "math/primes/finder.h"
#include "math/primes/primality.h"
#include "math/primes/search.h"

namespace pqrsa {
namespace {

// Inside the prime search: where one thread's time goes, and how well many threads share it.

// One batch, as a rank that has long been at work searches and confirms it.
struct TimedBatch {
  SearchCounts counts;
  u64 streams;
  double primes;  // As many as the settled candidates hold on average, which takes luck out.
  double search_seconds, confirm_seconds;
  std::vector<u64> bounds_log2;
};

TimedBatch time_batch(const BenchOptions& options, u64 count) {
  const Streams streams = Streams::of(Secret{}, {.primes = 2, .prime_bits = options.prime_bits});
  const PrimeFinder finder(streams, {.memory_bytes = options.memory_bytes,
                                     .round_seconds = 300,
                                     .horizon_primes = 1e6,
                                     .age_seconds = 3600});
  if (count == 0)
    count = std::clamp<u64>(static_cast<u64>(options.seconds / finder.plan(64).seconds_per_prime), 1,
                            u64{1} << 22);
  for (const u64 bound : finder.plan(count).batch_log2) primorial(bound);
  std::vector<u64> ids(count), hints;
  std::iota(ids.begin(), ids.end(), 0);
  Search search(finder, ids, std::vector<u64>(count));
  TimedBatch batch{.streams = count};
  batch.search_seconds = seconds_of([&] { batch.counts = search.run([] {}); });
  for (const u64 state : search.packed_states()) hints.push_back(StreamState::unpack(state).position);
  batch.confirm_seconds = seconds_of([&] {
    if (find_wrong_hint(finder, 0, hints, 0)) throw WrongResult("the search found a wrong hint");
  });
  batch.primes = real(std::reduce(hints.begin(), hints.end(), count)) / finder.mean_candidates();
  batch.bounds_log2 = search.bounds_log2();
  return batch;
}

// The share of the peak that a product of a tree's middle size reaches.
double tree_share_of_peak() {
  constexpr u64 kLimbs = 1 << 14;
  if (active_kernel().code->power == nullptr) return 0;
  Natural operands(2 * kLimbs), product(2 * kLimbs);
  Keystream(Secret{}).read_limbs(operands, 0, 0);
  const Work work = [&] { multiply(product, operands.slice(0, kLimbs), operands.slice(kLimbs, kLimbs)); };
  return least_seconds(work) / mean_seconds(0.1, work);
}

// What each sampler costs for a prime, beside OpenSSL's own search.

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

BenchResult bench_profile(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  const TimedBatch batch = time_batch(options, options.primes);
  const SearchCounts& counts = batch.counts;
  const double test = least_test_seconds(options.prime_bits),
               whole = batch.search_seconds + batch.confirm_seconds;
  const std::string_view way = name_of(fastest_power_way(options.prime_bits));
  BenchResult result{
      {{"kernel", active_kernel().name},
       {"way", way},
       {"batch_primes", batch.streams},
       {"sieve_bounds_log2", batch.bounds_log2},
       {"tests_per_prime", real(counts.tests) / batch.primes}},
      {.title = fmt::format("For each {}-bit prime in a batch of {}, with {} ({}), sieved to 2^{}",
                            options.prime_bits, batch.streams, active_kernel().name, way,
                            batch.bounds_log2.back()),
       .columns = {{"Step", false}, {"Milliseconds"}, {"Share"}, {"At the peak"}}}};
  double all_least = 0;
  // A step that is not on the vector units has no least time here, and enters the total as it is.
  const auto row = [&](const char* step, double seconds, double least) {
    all_least += least != 0 ? least : seconds;
    result.json["steps"].push_back({{"step", step},
                                    {"seconds", seconds / batch.primes},
                                    {"share", seconds / whole},
                                    {"least_seconds", least != 0 ? Json(least / batch.primes) : Json()}});
    result.table.rows.push_back({step, fmt::format("{:.2f}", 1000 * seconds / batch.primes),
                                 fmt::format("{:.1f}%", 100 * seconds / whole),
                                 least != 0 ? fmt::format("{:.2f}", 1000 * least / batch.primes) : ""});
  };
  const SieveSeconds& sieve = counts.sieve;
  row("Drawing and trial division", sieve.trial, 0);
  row("Remainder trees", sieve.trees, sieve.trees * tree_share_of_peak());
  row("Greatest common divisors", sieve.gcds, 0);
  row("Fermat tests", counts.test_seconds, test * real(counts.tests));
  row("Confirmation", batch.confirm_seconds, test * real(batch.streams));
  row("The rest", batch.search_seconds - sieve.trial - sieve.trees - sieve.gcds - counts.test_seconds, 0);
  row("All", whole, all_least);
  return result;
}

BenchResult bench_node(const BenchOptions& options) {
  constexpr u64 kStreamsEach = 64;
  use_kernel(find_kernel(options.kernel));
  set_thread_count(options.threads);
  const TimedBatch batch =
      time_batch(options, options.primes != 0 ? options.primes : kStreamsEach * options.threads);
  const SearchCounts& counts = batch.counts;
  const std::vector<double>& cpu = counts.thread_cpu_seconds;
  const double all_cpu = std::reduce(cpu.begin(), cpu.end());
  BenchResult result{
      {{"threads", cpu.size()}, {"batch_primes", batch.streams}, {"sieve_bounds_log2", batch.bounds_log2}},
      {.title = fmt::format("{} primes of {} bits on {} threads, sieved to 2^{}", batch.streams,
                            options.prime_bits, cpu.size(), batch.bounds_log2.back()),
       .columns = {{"Figure", false}, {"Value"}}}};
  const auto row = [&](const char* field, const char* figure, std::optional<double> value) {
    result.json[field] = value ? Json(*value) : Json();
    result.table.rows.push_back({figure, value ? fmt::format("{:.4g}", *value) : "not measured"});
  };
  row("mean_gap", "A thread's CPU time, short of the busiest's by this share",
      1 - all_cpu / real(cpu.size()) / std::ranges::max(cpu));
  row("empty_lanes", "Share of lanes that ran empty",
      real(counts.empty_lanes) / real(counts.tests + counts.empty_lanes));
  row("tests_per_prime", "Tests for each prime", real(counts.tests) / batch.primes);
  row("alone_share", "Share of CPU time in steps that one thread does alone", counts.alone_seconds / all_cpu);
  row("locks_per_cpu_second", "Shared locks taken in a second of CPU time", real(counts.locks) / all_cpu);
  const u64 cores = allowed_cores();
  row("second_thread_gain", "Speed-up of tests from all of a core's threads",
      cores < options.threads && options.threads <= allowed_cpus()
          ? std::optional(test_rate(options.prime_bits, options.threads) /
                          test_rate(options.prime_bits, cores))
          : std::nullopt);
  set_thread_count(1);
  return result;
}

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
