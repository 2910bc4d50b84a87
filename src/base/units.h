// Counts, sizes and durations as people type and read them.
#pragma once

#include <string>
#include <string_view>

#include "base/types.h"

namespace pqrsa {

// Each parser throws an Error that says what it accepts.
u64 parse_count(std::string_view text);        // 2048, 1_000_000, 2^31
u64 parse_size(std::string_view text);         // 4096, 1.5GiB, 10 MB; rounded down to whole bytes
double parse_duration(std::string_view text);  // 90s, 10m, 1h30m, 2d, 12:00:00, 2-00:00:00; in seconds

std::string format_count(u64 count);
std::string format_size(u64 bytes);
std::string format_duration(double seconds);

}  // namespace pqrsa
