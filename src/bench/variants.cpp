// The cheaper ways to decrypt, each beside the usual one.
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "bench/bench.h"
#include "jobs/keygen/key_layout.h"
#include "math/arith/divide.h"
#include "math/arith/ordinary_key.h"
#include "math/arith/power_steps.h"
#include "math/arith/roots.h"
#include "math/arith/tree.h"
#include "math/primes/stream.h"

namespace pqrsa {
namespace {

// The private-key operation of each variant at ordinary sizes, beside two primes with the usual CRT.

constexpr int kRounds = 15;
constexpr u64 kUsualExponent = 65537;

// A key as keygen makes it from the seed of zeros, and values to take roots of.
struct Sample {
  KeyParams params;
  std::vector<Hint> hints;
  PrimeSource source;
  OrdinaryKey key;
  mpz_class e;

  explicit Sample(KeyParams shape)
      : params(sized(std::move(shape))),
        hints(search_hints(Streams::of(Secret{}, params), params.primes)),
        source(PrimeSource::from_hints(params, Secret{}, [all = hints](u64, u64) { return all; })),
        key(source.prime_powers()),
        e(params.crt_bits != 0
              ? rebalanced_exponent_vartime(Secret{}, params, source.primes({0, params.primes}))
              : params.exponent) {}

  static KeyParams sized(KeyParams shape) {
    shape.primes = std::max<u64>(2, shape.primes);
    shape.prime_bits = ceil_div(shape.modulus_bits, shape.degree());
    shape.validate();
    return shape;
  }

  Digits value(u64 divisor = 7) const {
    return ConstantTimeModulus(key.modulus()).reduce(limbs_of(to_mpz(key.modulus()) / divisor));
  }

  void check(const Digits& root, const Digits& c, const mpz_class& degree) const {
    if (ConstantTimeModulus(key.modulus()).product_of_powers({{root, degree}}) != c)
      throw WrongResult("a variant found a wrong root");
  }

  // The work is checked once.
  Work single(const std::function<Digits(const Digits&)>& root) const {
    check(root(value()), value(), e);
    return [root, c = value()] { root(c); };
  }
  Work by_crt() const {
    return single([this](const Digits& c) { return key.crt_root(c, e); });
  }
  Work inverse_free() const {
    return single([this](const Digits& c) { return key.inverse_free_root(c, e); });
  }

  Work batch(u64 count, bool with_inversion) const {
    PowerTerms<Digits> values;
    for (const u64 exponent : std::span(params.exponents).first(count))
      values.push_back({value(exponent), exponent});
    const auto roots = [=, this] {
      return with_inversion ? key.batch_roots(values) : key.inverse_free_batch_roots(values);
    };
    const std::vector<Digits> found = roots();
    for (u64 i = 0; i < count; ++i) check(found[i], values[i].base, values[i].exponent);
    return roots;
  }
};

Sample batch_sample(u64 bits) {
  return Sample({.exponents = {3, 5, 7, 11, 13, 17, 19, 23}, .modulus_bits = bits});
}

// Rows of works that are each timed in turn with the standard one.
class Contest {
 public:
  Contest(const std::string& title, const BenchOptions& options)
      : seconds_(options.seconds / 20 / kRounds),
        result_{Json::array(),
                {.title = title,
                 .columns = {{"Modulus"}, {"Method", false}, {"Each root (ms)"}, {"Speed-up"}, {"Spread"}}}} {
  }

  void add(u64 bits, const std::string& method, const Work& standard, const Work& work, u64 roots = 1) {
    Samples times, ratios;
    for (int round = 0; round < kRounds; ++round) {
      const double theirs = mean_seconds(seconds_, standard);
      times.values.push_back(mean_seconds(seconds_, work) / real(roots));
      ratios.values.push_back(theirs / times.values.back());
    }
    result_.json.push_back({{"modulus_bits", bits},
                            {"method", method},
                            {"seconds", times.median()},
                            {"speed_up", ratios.to_json()}});
    result_.table.rows.push_back({std::to_string(bits), method, fmt::format("{:.3f}", 1000 * times.median()),
                                  fmt::format("{:.2f}", ratios.median()), ratios.spread()});
  }

  BenchResult result() const { return result_; }

 private:
  double seconds_;
  BenchResult result_;
};

// Those whose two primes are no longer than --prime-bits.
std::vector<u64> sizes_within(std::vector<u64> sizes, const BenchOptions& options) {
  std::erase_if(sizes, [&](u64 bits) { return bits > 2 * options.prime_bits; });
  return sizes;
}

// Decrypting a shorter plaintext with a fraction of the primes, as section 3 of the post-quantum paper
// sketches. It is only a benchmark: no command encrypts this way.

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

BenchResult bench_variants(const BenchOptions& options) {
  Contest contest("Boneh and Shacham's variants, beside two primes with the CRT", options);
  for (const u64 bits : sizes_within({1024, 3072}, options)) {
    const Sample usual({.exponent = kUsualExponent, .modulus_bits = bits}), batches = batch_sample(bits);
    const Sample three({.primes = 3, .exponent = kUsualExponent, .modulus_bits = bits}),
        power({.exponent = kUsualExponent, .powers = {2, 1}, .modulus_bits = bits});
    const u64 least = usual.params.least_crt_bits();
    const Work standard = usual.by_crt();
    contest.add(bits, "batch of 4", standard, batches.batch(4, true), 4);
    contest.add(bits, "multi-prime", standard, three.by_crt());
    contest.add(bits, "multi-power", standard, power.by_crt());
    for (u64 crt_bits = least; crt_bits <= std::max(least, bits / 8); crt_bits += bits / 24) {
      const Sample rebalanced({.crt_bits = crt_bits, .modulus_bits = bits});
      contest.add(bits, fmt::format("rebalanced to {}", crt_bits), standard, rebalanced.by_crt());
    }
  }
  return contest.result();
}

BenchResult bench_batches(const BenchOptions& options) {
  Contest contest("Fiat's batches, beside one root at a time", options);
  for (const u64 bits : sizes_within({768, 1024, 2048, 3072}, options)) {
    const Sample sample = batch_sample(bits);
    const Work standard = sample.by_crt();
    contest.add(bits, "unbatched", standard, standard);
    for (const u64 count : {2, 4, 8}) {
      contest.add(bits, fmt::format("batch of {}", count), standard, sample.batch(count, true), count);
      contest.add(bits, fmt::format("batch of {}, inversion-free", count), standard,
                  sample.batch(count, false), count);
    }
  }
  return contest.result();
}

BenchResult bench_compression(const BenchOptions& options) {
  Contest contest("Roots without stored coefficients, and from a seed and hints alone", options);
  for (const u64 bits : sizes_within({1024, 2048, 3072, 4096}, options)) {
    const Sample sample({.sampler = "qr", .exponent = kUsualExponent, .modulus_bits = bits});
    const Work standard = sample.by_crt();
    contest.add(bits, "standard", standard, standard);
    contest.add(bits, "inverse-free", standard, sample.inverse_free());
    contest.add(bits, "compressed", standard, sample.single([&](const Digits& c) {
      return OrdinaryKey(sample.source.prime_powers()).inverse_free_root(c, sample.e);
    }));
  }
  return contest.result();
}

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
