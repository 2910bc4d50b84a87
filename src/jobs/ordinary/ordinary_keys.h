// Keys of ordinary size, to and from PEM and the compressed form. docs/pem.md describes both.
#pragma once

#include "storage/formats/key_file.h"
#include "storage/run/settings.h"

namespace pqrsa {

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
