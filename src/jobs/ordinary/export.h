// Writing a key's numbers as raw little-endian bytes, or as text.
#pragma once

#include "storage/files/files.h"
#include "storage/run/settings.h"

namespace pqrsa {

// N, without zero bytes on top.
void export_modulus(const fs::path& out, const fs::path& public_key, bool force);

// The primes in order, each in ceil(prime_bits / 8) bytes. The file is private.
void export_primes(const fs::path& out, const fs::path& secret_key, const fs::path& seed_file, bool force);

// N from a public key, or the primes from a secret one, each on a line in decimal or hex.
void export_text(const fs::path& out, const fs::path& key, int base, const Settings& settings);

}  // namespace pqrsa
