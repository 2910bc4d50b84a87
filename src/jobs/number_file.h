// A user's file that holds one number, as raw little-endian bytes or as text.
#pragma once

#include <gmpxx.h>

#include <string>

#include "base/types.h"
#include "storage/files/files.h"
#include "storage/run/settings.h"

namespace pqrsa {

// One number as people publish it, in decimal or hex. docs/numbers.md says what may lie around its digits.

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

// The file.

// What --format says of such files.
struct NumberFormat {
  int base = 0;        // 10 or 16 for text, and 0 for raw bytes.
  bool named = false;  // If not, the bytes must not look like anything else.

  static NumberFormat of(const std::string& name);  // raw, decimal, hex or none.
};

// Whether a file that should hold raw bytes begins as text does.
bool begins_as_text(const File& file);

// For when a run is created: it throws unless the file is in that format, and fits the limits and the memory.
// Returns the number's length. That of a decimal number may be a little too great.
u64 examine_number(const fs::path& path, NumberFormat format, const RankMemory& memory);

Numeral read_numeral(const fs::path& path, int base);

// Throws unless a number of this length may be written as text.
void require_text_room(const std::string& what, u64 number_bytes, const RankMemory& memory);

void write_number_line(const File& out, ConstLimbs x, int base);

}  // namespace pqrsa
