// What `pqrsa plan` needs to know of a node.
#include "campaign/forecast/rates.h"

#include <fmt/format.h>

#include "base/threads.h"
#include "bench/bench.h"
#include "bench/sample_tasks.h"
#include "math/arith/multiply.h"

namespace pqrsa {

namespace {

// Against a core among busy ones, which is what the other rates price.
void measure_sharing(Rates& rates, const BenchOptions& options) {
  constexpr u64 kLeastLevel = 24, kMostSampleBytes = kGiB;
  const u64 limbs = u64{1} << (rates.limb_products.size() - 1);
  Natural operands(2 * limbs), product(2 * limbs);
  Keystream(Secret{}).read_limbs(operands, 0, 0);
  const Work multiply_once = [&] {
    multiply(product, operands.slice(0, limbs), operands.slice(limbs, limbs));
  };
  const u64 sample_bytes =
      std::min(options.memory_bytes / 2, options.seconds < 1 ? 8 * kMiB : kMostSampleBytes);
  SampleTile tile(plan_at_level(kLeastLevel), Pass::kRows, std::max(kMiB, sample_bytes));
  const Work tile_once = [&] {
    tile.run();
    tile.clear();
  };
  const auto on = [&](u64 threads, const Work& work) {
    set_thread_count(threads);
    work();
    return mean_seconds(options.seconds / 20, work);
  };
  const double among_busy = rates.limb_products.back() * real(limbs), threads = real(rates.threads);
  rates.shared_product = on(rates.threads, multiply_once);
  rates.shared_tile = on(rates.threads, tile_once);
  const double slowing = std::max(1.0, among_busy / on(1, multiply_once));
  rates.product_efficiency = std::min(1.0, among_busy / (threads * rates.shared_product));
  rates.tile_efficiency = std::min(1.0, slowing * on(1, tile_once) / (threads * rates.shared_tile));
}

}  // namespace

BenchResult bench_wire(const BenchOptions& options) {
  if (options.links.parcels.seconds == 0)
    throw Error(Status::kUsage, "the wire lies between ranks",
                "launch this with at least two, as in `mpirun -n 2`");
  BenchResult result{{},
                     {.title = "For each GiB that a rank receives while it sends another, without the cipher",
                      .columns = {{"Way", false}, {"Seconds"}, {"CPU-seconds"}, {"Page faults"}}}};
  const auto row = [&](const char* key, const char* way, const WireCost& cost) {
    const WireCost per_gib{cost.seconds * real(kGiB), cost.cpu_seconds * real(kGiB),
                           cost.page_faults * real(kGiB)};
    result.json[key] = per_gib;
    result.table.rows.push_back({way, fmt::format("{:.3f}", per_gib.seconds),
                                 fmt::format("{:.3f}", per_gib.cpu_seconds),
                                 fmt::format("{:.0f}", per_gib.page_faults)});
  };
  row("parcels_per_gib", "Distinct parcels, between holders", options.links.parcels);
  row("plain_per_gib", "Plain MPI, in reused buffers", options.links.plain);
  row("uncached_per_gib", "Plain MPI, from distinct buffers", options.links.uncached);
  return result;
}

BenchResult bench_rates(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  Rates rates = Rates::measure(options.prime_bits, options.threads, options.memory_bytes, options.seconds);
  measure_sharing(rates, options);
  rates.ranks_per_node = options.ranks_per_node;
  rates.network_per_byte = options.links.parcels.seconds;
  rates.wire_cpu_per_byte = options.links.parcels.cpu_seconds;
  rates.wire_cpu_per_parcel = options.links.cpu_seconds_per_parcel();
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
  const auto shared = [&](const char* work, double seconds, double efficiency) {
    row(fmt::format("{} on all threads together, which are {:.0f}% busy", work, 100 * efficiency), seconds);
  };
  shared("That product", rates.shared_product, rates.product_efficiency);
  shared("A tile task", rates.shared_tile, rates.tile_efficiency);
  row("An empty shard, written and read", rates.empty_shard);
  row("1 MiB written or read", rates.disk_per_byte * real(kMiB));
  if (const FilesystemRate& all = options.filesystem; all.bytes != 0) {
    result.json["filesystem"] = {{"bytes_per_second", all.bytes_per_second()},
                                 {"nodes", all.hosts.size()},
                                 {"free_bytes", all.free_bytes}};
    row("1 MiB written or read, by all ranks at once", real(kMiB) / all.bytes_per_second());
  }
  if (rates.network_per_byte != 0) row("1 MiB from another rank", rates.network_per_byte * real(kMiB));
  if (rates.wire_cpu_per_byte != 0) row("CPU time for that", rates.wire_cpu_per_byte * real(kMiB));
  if (rates.wire_cpu_per_parcel != 0) row("CPU time for each parcel", rates.wire_cpu_per_parcel);
  if (rates.local_per_byte != 0) row("1 MiB to or from the local disk", rates.local_per_byte * real(kMiB));
  return result;
}

}  // namespace pqrsa
