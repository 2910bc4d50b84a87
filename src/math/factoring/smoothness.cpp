#include "math/factoring/smoothness.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/types.h"

namespace pqrsa {
namespace {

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
