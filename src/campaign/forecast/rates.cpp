#include "campaign/forecast/rates.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "base/clock.h"
#include "base/machine.h"
#include "base/threads.h"
#include "math/arith/multiply.h"
#include "math/arith/power.h"
#include "math/arith/residue.h"
#include "math/arith/roots.h"
#include "math/arith/tuning.h"
#include "math/kernels/kernel.h"
#include "math/primes/primality.h"
#include "math/primes/search.h"
#include "storage/formats/flat_file.h"
#include "storage/store/shard.h"

namespace pqrsa {
namespace {

constexpr u64 kMostOperandLog2 = 21;
constexpr u64 kBytesPerOperandLimb = 128;

// The mean over all threads, each of which measures at the same time.
double on_each_thread(const std::function<double(u64)>& measure) {
  std::vector<double> seconds(thread_count());
  parallel_for(seconds.size(), [&](u64 thread) { seconds[thread] = measure(thread); });
  return std::reduce(seconds.begin(), seconds.end()) / real(seconds.size());
}

void measure_primes(Rates& rates, u64 memory_bytes, double seconds) {
  const Streams streams = Streams::of(Secret{}, {.primes = 2, .prime_bits = rates.prime_bits});
  const PrimeFinder finder(streams,
                           {.memory_bytes = memory_bytes, .round_seconds = 300, .horizon_primes = 1e6});
  rates.sieve = finder.costs();
  const u64 lanes = power_lanes(rates.prime_bits);
  const u64 each =
      std::clamp<u64>(static_cast<u64>(seconds / 2 / finder.plan(64).seconds_per_prime), lanes, 1 << 16);
  std::vector<u64> ids(each * rates.threads);
  std::iota(ids.begin(), ids.end(), 0);
  Search search(finder, ids, std::vector<u64>(ids.size()));
  const double expected = batch_seconds_per_prime(streams, rates.sieve, finder.limits(), ids.size()),
               before = cpu_seconds();
  search.run([] {});
  const double used = cpu_seconds() - before;
  // By the candidates settled, which takes luck out.
  std::vector<Hint> hints;
  for (const u64 state : search.packed_states()) hints.push_back(StreamState::unpack(state).hint());
  const double settled = std::reduce(hints.begin(), hints.end(), real(hints.size()));
  rates.search_factor = used / (expected * settled / StreamDensity(streams).candidates_per_prime());

  const auto some = std::span<const Hint>(hints).first(lanes);
  const Natural primes = regenerate_primes(streams, 0, some);
  std::vector<mpz_class> numbers;
  Natural values(primes.size());
  for (u64 i = 0; i < values.size(); ++i) values[i] = (i + 1) % streams.prime_limbs() == 0 ? 0 : primes[i];
  for (u64 i = 0; i < lanes; ++i)
    numbers.push_back(to_mpz(primes.slice(i * streams.prime_limbs(), streams.prime_limbs())));
  const auto for_one = [&](double share, const std::function<void()>& work) {
    return on_each_thread([&](u64) { return mean_seconds(share * seconds, work); }) / real(lanes);
  };
  rates.test = for_one(0.05, [&] { strong_tests_vartime(numbers); });
  rates.independent_test =
      for_one(0.02, [&] { independent_test_vartime(primes.slice(0, streams.prime_limbs())); }) * real(lanes);
  rates.root = for_one(0.1, [&] { inverse_roots(values, primes, rates.prime_bits); });
  const std::vector<Hint> many(256);
  rates.regeneration =
      for_one(0.01, [&] { regenerate_primes(streams, 0, many); }) * real(lanes) / real(many.size());
}

void measure_products(Rates& rates, u64 memory_bytes, double seconds) {
  const u64 most = std::clamp<u64>(std::bit_floor(memory_bytes / rates.threads / kBytesPerOperandLimb),
                                   1 << 10, 1 << kMostOperandLog2);
  Natural operands(2 * most);
  Keystream(Secret{}).read_limbs(operands, 0, 0);
  std::vector<Natural> products(rates.threads);
  for (Natural& product : products) product = copy_of(operands);
  rates.limb_products.resize(std::bit_width(most));
  const auto product_per_limb = [&](u64 limbs) {
    const u64 repeats = ceil_div(256, limbs);
    return on_each_thread([&](u64 thread) {
      const auto work = [&] {
        for (u64 i = 0; i < repeats; ++i)
          multiply(products[thread].slice(0, 2 * limbs), operands.slice(0, limbs),
                   operands.slice(limbs, limbs));
      };
      if (limbs == most) work();
      return mean_seconds(seconds / 100, work) / real(repeats * limbs);
    });
  };
  // The largest first, to touch the memory of them all.
  for (u64 k = rates.limb_products.size(); k-- > 0;) rates.limb_products[k] = product_per_limb(u64{1} << k);
  const u64 fft_points = std::exchange(tuning.fft_points, 0);
  rates.exact_factor = product_per_limb(most) / rates.limb_products.back();
  tuning.fft_points = fft_points;
  const ResidueRing ring(Secret{});
  const auto per_limb = [&](const std::function<void(u64 thread)>& work) {
    const auto of_thread = [&](u64 thread) {
      return mean_seconds(seconds / 100, std::bind_front(work, thread));
    };
    return on_each_thread(of_thread) / real(operands.size());
  };
  rates.residue_per_limb = per_limb([&](u64) { ring.of(operands); });
  rates.hash_per_limb = per_limb([&](u64) { HashTree{"rates"}.leaves(0, bytes_of(operands)); });
  rates.seal_per_limb = per_limb([&](u64 thread) {
    BlockSeal(Secret{}).seal(writable_bytes_of(products[thread]), bytes_of(operands), 0);
  });
}

void measure_disk(Rates& rates, double seconds) {
  const Store store{.root = make_temporary_folder(), .job = "rates"};
  const std::unique_ptr<const Store, void (*)(const Store*)> tidy(
      &store, [](const Store* own) { fs::remove_all(own->root); });
  // As in a pass over tiles, many are written before the first is read, and they go together.
  constexpr u64 kShards = 16;
  const bool brief = seconds < 1;
  Natural limbs((brief ? 256 * kKiB : 8 * kMiB) / kLimbBytes);
  assign(limbs, {});
  const auto round_trip = [&](Limbs part, double share) {
    const auto pass = [&] {
      for (u64 i = 0; i < kShards; ++i) write_shard(store, "tiles/" + std::to_string(i), part)->publish();
      for (u64 i = 0; i < kShards; ++i) ShardReader(store, "tiles/" + std::to_string(i)).read(part, 0);
      remove_tree(store.path("tiles"));
    };
    return mean_seconds(share * seconds, pass) / kShards;
  };
  rates.empty_shard = round_trip({}, 0.05);
  const double full = round_trip(limbs, 0.2);
  // Much of a short shard's time is that of an empty one.
  rates.disk_per_byte =
      (brief ? std::max(full - rates.empty_shard, full / 8) : full) / real(2 * limbs.size() * kLimbBytes);
}

struct RatesFile {
  std::optional<Rates> rates;
};
PQRSA_RECORD(RatesFile, rates)

Rates rates_in(const fs::path& path, u64 prime_bits, bool of_any_primes) {
  const std::string hint =
      fmt::format("make it on such a node with `pqrsa bench rates --prime-bits {} --json`", prime_bits);
  const std::string text = read_text(path, kMiB);
  const std::optional<RatesFile> file = Document::read<RatesFile>(text);
  if (!file || !file->rates) {
    throw Error(Status::kUsage, path.string() + " is not a benchmark's JSON with rates", hint);
  }
  const Rates& rates = *file->rates;
  const auto positive = [](const std::vector<double>& all) {
    return all.size() > 1 && std::ranges::min(all) > 0;
  };
  if (!positive(rates.limb_products) || !positive(rates.sieve.limb_products) ||
      !positive({rates.sieve.test, rates.search_factor, rates.disk_per_byte, rates.test, rates.root,
                 rates.residue_per_limb, rates.empty_shard, rates.product_efficiency, rates.tile_efficiency,
                 rates.exact_factor, real(rates.ranks_per_node)})) {
    throw Error(Status::kUsage, path.string() + " has rates that no machine has", hint);
  }
  if (rates.prime_bits != prime_bits &&
      (!of_any_primes || rates.prime_bits < kLeastPrimeBits || rates.prime_bits > kMostPrimeBits))
    throw Error(Status::kUsage,
                fmt::format("{} was measured with {}-bit primes", path.string(), rates.prime_bits), hint);
  return rates;
}

void scale_prime_costs(Rates& rates, const Rates& from, const Rates& to) {
  rates.prime_bits = to.prime_bits;
  for (const auto cost : {&Rates::search_factor, &Rates::test, &Rates::root, &Rates::regeneration})
    rates.*cost *= to.*cost / from.*cost;
  for (const auto cost : {&SieveCosts::test, &SieveCosts::gcd, &SieveCosts::trial_per_prime})
    rates.sieve.*cost *= to.sieve.*cost / from.sieve.*cost;
}

}  // namespace

Rates Rates::measure(u64 prime_bits, u64 threads, u64 memory_bytes, double seconds) {
  Rates rates{.cpu = cpu_name(),
              .kernel = std::string(active_kernel().name),
              .threads = threads,
              .prime_bits = prime_bits};
  set_thread_count(threads);
  measure_primes(rates, memory_bytes, seconds);
  measure_products(rates, memory_bytes, seconds);
  measure_disk(rates, seconds);
  set_thread_count(1);
  return rates;
}

Rates Rates::typical(u64 prime_bits, u64 threads) {
  constexpr double kBitsPerTest = 66;  // A search tests one candidate for this many bits of the prime.
  const double power = 2e-5 + 4.5e-3 * std::pow(real(prime_bits) / 4096, 2.3);
  Rates rates{.threads = threads,
              .search = power * real(prime_bits) / kBitsPerTest,
              .test = power,
              .root = power,
              .regeneration = 1e-6,
              .residue_per_limb = 2.5e-9,
              .hash_per_limb = 1e-8,
              .empty_shard = 1.2e-3,
              .disk_per_byte = 1 / std::min(6e8 * real(threads), 2e9)};
  for (u64 k = 0; k <= kMostOperandLog2; ++k) rates.limb_products.push_back(6e-9 * real(k + 1));
  return rates;
}

double Rates::product(double a_limbs, double b_limbs, bool tiled) const {
  constexpr double kMostFftLimbs = 2.0 * kFftMostPoints * kFftLeastDigitBits / kLimbBits;
  const double half = std::max(1.0, (a_limbs + b_limbs) / 2), log2 = std::log2(half),
               last = real(limb_products.size() - 1),
               limbs = half * (tiled || 2 * half > kMostFftLimbs ? exact_factor : 1);
  if (log2 >= last) return limbs * limb_products.back() * log2 / last;
  const auto below = static_cast<u64>(log2);
  return limbs * std::lerp(limb_products[below], limb_products[below + 1], log2 - real(below));
}

RateSource::RateSource(Settings here, bool the_cluster, double seconds)
    : here_(std::move(here)), seconds_(seconds) {
  constexpr u64 kMostThreads = 4;
  if (!the_cluster) here_.threads = std::min(here_.threads, kMostThreads);
}

const Rates& RateSource::measured(u64 prime_bits) {
  if (!measured_.contains(prime_bits)) {
    use_kernel(find_kernel(here_.kernel));
    measured_[prime_bits] = Rates::measure(prime_bits, here_.threads, here_.memory_bytes, seconds_);
  }
  return measured_.at(prime_bits);
}

// A bad file shows before the time that measuring takes.
std::vector<Rates> RateSource::of_classes(const Proposal& proposal, bool scales) {
  const u64 bits = proposal.params.prime_bits;
  std::vector<Rates> all;
  all.reserve(proposal.cluster.classes.size());
  for (const NodeClass& nodes : proposal.cluster.classes)
    all.push_back(nodes.bench.empty() ? Rates() : rates_in(nodes.bench, bits, scales));
  for (Rates& rates : all) {
    if (rates.prime_bits == 0) rates = measured(bits);
    if (rates.prime_bits != bits) scale_prime_costs(rates, measured(rates.prime_bits), measured(bits));
  }
  return all;
}

}  // namespace pqrsa
