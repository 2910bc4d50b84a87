// Primes per core-hour. The number of candidates that a prime takes varies widely, so each method is timed by
// the candidates that it settles, and that is converted by the expected number for one prime.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "bench/bench.h"
#include "math/arith/power.h"
#include "math/primes/primality.h"
#include "math/primes/search.h"

namespace pqrsa {
namespace {

constexpr int kSearchRounds = 3;
constexpr u64 kRecheckEvery = 1000;

// Batch smoothness detection as in the paper, on mpz alone: a product tree, a remainder tree and gcds.
std::vector<mpz_class> paper_sieve(const std::vector<mpz_class>& numbers, const mpz_class& primorial) {
  const std::vector<mpz_class> rests = mpz_remainder_tree(primorial, mpz_product_tree(numbers));
  std::vector<mpz_class> survivors;
  for (u64 i = 0; i < numbers.size(); ++i) {
    if (gcd(rests[i], numbers[i]) == 1) survivors.push_back(numbers[i]);
  }
  return survivors;
}

// Sieves each number in a tree about as large as the primorial, which is where the method is fastest.
std::vector<mpz_class> paper_stage(const std::vector<mpz_class>& numbers, const mpz_class& primorial,
                                   u64 prime_bits) {
  const u64 leaves = ceil_div(mpz_sizeinbase(primorial.get_mpz_t(), 2), prime_bits);
  std::vector<mpz_class> survivors;
  for (u64 first = 0; first < numbers.size(); first += leaves) {
    const auto part = std::span(numbers).subspan(first, std::min(leaves, numbers.size() - first));
    std::ranges::move(paper_sieve({part.begin(), part.end()}, primorial), std::back_inserter(survivors));
  }
  return survivors;
}

// Candidates a second, by the paper's method: bounds 2^10 and 2^20, then mpz_powm.
double paper_rate(const Streams& streams, u64 stream, double seconds) {
  mpz_class small, large;
  mpz_primorial_ui(small.get_mpz_t(), 1U << 10);
  mpz_primorial_ui(large.get_mpz_t(), 1U << 20);
  const u64 batch =
      4 * mpz_sizeinbase(large.get_mpz_t(), 2) / streams.prime_bits;  // A quarter reach that stage.
  StreamReader reader(streams);
  std::vector<mpz_class> primes;
  u64 settled = 0;
  const double start = steady_seconds();
  do {
    std::vector<mpz_class> numbers;
    while (numbers.size() < batch) numbers.push_back(reader.read(stream, settled++));
    for (const mpz_class& n :
         paper_stage(paper_stage(numbers, small, streams.prime_bits), large, streams.prime_bits)) {
      mpz_class power = n - 1;
      mpz_powm(power.get_mpz_t(), mpz_class(2).get_mpz_t(), power.get_mpz_t(), n.get_mpz_t());
      if (power == 1) primes.push_back(n);
    }
  } while (steady_seconds() - start < seconds);
  const double rate = real(settled) / (steady_seconds() - start);
  if (!primes.empty() && !independent_test_vartime(limbs_of(primes[0])))
    throw WrongResult("the baseline found a composite");
  return rate;
}

struct Trial {
  double candidates_per_second;
  u64 primes;
  std::vector<u64> bounds_log2;
};

// One batch as keygen does it, search and confirmation, of as many primes as take about `seconds`.
Trial our_rate(const Streams& streams, u64 first, const BenchOptions& options) {
  const PrimeFinder finder(streams, {.memory_bytes = options.memory_bytes,
                                     .round_seconds = 300,
                                     .horizon_primes = 1e6,
                                     .age_seconds = 3600});
  const u64 count =
      std::clamp<u64>(static_cast<u64>(options.seconds / finder.plan(64).seconds_per_prime), 1, u64{1} << 22);
  for (const u64 bound : finder.plan(count).batch_log2) primorial(bound);  // A rank builds these once.
  std::vector<u64> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  Search search(finder, ids, std::vector<u64>(count));
  std::vector<u64> hints;
  u64 settled = 0;
  const double seconds = seconds_of([&] {
    search.run([] {});
    for (const u64 state : search.packed_states()) {
      hints.push_back(StreamState::unpack(state).hint());
      settled += hints.back() + 1;
    }
    if (find_wrong_hint(finder, first, hints, kRecheckEvery))
      throw WrongResult("the search found a wrong hint");
  });
  if (!independent_test_vartime(regenerate_primes(streams, first, std::span(hints).first(1)))) {
    throw WrongResult("the search found a composite");
  }
  return {real(settled) / seconds, count, search.bounds_log2()};
}

}  // namespace

BenchResult bench_primes(const BenchOptions& options) {
  const Streams streams = Streams::of(Secret{}, {.primes = 2, .prime_bits = options.prime_bits});
  const double to_primes_per_hour = 3600 / StreamDensity(streams).candidates_per_prime();
  Samples paper;
  std::map<const Kernel*, Samples> ours;
  std::map<const Kernel*, Trial> last;
  for (u64 round = 0; round < kSearchRounds;
       ++round) {  // Interleaved, so that noise meets every method alike.
    paper.values.push_back(to_primes_per_hour * paper_rate(streams, round, std::min(options.seconds, 30.0)));
    for (const Kernel* kernel : options.kernels()) {
      if (!kernel->usable()) continue;
      use_kernel(*kernel);
      last[kernel] = our_rate(streams, (round * kRecheckEvery << 20) + 1, options);
      ours[kernel].values.push_back(to_primes_per_hour * last[kernel].candidates_per_second);
    }
  }

  BenchResult result{
      {{"prime_bits", options.prime_bits}, {"baseline", {{"primes_per_core_hour", paper.to_json()}}}},
      {.title = fmt::format("{}-bit primes per core-hour, median of {}", options.prime_bits, kSearchRounds),
       .columns = {
           {"Method", false}, {"Primes"}, {"Spread"}, {"Speed-up"}, {"Batch"}, {"Sieve bounds", false}}}};
  const auto count = [](const Samples& samples) { return format_count(static_cast<u64>(samples.median())); };
  result.table.rows.push_back({"paper's, on GMP", count(paper), paper.spread(), "1.00", "", "2^10 2^20"});
  for (const Kernel* kernel : options.kernels()) {
    const std::string name(kernel->name);
    if (!kernel->usable()) {
      result.json[name] = nullptr;
      result.table.rows.push_back({name, "not measured"});
      continue;
    }
    const double speed_up = ours[kernel].median() / paper.median();
    const Trial& trial = last[kernel];
    result.json[name] = {{"primes_per_core_hour", ours[kernel].to_json()},
                         {"speed_up", speed_up},
                         {"batch_primes", trial.primes},
                         {"sieve_bounds_log2", trial.bounds_log2}};
    result.table.rows.push_back({name, count(ours[kernel]), ours[kernel].spread(),
                                 fmt::format("{:.2f}", speed_up), format_count(trial.primes),
                                 fmt::format("2^{}", fmt::join(trial.bounds_log2, " 2^"))});
  }
  return result;
}

}  // namespace pqrsa
