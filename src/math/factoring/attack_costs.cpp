#include "math/factoring/attack_costs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/types.h"

namespace pqrsa {
namespace {

// The paper's 2^13 operations for each bit (section 4), or the schoolbook's 2 n^2 where that is less.
double product_log2(double modulus_bits) {
  return std::log2(modulus_bits) + std::min(13.0, 1 + std::log2(modulus_bits));
}

Attack shor(const KeyScale& key) {
  const double products = 1 + std::log2(key.modulus_bits), each = product_log2(key.modulus_bits);
  return {"shor", "Shor's algorithm", true, products + each,
          fmt::format("one run of 2^{:.1f} products modulo N, at 2^{:.1f} each", products, each)};
}

// A curve takes 10 B1 products (section 2), and as many again for a fast second stage to B1^1.45, which is
// about how far GMP-ECM goes. It is tried on all the primes at once, and one prime is counted as a break.
Attack elliptic_curves(const KeyScale& key, bool with_grover) {
  constexpr double kSecondStagePower = 1.45, kLeastB1Log2 = 4, kStepLog2 = 0.25;
  const double each_log2 = std::log2(20) + product_log2(key.modulus_bits);
  double best = INFINITY, best_b1 = 0, best_curves = 0;
  for (int step = 0; kLeastB1Log2 + step * kStepLog2 + each_log2 < best; ++step) {
    const double b1 = kLeastB1Log2 + step * kStepLog2;
    double curves =
        -curve_chance_log2(real(key.prime_bits) - 0.5, b1, kSecondStagePower * b1) - std::log2(key.primes);
    curves = std::max(0.0, with_grover ? curves / 2 + std::log2(std::numbers::pi / 4) : curves);
    if (curves + b1 + each_log2 < best)
      std::tie(best, best_b1, best_curves) = std::tuple(curves + b1 + each_log2, b1, curves);
  }
  return {with_grover ? "geecm" : "ecm", with_grover ? "GEECM" : "ECM", with_grover, best,
          fmt::format("2^{:.1f} {} of 20 B1 products, with B1 = 2^{:.1f}, to find any one prime", best_curves,
                      with_grover ? "Grover iterations" : "curves", best_b1)};
}

Attack number_field_sieve(const KeyScale& key) {
  const auto asymptotic_log2 = [](double bits) {
    const double log_n = bits * std::numbers::ln2;
    return std::cbrt(64.0 / 9 * log_n * std::log(log_n) * std::log(log_n)) / std::numbers::ln2;
  };
  return {"nfs", "the number-field sieve", false,
          asymptotic_log2(key.modulus_bits) - asymptotic_log2(1024) + 80,
          "L(1/3, 1.923), scaled so that 1024 bits cost 2^80"};
}

// The least whole number from `least` that passes, to the precision of a double.
template <class Test>
double least_passing(double least, Test passes) {
  double low = least - 1, high = least;
  for (; !passes(high); high *= 2) low = high;
  while (true) {
    const double middle = std::floor(low / 2 + high / 2);
    if (middle <= low || middle >= high) return high;
    (passes(middle) ? high : low) = middle;
  }
}

constexpr u64 kMostU = 4096, kTerms = 48;
constexpr double kTorsionGain = 23.4;

// rho(k - x) = 2^scale_log2 * sum of terms[i] x^i, for x from 0 to 1.
struct Series {
  std::array<double, kTerms> terms{1};
  double scale_log2 = 0;
};

// u rho'(u) = -rho(u - 1) gives all terms but the first, and k rho(k) = the integral of rho from k - 1 to k
// gives that. No term is negative, so nothing cancels. They fall by at least half each.
std::vector<Series> all_series() {
  std::vector<Series> all(kMostU + 1);
  for (u64 k = 2; k <= kMostU; ++k) {
    std::array<double, kTerms>& terms = all[k].terms;
    double first = 0;
    for (u64 i = 1; i < kTerms; ++i) {
      terms[i] = (all[k - 1].terms[i - 1] + real(i - 1) * terms[i - 1]) / real(i * k);
      first += terms[i] / real((i + 1) * (k - 1));
    }
    for (double& term : terms) term /= first;
    terms[0] = 1;
    all[k].scale_log2 = all[k - 1].scale_log2 + std::log2(first);
  }
  return all;
}

}  // namespace

KeyScale KeyScale::of(const KeyParams& params) {
  return {real(params.nominal_bits()), real(params.primes), params.prime_bits};
}

Attacks::Attacks(const KeyScale& key)
    : all{shor(key), elliptic_curves(key, true), elliptic_curves(key, false), number_field_sieve(key)} {}

const Attack& Attacks::cheapest() const { return *std::ranges::min_element(all, {}, &Attack::cost_log2); }

const Attack& Attacks::cheapest_classical() const {
  return *std::ranges::min_element(all, {},
                                   [](const Attack& a) { return std::pair(a.quantum, a.cost_log2); });
}

std::string Attacks::summary() const {
  const Attack &first = cheapest(), &classical = cheapest_classical();
  if (!first.quantum)
    return fmt::format("an estimated 2^{:.0f} operations by {}", std::floor(first.cost_log2), first.name);
  return fmt::format("an estimated 2^{:.0f} qubit operations by {}, or 2^{:.0f} classical ones by {}",
                     std::floor(first.cost_log2), first.name, std::floor(classical.cost_log2),
                     classical.name);
}

std::string why_no_estimate(const KeyParams& params) {
  if (params.dummy) return "a dummy key has no security";
  if (!params.powers.empty())
    return "the model does not cover repeated primes, which a quantum computer splits off at nearly linear "
           "cost";
  if (params.crt_bits != 0) return "the model does not cover the attacks on short private exponents";
  return "";
}

std::string security_summary(const KeyParams& params) {
  const std::string why = why_no_estimate(params);
  return why.empty() ? Attacks(KeyScale::of(params)).summary() : "no estimate, since " + why;
}

KeyScale least_key(double security_bits, std::optional<u64> prime_bits) {
  const auto key_of = [](double primes, u64 bits) { return KeyScale{primes * real(bits), primes, bits}; };
  const auto holds = [&](const KeyScale& key) { return Attacks(key).cheapest().cost_log2 >= security_bits; };
  const double modulus_bits = least_passing(2 * kLeastPrimeBits, [&](double bits) {
    return std::min(shor({.modulus_bits = bits}).cost_log2,
                    number_field_sieve({.modulus_bits = bits}).cost_log2) >= security_bits;
  });
  for (u64 bits = kLeastPrimeBits; !prime_bits && bits < kMostPrimeBits; bits += kLimbBits) {
    const KeyScale key = key_of(std::max(2.0, std::ceil(modulus_bits / real(bits))), bits);
    if (holds(key)) return key;
  }
  const u64 bits = prime_bits.value_or(kMostPrimeBits);
  return key_of(least_passing(2, [&](double primes) { return holds(key_of(primes, bits)); }), bits);
}

double dickman_log2(double u) {
  static const std::vector<Series> kSeries = all_series();
  if (u <= 1) return 0;
  const Series& series = kSeries.at(static_cast<u64>(std::ceil(u)));
  const double x = std::ceil(u) - u;
  double sum = 0;
  for (u64 i = kTerms; i-- > 0;) sum = sum * x + series.terms[i];
  return series.scale_log2 + std::log2(sum);
}

// A prime near 2^t divides the order with density dt / t, and what is left must be smooth.
double curve_chance_log2(double prime_log2, double b1_log2, double b2_log2) {
  constexpr int kSteps = 24;
  const double order_log2 = prime_log2 - std::log2(kTorsionGain);
  const double first_stage = dickman_log2(order_log2 / b1_log2);
  const double step = std::max(0.0, std::min(b2_log2, order_log2) - b1_log2) / kSteps;
  double gain = 1;
  for (int i = 0; i < kSteps; ++i) {
    const double t = b1_log2 + (i + 0.5) * step;
    gain += std::exp2(dickman_log2((order_log2 - t) / b1_log2) - first_stage) * step / t;
  }
  return std::min(0.0, first_stage + std::log2(gain));
}

}  // namespace pqrsa
