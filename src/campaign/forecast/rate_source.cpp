#include "campaign/forecast/rate_source.h"

#include <fmt/format.h>

#include "math/kernels/kernel.h"

namespace pqrsa {
namespace {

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
