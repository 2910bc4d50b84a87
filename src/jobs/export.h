// Writing a key's numbers as raw little-endian bytes.
#pragma once

#include "store/files.h"

namespace pqrsa {

// Throws if `out` is the key or a seed that it may use, which not even --force may replace.
void refuse_to_replace_key(const fs::path& out, const fs::path& key, const fs::path& seed_file);

// N, without zero bytes on top.
void export_modulus(const fs::path& out, const fs::path& public_key, bool force);

// The primes in order, each in ceil(prime_bits / 8) bytes. The file is private.
void export_primes(const fs::path& out, const fs::path& secret_key, const fs::path& seed_file, bool force);

}  // namespace pqrsa
