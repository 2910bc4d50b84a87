// `pqrsa plan --security`: what each size of prime costs its owner, and its attacker.
#pragma once

#include "campaign/forecast/key_use_forecast.h"
#include "campaign/forecast/rate_source.h"

namespace pqrsa {

struct PrimeSizes {
  // The smallest key that costs every attack the wanted security.
  struct Key {
    u64 prime_bits = 0;
    double key_bytes = 0;                        // It may pass 2^64.
    std::map<std::string, double> attacks_log2;  // By the attack's id.
    bool within_limits = false;
    u64 scratch = 0;  // The setting that its forecast has.
    std::optional<Forecast::Stage> keygen;
    std::optional<KeyUseForecast::Total> campaign;
  };

  bool forecast = true;
  double security_log2 = 0;
  std::vector<Key> keys;

  // For primes of 1024, 2048 and 4096 bits, and the proposal's own.
  static PrimeSizes of(double security_log2, const Proposal& keygen, RateSource& source);
  std::string text() const;
};
PQRSA_RECORD(PrimeSizes::Key, prime_bits, key_bytes, attacks_log2, within_limits, scratch, keygen, campaign)
PQRSA_RECORD(PrimeSizes, forecast, security_log2, keys)

}  // namespace pqrsa
