#include "storage/formats/message_file.h"

#include <fmt/format.h>

#include "base/json.h"

namespace pqrsa {
namespace {

// Every chunk but the last is full, and the last is not, so it may be empty.
constexpr u64 kChunkBytes = 64 * kKiB;
constexpr u64 kSealedChunkBytes = kChunkBytes + sizeof(Tag);

std::vector<std::string> fields_of(const std::string& kind) {
  if (kind == kSignatureKind) return {"salt"};
  if (kind == kStateKind) return {"blinding", "message", "salt"};
  return {};
}

bool has_right_length(u64 bytes, const std::string& kind, const KeyInfo& key) {
  if (kind == kStateKind) return bytes == kHeaderUnitBytes;
  const u64 start = kHeaderUnitBytes + key.modulus_bytes();
  if (kind == kEncapsulationKind) return bytes == start + sizeof(Digest);
  if (kind != kCiphertextKind) return bytes == start;
  return bytes >= start + 2 * sizeof(Digest) &&
         (bytes - start - 2 * sizeof(Digest)) % kSealedChunkBytes >= sizeof(Tag);
}

BlockSeal stream_seal(const Secret& shared, const Digest& salt) {
  return BlockSeal(shared.derive(fmt::format("pqrsa file 1\nsalt={}\n", to_hex(salt))));
}

}  // namespace

std::string message_file_header(const std::string& kind, const KeyInfo& key, const MessageFileFields& more) {
  Json fields = more;
  fields["key"] = key.fingerprint;
  std::string header = format_header(kind, fields);
  CHECK(header.size() == kHeaderUnitBytes);
  return header;
}

MessageFileHeader read_message_file_header(const File& file, const std::string& kind, const KeyInfo& key) {
  const FlatHeader header = read_header(file, Status::kRejected);
  const fs::path& path = file.path();
  if (header.kind != kind)
    throw Rejected(path, fmt::format("its kind is '{}', not '{}'", header.kind, kind),
                   "check the path and the command");
  const auto field = [&](const std::string& name) {
    Secret value;
    const Json text = header.fields.json().value(name, Json());
    if (!text.is_string() || !from_hex(value.bytes, text.get<std::string>()) || text != to_hex(value.bytes)) {
      throw Rejected(path, "its header is damaged");
    }
    return value;
  };
  const std::string fingerprint = to_hex(field("key").bytes);
  std::map<std::string, Secret> fields;
  for (const std::string& name : fields_of(kind)) fields[name] = field(name);
  if (fingerprint != key.fingerprint) {
    throw Rejected(path, "it is for another key, " + fingerprint, "`pqrsa info` shows a key's fingerprint");
  }
  const bool in_batch =
      !key.params.exponents.empty() && (kind == kEncapsulationKind || kind == kCiphertextKind);
  const Json exponent = header.fields.json().value("exponent", Json());
  if (header.fields.json().size() != fields.size() + (in_batch ? 2 : 1) ||
      (in_batch && (!exponent.is_number_unsigned() ||
                    std::ranges::count(key.params.exponents, exponent.get<u64>()) == 0)))
    throw Rejected(path, "its header is damaged");
  if (file.is_regular() && !has_right_length(file.size(), kind, key))
    throw Rejected(path, "it is truncated or extended");
  return {fields, in_batch ? exponent.get<u64>() : 0};
}

Secret confirmation_of(const Secret& shared) { return shared.derive("pqrsa confirmation 1\n"); }

void seal_stream(const File& out, const File& in, const Secret& shared, const std::function<void()>& poll) {
  const Digest salt = Secret::random().bytes;
  out.write(salt);
  BlockSeal seal = stream_seal(shared, salt);
  Buffer<u8> chunk(kSealedChunkBytes);
  for (u64 index = 0, size = kChunkBytes; size == kChunkBytes; ++index) {
    poll();
    size = in.read(chunk.slice(0, kChunkBytes));
    std::ranges::copy(seal.seal(chunk.slice(0, size), chunk.slice(0, size), index), &chunk[size]);
    out.write(chunk.slice(0, size + sizeof(Tag)));
  }
}

bool open_stream(const File& out, const File& in, const Secret& shared, const std::function<void()>& poll) {
  Digest salt{};
  in.read(salt);
  BlockSeal seal = stream_seal(shared, salt);
  Buffer<u8> chunk(kSealedChunkBytes);
  for (u64 index = 0, size = kSealedChunkBytes; size == kSealedChunkBytes; ++index) {
    poll();
    size = in.read(chunk);
    if (size < sizeof(Tag)) return false;
    const Bytes text = chunk.slice(0, size - sizeof(Tag));
    Tag tag;
    std::copy_n(&chunk[text.size()], tag.size(), tag.begin());
    if (!seal.open(text, text, index, tag)) return false;
    out.write(text);
  }
  return true;
}

}  // namespace pqrsa
