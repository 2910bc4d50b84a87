#include "run/manifest.h"

#include <fmt/format.h>

#include <vector>

namespace pqrsa {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, job, params, layout, settings, id, seed_check, seed_file, format)

namespace {

constexpr u64 kIdBytes = 20, kUnsignedIdBytes = 16;

// Covers what gives the shards their meaning, so that damage shows without the seed.
std::string digest_of(const Manifest& manifest) {
  const Json fixed{manifest.job, manifest.params, manifest.layout, manifest.id, manifest.seed_check};
  return to_hex(Sha256().add("pqrsa run 1\n").add(to_text(fixed)).finish());
}

bool is_hex(const std::string& text, u64 bytes) {
  std::vector<u8> value(bytes);
  return from_hex(value, text);
}

}  // namespace

Manifest Manifest::read(const fs::path& path) {
  try {
    const Json json = Json::parse(read_text(path, kMiB));
    if (json.at("format") != kRunFormat && json.at("format") != kUnsignedRunFormat) {
      throw Error(Status::kUsage,
                  fmt::format("{} has run format {}", path.string(), to_text(json.at("format"))),
                  "use a newer pqrsa");
    }
    auto manifest = json.get<Manifest>();
    if (manifest.format == kRunFormat) {
      manifest.mac = json.at("mac");
      manifest.mark_mac = json.at("mark_mac");
    }
    const bool id_fits =
        manifest.began_unsigned() || (manifest.format == kRunFormat && is_hex(manifest.id, kIdBytes));
    if (id_fits && manifest.settings.is_object() && json.at("digest") == digest_of(manifest)) return manifest;
  } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  throw Error(Status::kUsage, path.string() + " is damaged or was edited",
              "restore it; to change a parameter, start a new run");
}

std::string Manifest::text() const {
  Json json = *this;
  json.update({{"digest", digest_of(*this)}, {"mac", mac}, {"mark_mac", mark_mac}});
  return to_text(json, 2) + "\n";
}

std::string Manifest::mac_under(const Secret& key) const {
  const std::string hash = to_hex(Sha256().add(to_text(*this)).finish());
  return to_hex(key.derive(fmt::format("pqrsa run mac 2\nmanifest={}\n", hash)).bytes);
}

std::string Manifest::new_id() { return random_hex(kIdBytes); }

bool Manifest::began_unsigned() const { return is_hex(id, kUnsignedIdBytes); }

}  // namespace pqrsa
