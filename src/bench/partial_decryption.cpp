// Decrypting a shorter plaintext with a fraction of the primes, as section 3 of the post-quantum paper
// sketches. It is only a benchmark: no command encrypts this way.
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "bench/bench.h"
#include "math/arith/divide.h"
#include "math/arith/power_steps.h"
#include "math/arith/roots.h"
#include "math/arith/tree.h"

namespace pqrsa {
namespace {

constexpr u64 kFractionPrimes = 128, kMostDivisor = 16;
constexpr int kFractionRounds = 5;

Natural product_modulo(const Divisor& n, const PowerTerms<ConstLimbs>& terms) {
  const std::vector<const ConstLimbs*> steps = power_steps(terms);
  Natural value = n.reduce_vartime(*steps[0]);
  for (const ConstLimbs* step : std::span(steps).subspan(1)) {
    const ConstLimbs factor = step != nullptr ? *step : ConstLimbs(value);
    Natural product(value.size() + factor.size());
    multiply(product, value, factor);
    value = n.reduce_vartime(product);
  }
  return value;
}

// As the private-key operation does it, but with no blinding and no check.
Natural root_modulo(ConstLimbs primes, u64 prime_bits, ConstLimbs ciphertext, u64 e) {
  const u64 width = ceil_div(prime_bits, kLimbBits);
  const Tree tree(primes, width);
  const Divisor n(tree.root(), primes.size() + kFractionGuardLimbs);
  Natural ones(primes.size()), fraction(primes.size() + kFractionGuardLimbs);
  for (u64 i = 0; i < ones.size(); ++i) ones[i] = i % width == 0 ? 1 : 0;
  const Natural c = n.reduce_vartime(ciphertext), cofactors = tree.combine(ones);
  n.fraction_vartime(fraction, product_modulo(n, {{c, e - 1}, {cofactors, e}}));
  const Natural sum = tree.combine(inverse_roots(tree.remainders(fraction), primes, prime_bits, e));
  return product_modulo(n, {{sum, 1}, {c, 1}});
}

}  // namespace

// Coppersmith's method finds a plaintext below the e-th root of N, so e is the least power of 3 that keeps
// this one twice as long as that. Any power of 3 suits primes that are 2 mod 3.
BenchResult bench_fractions(const BenchOptions& options) {
  use_kernel(find_kernel(options.kernel));
  const KeyParams params{.primes = options.primes != 0 ? options.primes : kFractionPrimes,
                         .prime_bits = options.prime_bits};
  params.validate();
  const Streams streams = Streams::of(Secret{}, params);
  const Natural primes = regenerate_primes(streams, 0, search_hints(streams, params.primes));
  const Natural modulus = product_of(copy_of(primes), params.prime_limbs());
  BenchResult result{
      Json::array(),
      {.title = "A fraction of the primes of a " + params.describe(),
       .columns = {{"Primes used"}, {"e"}, {"Encryption (ms)"}, {"Decryption (ms)"}, {"Both"}}}};
  for (u64 divisor = 1, e = 3; divisor <= std::min(kMostDivisor, params.primes); divisor *= 2) {
    while (e < 2 * divisor) e *= 3;
    const u64 count = params.primes / divisor;
    Natural x(count * (params.prime_bits - 1) / kLimbBits), c, back;
    Keystream(Secret{}).read_limbs(x, divisor, 0);
    Samples sending, opening;
    for (int round = 0; round < kFractionRounds; ++round) {
      sending.values.push_back(seconds_of([&] {
        c = product_modulo(Divisor(modulus, modulus.size()), {{x, e}});
      }));
      opening.values.push_back(seconds_of([&] {
        back = root_modulo(primes.slice(0, count * params.prime_limbs()), params.prime_bits, c, e);
      }));
    }
    if (compare(back, x) != 0) throw WrongResult("a fraction of the primes gave a wrong plaintext");
    result.json.push_back({{"primes", count},
                           {"exponent", e},
                           {"encryption_seconds", sending.median()},
                           {"decryption_seconds", opening.median()}});
    const auto ms = [](double seconds) { return fmt::format("{:.1f}", 1000 * seconds); };
    result.table.rows.push_back({std::to_string(count), std::to_string(e), ms(sending.median()),
                                 ms(opening.median()), ms(sending.median() + opening.median())});
  }
  return result;
}

}  // namespace pqrsa
