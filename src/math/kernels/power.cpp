#include "math/kernels/power.h"

#include <complex>
#include <numbers>

namespace pqrsa {
namespace {

// Roots are held as logarithms in long double, so that each twiddle is rounded once.
using Logarithm = std::complex<long double>;
constexpr long double kTurn = 2 * std::numbers::pi_v<long double>;

Twiddle exponential(Logarithm logarithm) {
  const Logarithm value = std::exp(logarithm);
  return {static_cast<double>(value.real()), static_cast<double>(value.imag())};
}

NodeTwiddles node_twiddles(Logarithm root) {
  NodeTwiddles node{};
  for (int k = 0; k < 3; ++k) {
    node.powers[k] = exponential(root * (k + 1.0L));
    node.slopes[k] = static_cast<double>(std::tan(root.imag() * (k + 1)));
  }
  node.ratio = static_cast<double>(std::exp(root * 3.0L).real() / std::exp(root).real());
  return node;
}

// For the ring in which B^digits = -wrap.
RingTwiddles ring_twiddles(long double wrap, int digits) {
  const int inner = digits == kPowerLeastDigits ? 2 : 4, radix = digits / 12 / inner;
  RingTwiddles ring{};
  const Logarithm outer = Logarithm(std::log(wrap) / 12, kTurn * 3 / 8);  // As power_lanes.h has it.
  for (int a = 0; a < 6; ++a) {
    const Logarithm middle = (outer + Logarithm(0, kTurn * a / 6)) / static_cast<long double>(radix);
    const auto root = [&](int b) {
      return (middle + Logarithm(0, kTurn * b / radix)) / static_cast<long double>(inner);
    };
    ring.middle[a] = node_twiddles(middle);
    for (int b = 0; b < radix; ++b) ring.inner[a][b] = node_twiddles(root(b));
    for (int j = 0; j < digits / 12; ++j)
      ring.untwist[j][a] = exponential(std::log(2.0L * (1 << kPowerDigitBits) / digits) -
                                       root(0) * static_cast<long double>(j));
  }
  return ring;
}

}  // namespace

const PowerTwiddles& power_twiddles(int digits) {
  const auto both = [](int count) {
    return PowerTwiddles{.mod_q = ring_twiddles(1, count), .mod_r = ring_twiddles(2, count)};
  };
  static const PowerTwiddles twiddles[]{both(24), both(48), both(96), both(192)};
  return twiddles[ceil_log2(digits / kPowerLeastDigits)];
}

}  // namespace pqrsa
