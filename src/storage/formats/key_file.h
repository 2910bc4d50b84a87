// key.pub and key.sec; docs/formats.md specifies them.
#pragma once

#include <functional>

#include "math/primes/stream.h"
#include "storage/formats/flat_file.h"
#include "storage/formats/seed.h"

namespace pqrsa {

constexpr const char* kPublicKeyFile = "key.pub";
constexpr const char* kSecretKeyFile = "key.sec";
constexpr const char* kPublicKeyKind = "public key";
constexpr const char* kSecretKeyKind = "secret key";

// What both files say about the key.
struct KeyInfo {
  KeyParams params;
  u64 modulus_bits = 0;
  std::string fingerprint;
  mpz_class long_exponent = 0;  // A rebalanced key's e.

  u64 modulus_bytes() const { return ceil_div(modulus_bits, 8); }
  u64 modulus_limbs() const { return ceil_div(modulus_bits, kLimbBits); }

  // The key's e. For a batch key, `chosen`, or the first if that is 0. Throws if the key has no such
  // exponent.
  mpz_class exponent(u64 chosen = 0) const;

  // Whether this is the N that the fingerprint covers.
  bool has_modulus(ConstLimbs modulus) const;

  Json to_json() const;
  bool operator==(const KeyInfo& other) const;
  static KeyInfo from_json(const Json& json);
};

// Of a key.pub or a key.sec.
KeyInfo read_key_info(const fs::path& path);
bool is_secret_key(const fs::path& path);

// What the header of either file says of the key's origin, unchecked. Only key.sec has the last two.
struct KeyHeader {
  Document params;
  std::string fingerprint, seed_check, seed_file;

  static KeyHeader of(const fs::path& path);
};
PQRSA_RECORD(KeyHeader, params, fingerprint, seed_check, seed_file)

struct PublicKey {
  KeyInfo info;
  HashedBody modulus;  // N, padded with zeros to the key's nominal size.

  static PublicKey open(const fs::path& path);

  static HashTree hash_tree();
  // A long exponent lengthens the header, and moves the body further on.
  static u64 body_offset_bytes(const KeyParams& params);

  // For a key that is whole in memory.
  static KeyInfo write(const File& file, const KeyParams& params, ConstLimbs modulus,
                       const mpz_class& long_exponent);

  // Writes the header and the table before a body that is already in place.
  static KeyInfo complete(const File& file, const KeyParams& params, u64 modulus_bits,
                          std::span<const Digest> leaves);
};

// Hints [first, first + count) of a key.
using HintSource = std::function<std::vector<Hint>(u64 first, u64 count)>;

class SecretKey {
 public:
  static SecretKey open(const fs::path& path);
  static void write(const File& file, const KeyInfo& info, const Secret& seed, const fs::path& seed_file,
                    const HintSource& hints);

  // An imported key has no streams, so its primes are stored whole, encrypted under the seed.
  static void write_primes(const File& file, const KeyInfo& info, const Secret& seed,
                           const fs::path& seed_file, ConstLimbs primes, u64 prime_bits);
  bool holds_primes() const;
  u64 longest_prime_bits() const;
  Natural primes(const Secret& seed, u64 first, u64 count) const;

  const KeyInfo& info() const { return info_; }
  const HashedBody& body() const { return body_; }
  std::vector<Hint> hints(u64 first, u64 count) const;

  // Finds the seed, by default beside the key or where keygen had it, and authenticates the file with it.
  Secret unlock(const fs::path& seed_file) const;
  // Those places, in order.
  std::vector<fs::path> seed_places() const;
  bool is_authentic(const Secret& seed) const;

 private:
  SecretKey(KeyInfo info, Document fields, HashedBody body)
      : info_(std::move(info)), fields_(std::move(fields)), body_(std::move(body)) {}

  KeyInfo info_;
  Document fields_;
  HashedBody body_;
};

// Both files and a seed in a folder, for a key that is whole in memory.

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
