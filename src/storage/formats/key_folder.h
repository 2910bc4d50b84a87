// key.pub, key.sec and a seed in a folder, for a key that is whole in memory.
#pragma once

#include "storage/formats/key_file.h"
#include "storage/formats/seed.h"

namespace pqrsa {

// `write_secret` fills key.sec, and is empty for a public key. A half of this key that is there already is
// kept, and a half of any other is refused.
KeyInfo write_key_folder(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                         const mpz_class& long_exponent, const fs::path& seed_file,
                         const std::function<void(const File&, const KeyInfo&)>& write_secret);

// For an imported key, whose primes are stored whole under a seed that is made if there is none.
KeyInfo write_imported_key(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                           const mpz_class& long_exponent, ConstLimbs primes, u64 prime_bits,
                           const fs::path& seed_file);

}  // namespace pqrsa
