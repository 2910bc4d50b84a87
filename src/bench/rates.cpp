// What `pqrsa plan` needs to know of a node.
#include "forecast/rates.h"

#include <fmt/format.h>

#include "bench/bench.h"

namespace pqrsa {

BenchResult bench_rates(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  Rates rates = Rates::measure(options.prime_bits, options.threads, options.memory_bytes, options.seconds);
  rates.network_per_byte = options.links.network_per_byte;
  rates.local_per_byte = options.links.local_per_byte;
  BenchResult result{rates,
                     {.title = fmt::format("Rates for `pqrsa plan`, on each of {} threads, with {}",
                                           rates.threads, rates.kernel),
                      .columns = {{"Work", false}, {"Milliseconds"}}}};
  const auto row = [&](const std::string& work, double seconds) {
    result.table.rows.push_back({work, fmt::format("{:.3f}", 1000 * seconds)});
  };
  const u64 log2 = rates.limb_products.size() - 1;
  row(fmt::format("Test of a {}-bit prime", rates.prime_bits), rates.test);
  row("Cube root", rates.root);
  row(fmt::format("Product of 2^{} bits by as many", log2 + 6),
      rates.limb_products.back() * real(u64{1} << log2));
  row("An empty shard, written and read", rates.empty_shard);
  row("1 MiB written or read", rates.disk_per_byte * real(kMiB));
  if (rates.network_per_byte != 0) row("1 MiB from another rank", rates.network_per_byte * real(kMiB));
  if (rates.local_per_byte != 0) row("1 MiB to or from the local disk", rates.local_per_byte * real(kMiB));
  return result;
}

}  // namespace pqrsa
