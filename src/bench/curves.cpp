// The model of ECM beside published and measured counts of curves.
#include <fmt/format.h>

#include <cmath>

#include "bench/bench.h"
#include "math/factoring/audit_plan.h"
#include "math/factoring/smoothness.h"

namespace pqrsa {
namespace {

// Table 1 of the README of GMP-ECM 7.0.5, without Brent and Suyama's extension.
struct Published {
  double digits, b1, b2, curves;
};
constexpr std::array<Published, 10> kPublished{{{20, 11e3, 1.9e6, 74},
                                                {25, 5e4, 1.3e7, 221},
                                                {30, 25e4, 1.3e8, 453},
                                                {35, 1e6, 1.0e9, 984},
                                                {40, 3e6, 5.7e9, 2541},
                                                {45, 11e6, 3.5e10, 4949},
                                                {50, 43e6, 2.4e11, 8266},
                                                {55, 11e7, 7.8e11, 20158},
                                                {60, 26e7, 3.2e12, 47173},
                                                {65, 85e7, 1.6e13, 77666}}};

}  // namespace

mpz_class random_prime(gmp_randclass& random, u64 bits) {
  mpz_class p;
  while (p % 3 != 2 || !is_known_prime(p)) p = (mpz_class(1) << bits) - random.get_z_bits(bits - 3);
  return p;
}

BenchResult bench_curves(const BenchOptions& options) {
  BenchResult result{
      Json::array(),
      {.title = "Curves for one prime: the model beside GMP-ECM's table, and beside the audit's curves",
       .columns = {{"Prime", false}, {"B1"}, {"B2"}, {"Model"}, {"Count"}, {"Ratio"}, {"Source", false}}}};
  const auto add = [&](const std::string& size, double prime_log2, double b1, double b2, double curves,
                       const std::string& source) {
    const double model = std::exp2(-curve_chance_log2(prime_log2, std::log2(b1), std::log2(b2)));
    result.json.push_back(
        {{"prime_log2", prime_log2}, {"model", model}, {"curves", curves}, {"source", source}});
    result.table.rows.push_back({size, fmt::format("{:.2g}", b1), fmt::format("{:.2g}", b2),
                                 fmt::format("{:.1f}", model), fmt::format("{:.1f}", curves),
                                 fmt::format("{:.2f}", model / curves), source});
  };
  for (const Published& row : kPublished)
    add(fmt::format("{} digits", row.digits), (row.digits - 0.5) * std::log2(10), row.b1, row.b2, row.curves,
        "published");
  gmp_randclass random(gmp_randinit_default);
  const u64 primes = 1 + static_cast<u64>(20 * options.seconds);
  for (const u64 bits : {24, 32, 40, 48, 56, 64}) {
    const AuditPlan plan = AuditPlan::for_factors(bits, 1);
    u64 curves = 0;
    for (u64 i = 0; i < primes; ++i) {
      const Ring ring(random_prime(random, bits));
      for (u64 index = 0; ++curves, try_curve(ring, index, {plan.b1, plan.b2}) == 1;) ++index;
    }
    add(fmt::format("{} bits", bits), real(bits), real(plan.b1), real(plan.b2), real(curves) / real(primes),
        fmt::format("mean for {} primes", primes));
  }
  return result;
}

}  // namespace pqrsa
