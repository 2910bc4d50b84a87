// Keys to and from other formats.
#pragma once

#include "storage/files/files.h"
#include "storage/formats/key_file.h"
#include "storage/run/settings.h"

namespace pqrsa {

// Writing a key's numbers as raw little-endian bytes, or as text.

// N, without zero bytes on top.
void export_modulus(const fs::path& out, const fs::path& public_key, bool force);

// The primes in order, each in ceil(prime_bits / 8) bytes. The file is private.
void export_primes(const fs::path& out, const fs::path& secret_key, const fs::path& seed_file, bool force);

// N from a public key, or the primes from a secret one, each on a line in decimal or hex.
void export_text(const fs::path& out, const fs::path& key, int base, const Settings& settings);

// Keys to and from the NIST submission's format. A secret key is converted in memory, on one node.

// The public or the secret key, as `key` is one or the other.
void export_nist(const fs::path& out, const fs::path& key, const Settings& settings);

// Writes key.pub in `dir`, and for a secret key also key.sec and a new seed. The primes are tested first.
KeyInfo import_nist(const fs::path& dir, const fs::path& in, const Settings& settings);

// Keys of ordinary size, to and from PEM and the compressed form. docs/pem.md describes both.

// The public or the secret key, as `key` is one or the other. `exponent` chooses among a batch key's, or is
// 0.
void export_pem(const fs::path& out, const fs::path& key, bool pkcs1, u64 exponent, const Settings& settings);

// A public key does not show how many primes it has, so `primes` says.
KeyInfo import_pem(const fs::path& dir, const fs::path& in, u64 primes, const Settings& settings);

// The seed and the hints, and nothing else.
void export_compressed(const fs::path& out, const fs::path& key, const Settings& settings);
KeyInfo import_compressed(const fs::path& dir, const fs::path& in, const KeyParams& params,
                          const Settings& settings);

// Writes the files that keygen would, and the seed.
KeyInfo write_ordinary_key(const fs::path& dir, const KeyParams& params, const Secret& seed,
                           const fs::path& seed_file, const std::vector<Hint>& hints);

}  // namespace pqrsa
