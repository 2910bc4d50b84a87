// One number as people publish it, in decimal or hex. docs/numbers.md says what may lie around its digits.
#pragma once

#include <gmpxx.h>

#include <string>

#include "base/types.h"

namespace pqrsa {

// Text is converted in memory, in one step.
constexpr u64 kMostTextNumberBytes = 32 * kMiB;  // Of the number itself.
constexpr u64 kMostNumberTextBytes = 256 * kMiB;

struct Numeral {
  int base = 10;
  std::string digits;  // Without zeros in front.
  u64 lines = 0;       // That held any.

  // In linear time. Throws an Error that names `source`, the line and the cause, unless the text is one
  // number.
  static Numeral scan(std::string text, int base, const std::string& source);

  u64 most_bytes() const;  // That its value can have. It is at most two too many.

  // This and text_of throw WrongResult if the digits and the number disagree modulo a prime.
  mpz_class value_vartime() const;
};

// Bare digits, in lower case.
std::string text_of_vartime(const mpz_class& x, int base);

}  // namespace pqrsa
