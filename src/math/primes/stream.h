// Candidate streams and hints, as docs/streams.md defines them. The definition can never change.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/crypto.h"
#include "math/arith/natural.h"
#include "math/primes/key_params.h"

namespace pqrsa {

// A prime's position in its stream, or kFarHint for "the first prime from this position on".
// An 8192-bit prime lies that far out with a chance of 10^-15.
using Hint = u16;
constexpr u64 kFarHint = 0xffff;

// What `pqrsa primes` searches for.
struct PrimeListOptions {
  std::string kind = "plain";
  u64 primes = 1, prime_bits = 0;
  u64 factor_bits = 0;  // Of the known prime factors of p - 1 and p + 1.
  std::string sampler = "uniform";
};
PQRSA_RECORD(PrimeListOptions, kind, primes, prime_bits, factor_bits, sampler)

// The streams of one key, or of one search for other primes. Secret: the key and every candidate.
struct Streams {
  Secret key;
  u64 prime_bits;

  std::string sampler = "uniform", kind = "plain";
  u64 factor_bits = 0;
  mpz_class exponent = 3;         // Coprime to each p - 1.
  mpz_class least = 0, most = 0;  // The primes' range, unless it is all that have prime_bits.
  // If set, `key` is a seed that gives each user's, and the users' streams follow one another.
  std::optional<KeyParams> each_user;

  static Streams of(const Secret& seed, const KeyParams& params);
  static Streams of_users(const Secret& seed, const KeyParams& params);
  static Streams of_order(const Secret& seed, const PrimeListOptions& order);

  u64 prime_limbs() const { return ceil_div(prime_bits, kLimbBits); }

  // Whether (p - 1) / 2 must be prime too. Such primes lie too far out for a Hint.
  bool is_safe() const { return kind == "safe"; }
  u64 far_position() const { return is_safe() ? UINT64_MAX : kFarHint; }

  // Whether a candidate that is prime is the one that the stream looks for.
  bool takes_vartime(const mpz_class& prime) const;
};

Secret user_seed(const Secret& seed, const KeyParams& params, u64 user);

// How primes and small factors are spread among the candidates.
class StreamDensity {
 public:
  explicit StreamDensity(const Streams& streams);

  // The expected count. By default, one in three numbers that are 5 mod 6 is as likely to be prime.
  double candidates_per_prime() const;

  // The share of candidates that a sieve to this bound leaves.
  double surviving(u64 bound_log2) const;

 private:
  double share_passing(double share_of_numbers) const;

  double log_prime_;
  double unit_share_, valid_share_ = 1;
  bool safe_, half_presieved_;
};

class CandidateSource;
class KeptProgressions;

// Reads candidates. One object serves one thread.
class StreamReader {
 public:
  explicit StreamReader(const Streams& streams, KeptProgressions* kept = nullptr);
  ~StreamReader();

  // Fills prime_limbs() limbs. False if the candidate is one bit too long, or does not suit the exponent.
  bool read(Limbs out, u64 stream, u64 position);
  mpz_class read(u64 stream, u64 position);

  // The first prime from `position` on, found by plain testing.
  void read_next_prime_vartime(Limbs out, u64 stream, u64 position);

 private:
  Streams streams_;
  std::unique_ptr<CandidateSource> source_;
};

// The primes of streams first, first + 1 and so on, side by side.
Natural regenerate_primes(const Streams& streams, u64 first, std::span<const Hint> hints);
Natural regenerate_primes(const Streams& streams, u64 first, std::span<const u64> positions);

// A rebalanced key's public exponent, from short private ones. docs/streams.md defines it.

// `primes` are all the key's, side by side.
mpz_class rebalanced_exponent_vartime(const Secret& seed, const KeyParams& params, ConstLimbs primes);

}  // namespace pqrsa
