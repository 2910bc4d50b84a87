// Secrets, and the few primitives in use, each one call into OpenSSL.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/types.h"

struct evp_cipher_ctx_st;
struct evp_md_ctx_st;

struct evp_pkey_st;

namespace pqrsa {

// Keeping secrets out of swap and out of core dumps.

using SecretBytes = std::array<u8, 32>;

// Zeros, in pages that are locked in memory as far as the system allows, and that no dump includes.
SecretBytes& acquire_secret_bytes();
void release_secret_bytes(SecretBytes& bytes);  // It wipes them.

// For the whole process, also where dumps go to a pipe. Unless it must stay `readable` by the user's other
// processes, they cannot attach to it either.
void prevent_core_dumps(bool readable);

// Secrets, hashes and ciphers.

using Digest = std::array<u8, 32>;
using Tag = std::array<u8, 16>;

// 256 secret bits, which are kept out of swap, and wiped when they go out of scope.
struct Secret {
  SecretBytes& bytes = acquire_secret_bytes();

  Secret() = default;
  explicit Secret(const SecretBytes& value) { bytes = value; }
  Secret(const Secret& other) : Secret(other.bytes) {}
  Secret& operator=(const Secret& other) { return bytes = other.bytes, *this; }
  ~Secret() { release_secret_bytes(bytes); }

  static Secret random();

  // HKDF-SHA-256 with no salt. Each use of a secret has its own label.
  Secret derive(std::string_view info) const;
};

// For a call into OpenSSL that fails only if it lacks memory, or the site's policy forbids it.
void require_openssl(bool succeeded);

void random_bytes(Bytes out);
std::string random_hex(u64 bytes);

std::string to_hex(ConstBytes bytes);

// False unless `text` is exactly two hex digits for each byte of `out`.
bool from_hex(Bytes out, std::string_view text);

class Sha256 {
 public:
  Sha256();
  Sha256& add(ConstBytes bytes);
  Sha256& add(std::string_view text) { return add(bytes_of(text)); }
  Sha256& add_word(u64 word) { return add(bytes_of(std::array{word})); }  // Little-endian.
  Digest finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

class Shake256 {
 public:
  Shake256();
  Shake256& add(ConstBytes bytes);
  void finish(Bytes out);

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// Secret: both. Public: their lengths, and the answer.
bool equal_secrets(ConstBytes a, ConstBytes b);

using CipherContext = std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)>;

// AES-256-CTR with random access. One object serves one thread.
class Keystream {
 public:
  explicit Keystream(const Secret& key);

  // The bytes from the big-endian counter high * 2^64 + low onwards.
  void read(Bytes out, u64 high, u64 low);

  // Stream `high`, from its limb `first` on.
  void read_limbs(Limbs out, u64 high, u64 first);

 private:
  CipherContext context_;
  std::optional<u128> next_;  // Where the cipher stands. Moving it costs more than a short read.
};

// AES-256-GCM, with a block's index as its nonce. A key must seal each index once at most.
// `out` and `in` have one length, below 2^31, and may be the same memory. One object serves one thread.
class BlockSeal {
 public:
  explicit BlockSeal(const Secret& key);

  Tag seal(Bytes out, ConstBytes in, u64 index);
  [[nodiscard]] bool open(Bytes out, ConstBytes in, u64 index, const Tag& tag);

  // The same without encryption: the block is the associated data.
  Tag sign(ConstBytes block, u64 index);
  [[nodiscard]] bool verify(ConstBytes block, u64 index, const Tag& tag);

  // One long block, a piece at a time: begin, then update, which may be in place, then make or match its tag.
  void begin(u64 index, bool encrypt) { process(nullptr, {}, index, encrypt); }
  void update(u8* out, ConstBytes piece);
  void update(Bytes piece) { update(piece.data(), piece); }
  Tag make_tag();
  [[nodiscard]] bool match_tag(Tag tag);

 private:
  void process(u8* out, ConstBytes in, u64 index, bool encrypt);

  CipherContext context_;
};

// ECDH on P-384, which a site in FIPS mode allows too, for two parties that need a key and can be overheard.

class KeyAgreement {
 public:
  KeyAgreement();

  std::vector<u8> public_value() const;
  // What the other party gets from this one's public value. Derive keys from it.
  Secret shared_with(ConstBytes public_value) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
};

}  // namespace pqrsa
