// What `pqrsa estimate` prints.
#pragma once

#include <filesystem>

#include "math/factoring/attack_costs.h"

namespace pqrsa {

struct SecurityEstimate {
  KeyScale key;
  std::string why_none;  // If this is not empty, no cost is given.

  static SecurityEstimate of(const KeyParams& params) {
    return {KeyScale::of(params), why_no_estimate(params)};
  }
  // The model is of random primes of one length, so the file must be known to have those.
  static SecurityEstimate of_file(const std::filesystem::path& path);

  std::string summary() const;
  Json json() const;
  std::string text() const;
};

}  // namespace pqrsa
