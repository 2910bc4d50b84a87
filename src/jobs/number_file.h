// A user's file that holds one number, as raw little-endian bytes or as text.
#pragma once

#include "storage/files/files.h"
#include "storage/formats/number_text.h"
#include "storage/run/rank_memory.h"

namespace pqrsa {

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
