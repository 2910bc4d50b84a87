#include "base/crypto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <mutex>
#include <vector>

#include "base/error.h"

namespace pqrsa {
namespace {

struct SecretSlots {
  std::mutex mutex;
  std::vector<SecretBytes*> free;
  u64 count = 0;
};

// Never destroyed, since an abandoned task may outlive any destructor.
SecretSlots& secret_slots() {
  static auto* const slots = new SecretSlots;
  return *slots;
}

void add_pages(SecretSlots& slots) {
  constexpr u64 kBytes = 16 * kKiB, kCount = kBytes / sizeof(SecretBytes);
  slots.free.reserve(slots.count + kCount);  // So that releasing cannot fail.
  void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  mlock(pages, kBytes);
  madvise(pages, kBytes, MADV_DONTDUMP);
  for (u64 i = 0; i < kCount; ++i) slots.free.push_back(static_cast<SecretBytes*>(pages) + i);
  slots.count += kCount;
}

int int_size(u64 size) {
  CHECK(size <= INT_MAX);
  return static_cast<int>(size);
}

enum class Mode { kGcm, kCtr };

// OpenSSL would otherwise look it up for each context, under a lock that all threads share.
const EVP_CIPHER* cipher_for(Mode mode) {
  static const EVP_CIPHER *const gcm = EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr),
                                 *const ctr = EVP_CIPHER_fetch(nullptr, "AES-256-CTR", nullptr);
  return mode == Mode::kGcm ? gcm : ctr;
}

CipherContext new_cipher(const EVP_CIPHER* cipher, const Secret& key) {
  CipherContext context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  if (!context) throw std::bad_alloc();
  require_openssl(EVP_EncryptInit_ex(context.get(), cipher, nullptr, key.bytes.data(), nullptr) == 1);
  return context;
}

}  // namespace

SecretBytes& acquire_secret_bytes() {
  SecretSlots& slots = secret_slots();
  const std::lock_guard lock(slots.mutex);
  if (slots.free.empty()) add_pages(slots);
  SecretBytes& bytes = *slots.free.back();
  slots.free.pop_back();
  return bytes;
}

void release_secret_bytes(SecretBytes& bytes) {
  OPENSSL_cleanse(bytes.data(), bytes.size());
  const std::lock_guard lock(secret_slots().mutex);
  secret_slots().free.push_back(&bytes);
}

// A dump to a pipe heeds no limit but exactly 1, which is also too little for a file. See core(5), and the
// kernel's fs/coredump.c. Where the limit cannot be raised to that, the filter leaves a dump no memory.
void prevent_core_dumps(bool readable) {
  const rlimit one{1, 1};
  setrlimit(RLIMIT_CORE, &one);
  std::ofstream("/proc/self/coredump_filter") << "0";
  if (!readable) prctl(PR_SET_DUMPABLE, 0);
}

void require_openssl(bool succeeded) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  throw refused_by_system(fmt::format("OpenSSL failed: {}", reason == nullptr ? "out of memory" : reason));
}

Secret Secret::random() {
  Secret secret;
  random_bytes(secret.bytes);
  return secret;
}

Secret Secret::derive(std::string_view info) const {
  const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> context(
      EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr), EVP_PKEY_CTX_free);
  Secret result;
  std::size_t length = result.bytes.size();
  require_openssl(context && EVP_PKEY_derive_init(context.get()) == 1 &&
                  EVP_PKEY_CTX_set_hkdf_md(context.get(), EVP_sha256()) == 1 &&
                  EVP_PKEY_CTX_set1_hkdf_key(context.get(), bytes.data(), int_size(bytes.size())) == 1 &&
                  EVP_PKEY_CTX_add1_hkdf_info(context.get(), bytes_of(info).data(), int_size(info.size())) ==
                      1 &&
                  EVP_PKEY_derive(context.get(), result.bytes.data(), &length) == 1);
  return result;
}

void random_bytes(Bytes out) { require_openssl(RAND_priv_bytes(out.data(), int_size(out.size())) == 1); }

std::string random_hex(u64 bytes) {
  std::vector<u8> value(bytes);
  random_bytes(value);
  return to_hex(value);
}

