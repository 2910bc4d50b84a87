// The values of settings, from text. Each throws an Error that says what it accepts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/types.h"
#include "campaign/slurm/sbatch_options.h"

namespace pqrsa {

using Text = const std::string&;

u64 count_in(Text text, u64 least, u64 most);
u64 size_in(Text text, u64 least, u64 most = UINT64_MAX);
// A size, which may end in "/s", or bits, as in "100Gbit/s" or "100Gbps".
u64 bytes_a_second(Text text);
double positive_duration(Text text);
std::string one_of(Text text, const std::vector<std::string>& allowed);
bool truth(Text text);
std::string not_empty(Text text);
// Without control characters, so that it can stand in a job script.
std::string one_line(Text text);
// As in "decrypt=2,sign=1". A name alone is once.
std::map<std::string, u64> uses_in(Text text);
// A config's list, with a line break after each item, or else words with spaces between them.
SbatchOptions sbatch_options_in(Text text);

}  // namespace pqrsa
