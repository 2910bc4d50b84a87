#include "math/primes/stream.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "base/threads.h"
#include "math/primes/candidates.h"
#include "math/primes/samplers.h"

namespace pqrsa {
namespace {

// The product of q (q - 2) / (q - 1)^2 over the primes from 5 up: how much less often a prime's half is free
// of them.
constexpr double kHalfPenalty = 0.880;

mpz_class root_of(const mpz_class& x, u64 degree) {
  mpz_class root;
  mpz_root(root.get_mpz_t(), x.get_mpz_t(), degree);
  return root;
}

}  // namespace

Streams Streams::of(const Secret& seed, const KeyParams& params) {
  KeyParams owner = params;
  if (params.stream_primes != 0) owner.primes = std::exchange(owner.stream_primes, 0);
  Streams streams{.key = seed.derive("pqrsa stream 1\n" + owner.lines()),
                  .prime_bits = params.prime_bits,
                  .sampler = params.sampler,
                  .exponent = params.all_exponents()};
  if (params.modulus_bits != 0) {
    const mpz_class top = mpz_class(1) << (params.modulus_bits - 1);
    streams.least = root_of(top, params.degree()) + 1;
    streams.most = root_of(2 * top - 1, params.degree());
  }
  return streams;
}

Streams Streams::of_users(const Secret& seed, const KeyParams& params) {
  Streams streams = of(seed, params);
  streams.key = seed;
  streams.each_user = params;
  return streams;
}

Streams Streams::of_order(const Secret& seed, const PrimeListOptions& order) {
  return {seed.derive("pqrsa primes 1\n" + lines_of(Document(order).json())), order.prime_bits, order.sampler,
          order.kind, order.factor_bits};
}

bool Streams::takes_vartime(const mpz_class& prime) const {
  return !is_safe() || mpz_probab_prime_p(mpz_class(prime / 2).get_mpz_t(), 1) != 0;
}

Secret user_seed(const Secret& seed, const KeyParams& params, u64 user) {
  return seed.derive(fmt::format("pqrsa user 1\n{}user={}\n", params.lines(), user));
}

StreamDensity::StreamDensity(const Streams& streams)
    : log_prime_(real(streams.prime_bits) * std::numbers::ln2),
      unit_share_(sampler_of(streams).unit_share),
      safe_(streams.is_safe()),
      half_presieved_(streams.sampler == "crt") {
  constexpr u64 kMostFactor = 1000;  // A larger one turns away too few primes to matter.
  mpz_class rest = streams.exponent;
  for (u64 q = 3; q < kMostFactor && rest > 1; q += 2) {
    if (mpz_remove(rest.get_mpz_t(), rest.get_mpz_t(), mpz_class(q).get_mpz_t()) != 0 && q > 3)
      valid_share_ *= 1 - 1 / real(q - 1);
  }
}

// Of candidates, for a test that this share of the numbers that are 5 mod 6 pass.
double StreamDensity::share_passing(double share_of_numbers) const {
  const double own = std::min(1.0, share_of_numbers / unit_share_);
  const double half = half_presieved_ ? own : std::min(1.0, kHalfPenalty * share_of_numbers);
  return valid_share_ * own * (safe_ ? half : 1);
}

double StreamDensity::candidates_per_prime() const { return 1 / share_passing(3 / log_prime_); }

// By Mertens' theorem.
double StreamDensity::surviving(u64 bound_log2) const {
  return share_passing(3 * std::exp(-std::numbers::egamma) / (real(bound_log2) * std::numbers::ln2));
}

StreamReader::StreamReader(const Streams& streams, KeptProgressions* kept)
    : streams_(streams), source_(candidates_of(streams, kept)) {}

StreamReader::~StreamReader() = default;

bool StreamReader::read(Limbs out, u64 stream, u64 position) { return source_->read(out, stream, position); }

mpz_class StreamReader::read(u64 stream, u64 position) {
  Natural candidate(streams_.prime_limbs());
  read(candidate, stream, position);
  return to_mpz(candidate);
}

void StreamReader::read_next_prime_vartime(Limbs out, u64 stream, u64 position) {
  while (!read(out, stream, position) || mpz_probab_prime_p(to_mpz(out).get_mpz_t(), 1) == 0 ||
         !streams_.takes_vartime(to_mpz(out)))
    ++position;
}

Natural regenerate_primes(const Streams& streams, u64 first, std::span<const Hint> hints) {
  return regenerate_primes(streams, first, std::vector<u64>(hints.begin(), hints.end()));
}

Natural regenerate_primes(const Streams& streams, u64 first, std::span<const u64> positions) {
  const u64 width = streams.prime_limbs(), far = streams.far_position();
  Natural primes(positions.size() * width);
  parallel_ranges(positions.size(), [&](u64 begin, u64 end) {
    StreamReader reader(streams);
    for (u64 i = begin; i < end; ++i) {
      const Limbs prime = primes.slice(i * width, width);
      if (positions[i] == far) {
        reader.read_next_prime_vartime(prime, first + i, far);
      } else {
        reader.read(prime, first + i, positions[i]);
      }
    }
  });
  return primes;
}

// Boneh and Shacham choose primes whose p - 1 share only a factor 2. These primes are independent, so instead
// each private exponent is 1 modulo whatever its p - 1 shares with the others. Then one e fits them all.
mpz_class rebalanced_exponent_vartime(const Secret& seed, const KeyParams& params, ConstLimbs primes) {
  Keystream keystream(seed.derive("pqrsa crt exponents 1\n" + params.lines()));
  const u64 width = params.prime_limbs();
  std::vector<mpz_class> orders, privates;
  mpz_class all = 1;
  for (u64 i = 0; i < params.primes; ++i)
    all *= orders.emplace_back(to_mpz(primes.subspan(i * width, width)) - 1);

  const mpz_class least = mpz_class(1) << (params.crt_bits - 1);
  mpz_class e = 0, lambda = 1;
  for (const mpz_class& order : orders) {
    const mpz_class shared = gcd(order, all / order);
    Draws draws(keystream, privates.size(), 0);
    mpz_class &d = privates.emplace_back(0), own, step;
    while (mpz_invert(own.get_mpz_t(), d.get_mpz_t(), order.get_mpz_t()) == 0)
      d = 1 + shared * (least + draws.below(least));
    const mpz_class common = gcd(lambda, order), rest = order / common;
    mpz_invert(step.get_mpz_t(), mpz_class(lambda / common).get_mpz_t(), rest.get_mpz_t());
    step *= (own - e) / common;
    mpz_mod(step.get_mpz_t(), step.get_mpz_t(), rest.get_mpz_t());
    e += lambda * step;
    lambda *= rest;
  }
  for (u64 i = 0; i < orders.size(); ++i) {
    if (e * privates[i] % orders[i] != 1)
      throw WrongResult("the public exponent does not undo a private one");
  }
  return e;
}

}  // namespace pqrsa
