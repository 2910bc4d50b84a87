// The number that an audit works on: the N of a key.pub, or a file that holds only a number.
#pragma once

#include "jobs/number_file.h"

namespace pqrsa {

// For when the run is created. It reads little of a file that is not text. Throws unless the number is
// above 1.
u64 examine_modulus_bits(const fs::path& path, bool is_key, NumberFormat format, const RankMemory& memory);

mpz_class read_modulus(const fs::path& path, bool is_key, int base);

}  // namespace pqrsa
