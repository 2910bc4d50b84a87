// The values of settings, from text. Each throws an Error that says what it accepts.
#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace pqrsa {

using Text = const std::string&;

u64 count_in(Text text, u64 least, u64 most);
u64 size_in(Text text, u64 least, u64 most = UINT64_MAX);
// A size, which may end in "/s".
u64 bytes_a_second(Text text);
double positive_duration(Text text);
std::string one_of(Text text, const std::vector<std::string>& allowed);
bool truth(Text text);
std::string not_empty(Text text);
// Without control characters, so that it can stand in a job script.
std::string one_line(Text text);

}  // namespace pqrsa
