// A key's whole life on a described cluster: making it, and then each of its uses in turn.
#pragma once

#include "campaign/forecast/forecast.h"
#include "campaign/forecast/rates.h"

namespace pqrsa {

// All the jobs fit with this setting of `scratch`, where zero is none.
struct LargestKey {
  u64 bytes = 0, scratch = 0;

  // To within a sixteenth. Nothing if no key fits, or the key has no free size, or nothing bounds it.
  static std::optional<LargestKey> of(const Proposal& keygen, const std::vector<Rates>& rates = {});
  // A clause for a message.
  std::string text(const Proposal& keygen) const;
};

struct KeyUseForecast {
  // A job under one setting of `scratch`, where zero is none.
  struct Budget {
    u64 scratch = 0, scratch_bytes = 0;
    double seconds = 0, core_hours = 0;
  };
  struct Work {
    std::string job;
    u64 count = 1;
    u64 beside_bytes = 0;  // Of key.pub and a ciphertext or signature, which the quota must hold too.
    bool fits = false;
    std::optional<std::string> problem, hint;
    std::optional<Forecast::Stage>
        total;  // Of one such job, whatever the quota. Nothing if it cannot run as it is set.
    u64 least_scratch_bytes = 0;
    std::vector<Budget> budgets;  // From no limit down to the least.
    std::optional<BigNodeChoice> big_node;
  };
  struct Total {
    double seconds = 0, days = 0, core_hours = 0;
    u64 disk_bytes = 0;  // At the peak.
    bool fits = false;
  };

  std::vector<Work> life;
  std::optional<Total> campaign;  // Nothing if some job has no total.
  std::optional<u64> largest_key_bytes, largest_key_scratch;

  // Without the budgets, the large-memory node's worth and the largest key.
  static KeyUseForecast totals_of(const Proposal& keygen, const std::vector<Rates>& rates);
  static KeyUseForecast of(const Proposal& keygen, const std::vector<Rates>& rates);
  std::string text(const Proposal& keygen) const;
  // Throws, with what to change, unless the whole campaign fits.
  void require_fit(const Proposal& keygen) const;
};
PQRSA_RECORD(KeyUseForecast::Budget, scratch, scratch_bytes, seconds, core_hours)
PQRSA_RECORD(KeyUseForecast::Work, job, count, beside_bytes, fits, problem, hint, total, least_scratch_bytes,
             budgets, big_node)
PQRSA_RECORD(KeyUseForecast::Total, seconds, days, core_hours, disk_bytes, fits)
PQRSA_RECORD(KeyUseForecast, life, campaign, largest_key_bytes, largest_key_scratch)

// A setting of `scratch` with which the whole campaign fits: the proposal's own, if that will do. Without
// rates, time is no limit.
std::optional<u64> fitting_scratch(const Proposal& keygen, const std::vector<Rates>& rates = {});
inline bool can_be_made_and_used(const Proposal& keygen) { return fitting_scratch(keygen).has_value(); }

// `pqrsa plan --security`: what each size of prime costs its owner, and its attacker.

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
