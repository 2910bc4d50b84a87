#include "math/kernels/fft.h"

#include <complex>
#include <memory>
#include <numbers>

namespace pqrsa {

const FftRoots& fft_roots() {
  static const std::unique_ptr<const FftRoots> table = [] {
    auto roots = std::make_unique<FftRoots>();
    // Each twiddle is rounded once. The argument of a node's c, in half turns, is its bits in reverse.
    const auto for_powers = [](u64 node, const auto& take) {
      long double angle = 0;
      for (long double bit = 1; node != 0; node /= 2, bit /= 2) angle += node % 2 != 0 ? bit : 0;
      const std::complex<long double> w = std::polar(1.0L, angle * std::numbers::pi_v<long double> / 4);
      std::complex<long double> power = 1;
      for (u64 k = 0; k < 3; ++k) take(k, power *= w);
    };
    for (u64 h = 0; h < kFftLowRoots; ++h) {
      for_powers(h, [&](u64 k, std::complex<long double> w) {
        roots->low.of[k][0][h] = static_cast<double>(w.real());
        roots->low.of[k][1][h] = static_cast<double>(w.imag());
      });
    }
    for (u64 h = 0; h < std::size(roots->high); ++h) {
      for_powers(h * kFftLowRoots, [&](u64 k, std::complex<long double> w) {
        roots->high[h][k][0] = static_cast<double>(w.real() - 1);
        roots->high[h][k][1] = static_cast<double>(w.imag());
      });
    }
    return roots;
  }();
  return *table;
}

}  // namespace pqrsa
