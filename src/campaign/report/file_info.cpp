#include "campaign/report/file_info.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/units.h"
#include "jobs/input_file.h"
#include "storage/formats/seed.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

// Any file but a key names the key that it is for.
struct Addressee {
  std::string key;
};
PQRSA_RECORD(Addressee, key)

void add_key(FileInfo& info, const KeyInfo& key, const HashedBody& body, bool verify) {
  info.key = key;
  info.fingerprint = key.fingerprint;
  info.description = key.params.describe();
  if (!verify) return;
  info.damaged_blocks.emplace();
  for (const u64 block : body.damaged_blocks())
    info.damaged_blocks->push_back({block, body.offset_of(block), body.block_bytes(block)});
}

// Only the first that is there, since a backup's seed must not pass for the original's sake.
void add_seed(FileInfo& info, const SecretKey& key, const fs::path& named) {
  const std::vector<fs::path> places = key.seed_places();
  const auto found =
      std::ranges::find_if(places, [](const fs::path& path) { return !path.empty() && file_exists(path); });
  info.seed = !named.empty() ? named : (found == places.end() ? "" : *found);
  if (info.seed->empty()) return;
  if (!is_piped(*info.seed)) File::open(*info.seed);  // A seed that cannot be read is not known to be wrong.
  try {
    info.seed_matches = key.is_authentic(read_seed(*info.seed));
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    info.seed_matches = false;
  }
}

}  // namespace

FileInfo file_info(const fs::path& path, bool verify, const fs::path& seed_file) {
  const File file = File::open(path);
  const FlatHeader header = read_header(file, verify ? Status::kRejected : Status::kUsage);
  FileInfo info{.kind = header.kind, .bytes = file.size()};
  try {
    if (header.kind == kPublicKeyKind) {
      const PublicKey key = PublicKey::open(path);
      add_key(info, key.info, key.modulus, verify);
    } else if (header.kind == kSecretKeyKind) {
      const SecretKey key = SecretKey::open(path);
      add_key(info, key.info(), key.body(), verify);
      if (verify) add_seed(info, key, seed_file);
    }
  } catch (const DamagedFile& error) {
    throw Error(verify ? Status::kRejected : error.status(), error.what(), error.hint());
  }
  if (info.key) return info;
  info.fingerprint = Document::read<Addressee>(header.fields.text()).value_or(Addressee()).key;
  if (verify && info.fingerprint.empty())
    throw Error(Status::kRejected, path.string() + " has a damaged header", "copy it again");
  if (verify) info.digest = file_digest(path);
  return info;
}

std::string format_info(const FileInfo& info, bool as_json) {
  if (as_json)
    return Document(info).with(info.key ? Document::of_json(info.key->to_json()) : Document()).text(2) + "\n";
  std::string text = fmt::format("kind:        {}, {}\n", info.kind, format_size(info.bytes));
  if (info.key) {
    text += fmt::format("key:         {}\nmodulus:     {} bits\n", *info.description,
                        format_count(info.key->modulus_bits));
  }
  if (!info.fingerprint.empty()) text += fmt::format("fingerprint: {}\n", printable(info.fingerprint));
  if (info.digest) text += fmt::format("digest:      {}\n", *info.digest);
  if (info.seed_matches) {
    text += fmt::format("seed:        {} is {}this key's\n", printable(*info.seed),
                        *info.seed_matches ? "" : "NOT ");
  } else if (info.seed) {
    text += "seed:        none was found, so none was tested; key.sec is useless without it\n";
  }
  if (!info.damaged_blocks) return text;
  for (const auto& [block, offset, bytes] : *info.damaged_blocks)
    text += fmt::format("damaged:     block {}, the {} bytes from offset {}\n", block, bytes, offset);
  return info.damaged_blocks->empty() && info.seed_matches != false
             ? text + "ok: every block matches the fingerprint\n"
             : text;
}

}  // namespace pqrsa
