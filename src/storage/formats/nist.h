// The byte formats of the NIST submission, as far as they need no arithmetic. docs/nist.md describes them.
#pragma once

#include <optional>

#include "storage/formats/key_file.h"

namespace pqrsa {

constexpr u64 kNistRandomBytes = 32;

// The four parameter sets, from pqrsa15 up.
std::vector<KeyParams> nist_sets();

// Throws unless the key has the shape of one of them.
void require_nist_key(const KeyInfo& key);

// Every padded integer has one byte fewer than N.
inline u64 nist_block_bytes(const KeyInfo& key) { return key.modulus_bytes() - 1; }

// How much of a message goes into the block. The rest is the tail, under AES-256-GCM with `tail_key`.
bool nist_has_tail(u64 message_bytes, u64 block_bytes);
u64 nist_head_bytes(u64 message_bytes, u64 block_bytes);

// `head` is that much of the message, and there is a tail key if there is a tail.
void nist_pad(Bytes block, ConstBytes head, const std::optional<Secret>& tail_key, const Secret& randomness);

struct NistPlain {
  bool valid = false;
  ConstBytes head;  // Within the root.
  std::optional<Secret> tail_key;
};

// Unmasks the root in place. Secret: its bytes, and which check failed, if any did. Public: the result's
// shape.
NistPlain nist_unpad(Bytes root, u64 block_bytes);

}  // namespace pqrsa
