// Products in memory, beside mpz_mul.
#include <fmt/format.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/crypto.h"
#include "base/error.h"
#include "base/machine.h"
#include "bench/bench.h"
#include "math/arith/multiply.h"
#include "math/arith/tuning.h"

namespace pqrsa {
namespace {

constexpr int kProductRounds = 3;

Natural random_operand(u64 limbs, u64 which) {
  Natural x(limbs);
  Keystream(Secret{}).read_limbs(x, which, 0);
  return x;
}

// Two random operands, and GMP's product of them, against which every other is checked.
class ProductContest {
 public:
  explicit ProductContest(u64 limbs)
      : a_(random_operand(limbs, 0)), b_(random_operand(limbs, 1)), product_(2 * limbs) {
    assign(product_, {});
    on_gmp();
  }

  void on_gmp() {
    mpz_t a, b;
    mpz_mul(expected_.get_mpz_t(), mpz_roinit_n(a, a_.data(), mp_size(a_.size())),
            mpz_roinit_n(b, b_.data(), mp_size(b_.size())));
  }
  void on_kernel() { multiply(product_, a_, b_); }

  void check() {
    if (compare(product_, limbs_of(expected_)) != 0) throw WrongResult("a product differs from GMP's");
    assign(product_, {});
  }

  // The most memory that `work` holds, with the operands and the result, for each byte of product.
  template <class Work>
  double peak_share(Work work) {
    expect_memory(0);
    malloc_trim(0);
    reset_peak_resident();
    const u64 before = peak_resident_bytes();
    work();
    return 2 + real(peak_resident_bytes() - before) / real(product_.size() * kLimbBytes);
  }

 private:
  Natural a_, b_, product_;
  mpz_class expected_;
};

}  // namespace

BenchResult bench_multiply(const BenchOptions& options) {
  BenchResult result{
      Json::array(),
      {.title = fmt::format("Products of two numbers of this many bits, median of {}", kProductRounds),
       .columns = {
           {"Bits"}, {"Method", false}, {"Time (ms)"}, {"Spread"}, {"Speed-up"}, {"Peak / product"}}}};
  std::vector<double> sizes_log2{24, 25, 26, 26.5, 27, 28, 29, 30};  // One lies between two powers of two.
  if (options.size_bytes != 0) sizes_log2 = {std::log2(8 * real(options.size_bytes))};
  for (const double log2 : sizes_log2) {
    const auto limbs = static_cast<u64>(std::ceil(std::exp2(log2) / kLimbBits));
    if (20 * limbs * kLimbBytes > options.memory_bytes) {
      say(fmt::format("operands of 2^{:g} bits and more are left out, for want of --memory", log2));
      break;
    }
    ProductContest contest(limbs);
    struct Entry {
      const Kernel* kernel;
      Samples seconds;
      double peak = 0;
    };
    std::vector<Entry> entries{{nullptr}};
    for (const Kernel* kernel : options.product_kernels()) entries.push_back({kernel});
    for (int round = 0; round < kProductRounds; ++round) {
      for (Entry& entry : entries) {
        if (entry.kernel != nullptr && !entry.kernel->usable()) continue;
        if (entry.kernel != nullptr) use_kernel(*entry.kernel);
        const auto work = [&] { entry.kernel == nullptr ? contest.on_gmp() : contest.on_kernel(); };
        if (round == 0) entry.peak = contest.peak_share(work);  // This also warms up.
        entry.seconds.values.push_back(mean_seconds(options.seconds / 20, work));
        if (entry.kernel != nullptr) contest.check();
      }
    }
    Json row{{"bits_log2", log2}};
    for (const Entry& entry : entries) {
      const std::string name(entry.kernel == nullptr ? "mpz_mul" : entry.kernel->name);
      const std::string bits = entry.kernel == nullptr ? fmt::format("2^{:g}", log2) : "";
      if (entry.seconds.values.empty()) {
        row[name] = nullptr;
        result.table.rows.push_back({bits, name, "not measured"});
        continue;
      }
      const double speed_up = entries[0].seconds.median() / entry.seconds.median();
      row[name] = {
          {"seconds", entry.seconds.to_json()}, {"speed_up", speed_up}, {"peak_per_product", entry.peak}};
      result.table.rows.push_back({bits, name, fmt::format("{:.1f}", 1000 * entry.seconds.median()),
                                   entry.seconds.spread(), fmt::format("{:.2f}", speed_up),
                                   fmt::format("{:.1f}", entry.peak)});
    }
    result.json.push_back(row);
  }
  return result;
}

BenchResult bench_crossover(const BenchOptions& options) {
  BenchResult result{Json::array(),
                     {.title = "The exact transform's speed-up on mpz_mul, for operands of this many limbs",
                      .columns = {{"Limbs"}}}};
  for (const Kernel* kernel : options.product_kernels())
    result.table.columns.push_back({std::string(kernel->name)});
  tuning = {.crossover_limbs = 1, .fft_points = 0};
  for (const u64 limbs : {64, 96, 128, 192, 256, 384, 512, 1024, 1 << 12, 1 << 14, 1 << 16, 1 << 18}) {
    ProductContest contest(limbs);
    Json row{{"limbs", limbs}};
    std::vector<std::string>& cells = result.table.rows.emplace_back(1, std::to_string(limbs));
    for (const Kernel* kernel : options.product_kernels()) {
      Samples ratios;
      for (int round = 0; round < kProductRounds && kernel->usable(); ++round) {
        use_kernel(*kernel);
        const double theirs = mean_seconds(options.seconds / 200, [&] { contest.on_gmp(); });
        ratios.values.push_back(theirs / mean_seconds(options.seconds / 200, [&] { contest.on_kernel(); }));
        contest.check();
      }
      row[std::string(kernel->name)] = kernel->usable() ? ratios.to_json() : Json();
      cells.push_back(kernel->usable() ? fmt::format("{:.2f}", ratios.median()) : "not measured");
    }
    result.json.push_back(row);
  }
  tuning = {};
  return result;
}

}  // namespace pqrsa
