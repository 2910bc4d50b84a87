#include "cli/info.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/units.h"
#include "formats/key_file.h"
#include "formats/table.h"

namespace pqrsa {
namespace {

Json key_info(const KeyInfo& key, const HashedBody& body, bool verify) {
  Json info = key.to_json();
  info["description"] = key.params.describe();
  if (!verify) return info;
  info["damaged_blocks"] = Json::array();
  for (const u64 block : body.damaged_blocks()) {
    info["damaged_blocks"].push_back(
        {{"block", block}, {"offset", body.offset_of(block)}, {"bytes", body.block_bytes(block)}});
  }
  return info;
}

}  // namespace

Json file_info(const fs::path& path, bool verify) {
  const File file = File::open(path);
  const FlatHeader header = read_header(file, verify ? Status::kRejected : Status::kUsage);
  Json info;
  try {
    if (header.kind == kPublicKeyKind) {
      const PublicKey key = PublicKey::open(path);
      info = key_info(key.info, key.modulus, verify);
    } else if (header.kind == kSecretKeyKind) {
      const SecretKey key = SecretKey::open(path);
      info = key_info(key.info(), key.body(), verify);
    }
  } catch (const DamagedFile& error) {
    throw Error(verify ? Status::kRejected : error.status(), error.what(), error.hint());
  }
  if (info.is_null()) {
    if (verify)
      throw Error(Status::kUsage, path.string() + " is not a key",
                  "only the command that uses it can check it");
    const Json key = header.fields.json().value("key", Json());
    info = {{"fingerprint", key.is_string() ? key : ""}};
  }
  info.update({{"kind", header.kind}, {"format", kFlatFormat}, {"bytes", file.size()}});
  return info;
}

std::string format_info(const Json& info) {
  std::string text =
      fmt::format("kind:        {}, {}\n", info.at("kind").get<std::string>(), format_size(info.at("bytes")));
  if (info.contains("description")) {
    text += fmt::format("key:         {}\nmodulus:     {} bits\n", info.at("description").get<std::string>(),
                        format_count(info.at("modulus_bits")));
  }
  text += fmt::format("fingerprint: {}\n", printable(info.at("fingerprint")));
  if (!info.contains("damaged_blocks")) return text;
  for (const Json& block : info.at("damaged_blocks")) {
    text += fmt::format("damaged:     block {}, the {} bytes from offset {}\n", block.at("block").dump(),
                        block.at("bytes").dump(), block.at("offset").dump());
  }
  return info.at("damaged_blocks").empty() ? text + "ok: every block matches the fingerprint\n" : text;
}

}  // namespace pqrsa
