#include "storage/formats/key_folder.h"

#include "storage/files/output.h"
#include "storage/files/temporaries.h"

namespace pqrsa {
namespace {

// Whether the folder has this half of the key already. Any other file of that name is never replaced.
bool has_half(const fs::path& path, const KeyInfo& info, const std::function<bool()>& is_whole) {
  if (!file_exists(path)) return false;
  const std::string hint =
      "name another folder, or move that file away yourself; not even --force replaces a key";
  try {
    if (read_key_info(path).fingerprint == info.fingerprint && is_whole()) return true;
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    throw Error(Status::kUsage, error.what(), hint);
  }
  throw Error(Status::kUsage, path.string() + " is another key's, or is damaged", hint);
}

}  // namespace

KeyInfo write_key_folder(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                         const mpz_class& long_exponent, const fs::path& seed_file,
                         const std::function<void(const File&, const KeyInfo&)>& write_secret) {
  const fs::path public_path = dir / kPublicKeyFile, secret_path = dir / kSecretKeyFile;
  const NewFolders folders(dir);
  KeyInfo info;
  despite_passing_faults(dir, [&] {
    Output public_file(public_path, Access::kUmask, true);
    info = PublicKey::write(public_file.file(), params, modulus, long_exponent);
    const bool has_public = has_half(
        public_path, info, [&] { return PublicKey::open(public_path).modulus.damaged_blocks().empty(); });
    const bool has_secret = has_half(secret_path, info, [&] {
      const SecretKey key = SecretKey::open(secret_path);
      if (write_secret) key.unlock(seed_file);
      return key.body().damaged_blocks().empty();
    });
    if (write_secret && !has_secret) {
      Output secret_file(secret_path, Access::kOwner, false);
      write_secret(secret_file.file(), info);
      secret_file.commit();
    }
    if (has_secret) remove_temporaries_beside(secret_path);
    if (!has_public) public_file.commit();
  });
  return info;
}

KeyInfo write_imported_key(const fs::path& dir, const KeyParams& params, ConstLimbs modulus,
                           const mpz_class& long_exponent, ConstLimbs primes, u64 prime_bits,
                           const fs::path& seed_file) {
  if (primes.empty()) return write_key_folder(dir, params, modulus, long_exponent, seed_file, {});
  return write_key_folder(
      dir, params, modulus, long_exponent, seed_file, [&](const File& file, const KeyInfo& info) {
        const fs::path path = seed_file.empty() ? dir / kKeySeedFile : seed_file;
        require_private_seed(path);
        if (create_seed(path))
          say("wrote a new seed to " + path.string() + "; key.sec is useless without it");
        SecretKey::write_primes(file, info, read_seed(path), recorded_seed_path(path), primes, prime_bits);
      });
}

}  // namespace pqrsa
