// `pqrsa bench`: this program beside the paper's method on stock GMP, in one run, on one thread.
// Every benchmark that has answers checks them.
#pragma once

#include <gmpxx.h>

#include <filesystem>
#include <functional>

#include "base/json.h"
#include "campaign/forecast/transfer_rates.h"
#include "math/kernels/kernel.h"
#include "math/primes/stream.h"
#include "storage/formats/table.h"

namespace pqrsa {

using Work = std::function<void()>;

struct BenchOptions {
  std::string kernel = "auto";  // Every kernel.
  u64 prime_bits = 4096;
  u64 memory_bytes = 0;
  u64 threads = 1;     // For the rates and the node alone.
  u64 size_bytes = 0;  // Of an operand, in place of the usual sizes.
  u64 primes = 0;      // In place of the usual count, for the suites that search one batch.
  double seconds = 5;
  u64 ranks_per_node = 1;
  LinkRates links;  // Both are measured beforehand, by all ranks.
  FilesystemRate filesystem;
  std::filesystem::path key, seed_file, fft_small, crypto_mb;

  // Those to list. One that this CPU cannot run is reported as not measured.
  std::vector<const Kernel*> kernels() const;
  std::vector<const Kernel*> product_kernels() const;  // Without any that multiplies as another does.
};

struct BenchResult {
  Json json;
  Table table;
};

// Repeated measurements of one thing.
struct Samples {
  std::vector<double> values;

  double median() const;
  Json to_json() const;
  std::string spread() const;  // The range, as a share of the median.
};

BenchResult bench_primes(const BenchOptions& options);
BenchResult bench_profile(const BenchOptions& options);
BenchResult bench_node(const BenchOptions& options);
BenchResult bench_multiply(const BenchOptions& options);
BenchResult bench_crossover(const BenchOptions& options);

BenchResult bench_paper(const BenchOptions& options);
BenchResult bench_rates(const BenchOptions& options);
BenchResult bench_span(const BenchOptions& options);
BenchResult bench_wire(const BenchOptions& options);
BenchResult bench_peers(const BenchOptions& options);
BenchResult bench_lanes(const BenchOptions& options);
BenchResult bench_peak(const BenchOptions& options);
BenchResult bench_variants(const BenchOptions& options);
BenchResult bench_batches(const BenchOptions& options);
BenchResult bench_compression(const BenchOptions& options);
BenchResult bench_samplers(const BenchOptions& options);
BenchResult bench_fractions(const BenchOptions& options);
BenchResult bench_curves(const BenchOptions& options);
BenchResult bench_geecm(const BenchOptions& options);
BenchResult bench_tree(const BenchOptions& options);

// The hints of the first streams, searched for as one batch.
std::vector<Hint> search_hints(const Streams& streams, u64 count);

// Near the top of its size, and 2 mod 3, as a key's are.
mpz_class random_prime(gmp_randclass& random, u64 bits);

// The baselines' trees, on mpz alone. The leaves come first.
using MpzTree = std::vector<std::vector<mpz_class>>;
std::vector<mpz_class> mpz_pair_products(const std::vector<mpz_class>& below);
MpzTree mpz_product_tree(const std::vector<mpz_class>& leaves);
std::vector<mpz_class> mpz_remainder_tree(const mpz_class& x, const MpzTree& tree);

std::vector<std::string> bench_suites();

// With no `suite`, runs those for the main path that need no key.
std::string run_benchmarks(const std::string& suite, const BenchOptions& options, bool as_json);

}  // namespace pqrsa
