#include "store/key_folder.h"

#include "store/output.h"

namespace pqrsa {

void check_key_folder(const fs::path& dir, bool with_secret, bool force) {
  if (!file_exists(dir)) return;
  check_output(dir / kPublicKeyFile, force);
  check_output(dir / kSecretKeyFile, force && with_secret);  // It would be left beside another public key.
}

KeyInfo write_key_folder(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                         const mpz_class& long_exponent, bool force,
                         const std::function<void(const File&, const KeyInfo&)>& write_secret) {
  make_folders(dir);
  Output public_file(dir / kPublicKeyFile, Access::kUmask, force);
  KeyInfo info = PublicKey::write(public_file.file(), params, modulus, long_exponent);
  if (write_secret) {
    Output secret_file(dir / kSecretKeyFile, Access::kOwner, force);
    write_secret(secret_file.file(), info);
    secret_file.commit();
  }
  public_file.commit();
  return info;
}

KeyInfo write_imported_key(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                           const mpz_class& long_exponent, ConstLimbs primes, u64 prime_bits,
                           const fs::path& seed_file, bool force) {
  if (primes.empty()) return write_key_folder(dir, params, modulus, long_exponent, force, {});
  return write_key_folder(
      dir, params, modulus, long_exponent, force, [&](const File& file, const KeyInfo& info) {
        const fs::path path = seed_file.empty() ? dir / kKeySeedFile : seed_file;
        if (create_seed(path))
          say("wrote a new seed to " + path.string() + "; key.sec is useless without it");
        warn_if_exposed(path);
        SecretKey::write_primes(file, info, read_seed(path), recorded_seed_path(path), primes, prime_bits);
      });
}

}  // namespace pqrsa
