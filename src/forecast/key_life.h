// A key's whole life on a described cluster: making it, encrypting and decrypting.
#pragma once

#include "forecast/forecast.h"

namespace pqrsa {

struct KeyLife {
  // A job under one setting of `scratch`, where zero is none.
  struct Budget {
    u64 scratch = 0, scratch_bytes = 0;
    double seconds = 0, core_hours = 0;
  };
  struct Work {
    std::string job;
    bool fits = false;
    std::optional<std::string> problem, hint;
    std::optional<Forecast::Stage> total;  // Whatever the quota. Nothing if it cannot run as it is set.
    u64 least_scratch_bytes = 0;
    std::vector<Budget> budgets;  // From no limit down to the least.
    std::optional<BigNodeChoice> big_node;
  };

  std::vector<Work> life;
  std::optional<u64> largest_key_bytes;

  static KeyLife of(const Proposal& keygen, const std::vector<Rates>& rates);
  std::string text(const Proposal& keygen) const;
  // Throws, with what to change, unless all three jobs fit.
  void require_fit(const Proposal& keygen) const;
};
PQRSA_RECORD(KeyLife::Budget, scratch, scratch_bytes, seconds, core_hours)
PQRSA_RECORD(KeyLife::Work, job, fits, problem, hint, total, least_scratch_bytes, budgets, big_node)
PQRSA_RECORD(KeyLife, life, largest_key_bytes)

// These let each job have the whole quota as its budget, or no budget. Without rates, time is no limit.
bool can_be_made_and_used(const Proposal& keygen, const std::vector<Rates>& rates = {});
// To within a sixteenth. Nothing if no key fits, or the key has no free size, or nothing bounds it.
std::optional<u64> largest_key_bytes(const Proposal& keygen, const std::vector<Rates>& rates = {});
// A clause for a message, or nothing.
std::string about_largest_key(const Proposal& keygen, std::optional<u64> bytes);

}  // namespace pqrsa
