#include "storage/formats/nist.h"

#include <algorithm>

namespace pqrsa {
namespace {

constexpr u8 kShortMark = 1, kTailMark = 2;

// A block is the masked text, its hash and the masked randomness.
struct NistParts {
  Bytes text, hash, randomness;

  explicit NistParts(Bytes block)
      : text(block.first(block.size() - 2 * kNistRandomBytes)),
        hash(block.subspan(text.size(), kNistRandomBytes)),
        randomness(block.last(kNistRandomBytes)) {}

  Digest hash_of_text() const {
    Digest digest;
    Shake256().add(text).add(randomness).add(std::array<u8, 1>{1}).finish(digest);
    return digest;
  }
  void mask_text() const { mask(text, Shake256().add(randomness).add(std::array<u8, 1>{0})); }
  void mask_randomness() const { mask(randomness, Shake256().add(text).add(hash).add(std::array<u8, 1>{2})); }

  static void mask(Bytes bytes, Shake256& source) {
    Buffer<u8> pad(bytes.size());
    source.finish(pad);
    std::ranges::transform(bytes, pad, bytes.begin(), std::bit_xor<u8>());
  }
};

}  // namespace

std::vector<KeyParams> nist_sets() { return {{512, 512}, {16'384, 512}, {262'144, 1024}, {8'388'608, 1024}}; }

void require_nist_key(const KeyInfo& key) {
  if (key.params.usage == "blind") {
    throw Error(Status::kUsage, "a key for blind signatures serves no other format",
                "make a standard key for that");
  }
  for (const KeyParams& set : nist_sets()) {
    if (set.lines() == key.params.lines()) return;
  }
  throw Error(Status::kUsage, "the NIST formats have no " + key.params.describe(),
              "their keys have 512 or 16384 primes of 512 bits, or 262144 or 8388608 of 1024 bits");
}

bool nist_has_tail(u64 message_bytes, u64 block_bytes) {
  return message_bytes >= block_bytes - 2 * kNistRandomBytes;
}

u64 nist_head_bytes(u64 message_bytes, u64 block_bytes) {
  return nist_has_tail(message_bytes, block_bytes) ? block_bytes - 3 * kNistRandomBytes - 1 : message_bytes;
}

void nist_pad(Bytes block, ConstBytes head, const std::optional<Secret>& tail_key, const Secret& randomness) {
  const NistParts parts(block);
  std::ranges::fill(block, 0);
  auto next = std::ranges::copy(head, parts.text.begin()).out;
  if (tail_key) next = std::ranges::copy(tail_key->bytes, next).out;
  *next = tail_key ? kTailMark : kShortMark;
  std::ranges::copy(randomness.bytes, parts.randomness.begin());
  std::ranges::copy(parts.hash_of_text(), parts.hash.begin());
  parts.mask_text();
  parts.mask_randomness();
}

NistPlain nist_unpad(Bytes root, u64 block_bytes) {
  u8 excess = 0;
  for (const u8 byte : root.subspan(block_bytes)) excess |= byte;
  const NistParts parts(root.first(block_bytes));
  parts.mask_randomness();
  parts.mask_text();
  const int hash_matches = equal_secrets(parts.hash_of_text(), parts.hash) ? 1 : 0;
  // Only a sender who knows the whole text gets past this, so the padding below tells nobody anything new.
  if ((hash_matches & (excess == 0 ? 1 : 0)) == 0) return {};
  const ConstBytes text = parts.text;
  if (text.back() == kTailMark) {
    NistPlain plain{true, text.first(text.size() - kNistRandomBytes - 1), Secret{}};
    std::copy_n(&text[plain.head.size()], kNistRandomBytes, plain.tail_key->bytes.begin());
    return plain;
  }
  u64 end = text.size();
  while (end > 0 && text[end - 1] == 0) --end;
  if (end == 0 || text[end - 1] != kShortMark) return {};
  return {true, text.first(end - 1), std::nullopt};
}

}  // namespace pqrsa
