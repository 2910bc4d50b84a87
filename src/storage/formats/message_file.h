// Files that carry one integer modulo a key's N: ciphertexts, signatures, and the messages of blind signing.
// docs/formats.md specifies them.
#pragma once

#include "storage/formats/key_file.h"

namespace pqrsa {

constexpr const char* kEncapsulationKind = "encapsulation";
constexpr const char* kCiphertextKind = "ciphertext";
constexpr const char* kSignatureKind = "signature";
constexpr const char* kRequestKind = "blind request";
constexpr const char* kReplyKind = "blind reply";
constexpr const char* kStateKind = "blind state";

// A fault in such a file.
class Rejected : public Error {
 public:
  Rejected(const fs::path& path, const std::string& problem,
           const std::string& hint = "ask its sender for another copy")
      : Error(Status::kRejected, path.string() + " is rejected: " + problem, hint) {}
};

// What a header holds beside the key's fingerprint. Each kind has its own of these.
struct MessageFileFields {
  std::optional<std::string> blinding, message, salt;  // In hex.
  std::optional<u64> exponent;
};
PQRSA_RECORD(MessageFileFields, blinding, message, salt, exponent)

// Always kHeaderUnitBytes long. The other fields, but for an exponent, are 32 bytes each, in hex.
std::string message_file_header(const std::string& kind, const KeyInfo& key,
                                const MessageFileFields& more = {});

struct MessageFileHeader {
  std::map<std::string, Secret> fields;  // Other than the key.
  u64 exponent = 0;                      // Of a ciphertext under a batch key.
};

// Reads the header, and rejects a file of another kind or key, or a regular file of a wrong length.
MessageFileHeader read_message_file_header(const File& file, const std::string& kind, const KeyInfo& key);

// What follows the integer in both kinds of ciphertext: it shows that the sender knew the shared value.
Secret confirmation_of(const Secret& shared);

// Encrypts all of `in` under a new salt, a chunk at a time. `poll` may throw, to stop it.
void seal_stream(const File& out, const File& in, const Secret& shared, const std::function<void()>& poll);

// Writes each chunk only once it is authenticated. False if any is not, or the stream ends anywhere but after
// its last.
bool open_stream(const File& out, const File& in, const Secret& shared, const std::function<void()>& poll);

}  // namespace pqrsa