std::string to_hex(ConstBytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

bool from_hex(Bytes out, std::string_view text) {
  std::size_t length = 0;
  std::string digits(text);
  const bool whole = text.size() == 2 * out.size() &&
                     OPENSSL_hexstr2buf_ex(out.data(), out.size(), &length, digits.c_str(), '\0') == 1 &&
                     length == out.size();
  OPENSSL_cleanse(digits.data(), digits.size());
  return whole;
}

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require_openssl(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

Sha256& Sha256::add(ConstBytes bytes) {
  require_openssl(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Digest Sha256::finish() {
  Digest digest;
  require_openssl(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1);
  return digest;
}

Shake256::Shake256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  require_openssl(context_ && EVP_DigestInit_ex(context_.get(), EVP_shake256(), nullptr) == 1);
}

Shake256& Shake256::add(ConstBytes bytes) {
  require_openssl(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

void Shake256::finish(Bytes out) {
  require_openssl(EVP_DigestFinalXOF(context_.get(), out.data(), out.size()) == 1);
}

bool equal_secrets(ConstBytes a, ConstBytes b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

Keystream::Keystream(const Secret& key) : context_(new_cipher(cipher_for(Mode::kCtr), key)) {}

void Keystream::read(Bytes out, u64 high, u64 low) {
  const std::array<u64, 2> counter{__builtin_bswap64(high), __builtin_bswap64(low)};
  if (out.empty()) return;
  std::ranges::fill(out, 0);
  int length = 0;
  require_openssl(
      (next_ == (u128{high} << 64 | low) ||
       EVP_EncryptInit_ex(context_.get(), nullptr, nullptr, nullptr, bytes_of(counter).data()) == 1) &&
      EVP_EncryptUpdate(context_.get(), out.data(), &length, out.data(), int_size(out.size())) == 1);
  next_ = out.size() % sizeof(counter) == 0
              ? std::optional((u128{high} << 64 | low) + out.size() / sizeof(counter))
              : std::nullopt;
}

void Keystream::read_limbs(Limbs out, u64 high, u64 first) {
  if (first % 2 != 0 && !out.empty()) {  // A block holds two limbs.
    std::array<u64, 2> block{};
    read(writable_bytes_of(block), high, first++ / 2);
    out[0] = block[1];
    out = out.subspan(1);
  }
  constexpr u64 kPieceLimbs = u64{1} << 15;
  for (u64 at = 0; at < out.size(); at += kPieceLimbs) {
    read(writable_bytes_of(out.subspan(at, std::min(kPieceLimbs, out.size() - at))), high, (first + at) / 2);
  }
}

BlockSeal::BlockSeal(const Secret& key) : context_(new_cipher(cipher_for(Mode::kGcm), key)) {}

void BlockSeal::process(u8* out, ConstBytes in, u64 index, bool encrypt) {
  const std::array<u64, 2> nonce{index, 0};  // GCM reads the first 12 bytes.
  int length = 0;
  require_openssl(
      EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, bytes_of(nonce).data(), encrypt) == 1);
  require_openssl(in.empty() ||
                  EVP_CipherUpdate(context_.get(), out, &length, in.data(), int_size(in.size())) == 1);
}

void BlockSeal::update(u8* out, ConstBytes piece) {
  int length = 0;
  require_openssl(piece.empty() ||
                  EVP_CipherUpdate(context_.get(), out, &length, piece.data(), int_size(piece.size())) == 1);
}

Tag BlockSeal::make_tag() {
  Tag tag;
  int length = 0;
  require_openssl(
      EVP_CipherFinal_ex(context_.get(), tag.data(), &length) == 1 &&
      EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_GET_TAG, int_size(tag.size()), tag.data()) == 1);
  return tag;
}

bool BlockSeal::match_tag(Tag tag) {
  int length = 0;
  require_openssl(
      EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_SET_TAG, int_size(tag.size()), tag.data()) == 1);
  return EVP_CipherFinal_ex(context_.get(), tag.data(), &length) == 1;
}

Tag BlockSeal::seal(Bytes out, ConstBytes in, u64 index) {
  process(out.data(), in, index, true);
  return make_tag();
}

bool BlockSeal::open(Bytes out, ConstBytes in, u64 index, const Tag& tag) {
  process(out.data(), in, index, false);
  return match_tag(tag);
}

Tag BlockSeal::sign(ConstBytes block, u64 index) {
  process(nullptr, block, index, true);
  return make_tag();
}

bool BlockSeal::verify(ConstBytes block, u64 index, const Tag& tag) {
  process(nullptr, block, index, false);
  return match_tag(tag);
}

KeyAgreement::KeyAgreement() : key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-384"), EVP_PKEY_free) {
  require_openssl(key_ != nullptr);
}

std::vector<u8> KeyAgreement::public_value() const {
  u8* bytes = nullptr;
  const std::size_t size = EVP_PKEY_get1_encoded_public_key(key_.get(), &bytes);
  require_openssl(size != 0);
  std::vector<u8> value(bytes, bytes + size);
  OPENSSL_free(bytes);
  return value;
}

Secret KeyAgreement::shared_with(ConstBytes public_value) const {
  const std::shared_ptr<EVP_PKEY> theirs(EVP_PKEY_new(), EVP_PKEY_free);
  const std::shared_ptr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new(key_.get(), nullptr), EVP_PKEY_CTX_free);
  std::array<u8, 48> point{};
  std::size_t size = point.size();
  require_openssl(theirs && context && EVP_PKEY_copy_parameters(theirs.get(), key_.get()) == 1 &&
                  EVP_PKEY_set1_encoded_public_key(theirs.get(), public_value.data(), public_value.size()) ==
                      1 &&
                  EVP_PKEY_derive_init(context.get()) == 1 &&
                  EVP_PKEY_derive_set_peer(context.get(), theirs.get()) == 1 &&
                  EVP_PKEY_derive(context.get(), point.data(), &size) == 1);
  const Secret shared(Sha256().add(point).finish());
  OPENSSL_cleanse(point.data(), point.size());
  return shared;
}

}  // namespace pqrsa
