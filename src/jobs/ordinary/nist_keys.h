// Keys to and from the NIST submission's format. A secret key is converted in memory, on one node.
#pragma once

#include "storage/formats/key_file.h"
#include "storage/run/settings.h"

namespace pqrsa {

// The public or the secret key, as `key` is one or the other.
void export_nist(const fs::path& out, const fs::path& key, const Settings& settings);

// Writes key.pub in `dir`, and for a secret key also key.sec and a new seed. The primes are tested first.
KeyInfo import_nist(const fs::path& dir, const fs::path& in, const Settings& settings);

}  // namespace pqrsa
