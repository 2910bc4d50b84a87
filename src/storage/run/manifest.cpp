#include "storage/run/manifest.h"

#include <fmt/format.h>

#include <vector>

#include "base/json.h"
#include "math/primes/key_params.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

constexpr u64 kIdBytes = 20, kUnsignedIdBytes = 16;

// Covers what gives the shards their meaning, so that damage shows without the seed.
std::string digest_of(const Manifest& manifest) {
  const Json fixed{manifest.job, manifest.params.json(), manifest.layout.json(), manifest.id,
                   manifest.seed_check};
  return to_hex(Sha256().add("pqrsa run 1\n").add(to_text(fixed)).finish());
}

bool is_hex(const std::string& text, u64 bytes) {
  std::vector<u8> value(bytes);
  return from_hex(value, text);
}

}  // namespace

Document document_of(const KeyParams& params) { return Document::of_json(params.to_json()); }

Manifest Manifest::read(const fs::path& path) {
  try {
    Json json = Json::parse(read_text(path, kMiB));
    if (json.at("format") != kRunFormat && json.at("format") != kUnsignedRunFormat) {
      throw Error(Status::kUsage,
                  fmt::format("{} has run format {}", path.string(), to_text(json.at("format"))),
                  "use a newer pqrsa");
    }
    for (Json& value : json.at("settings")) {  // The first release let its user edit them.
      if (!value.is_string()) value = to_text(value);
    }
    auto manifest = json.get<Manifest>();
    visit_fields(std::type_identity<Manifest>(), manifest, [&](const char* name, auto&) { json.at(name); });
    if (manifest.format == kRunFormat) {
      manifest.mac = json.at("mac");
      manifest.mark_mac = json.at("mark_mac");
    }
    const bool id_fits =
        manifest.began_unsigned() || (manifest.format == kRunFormat && is_hex(manifest.id, kIdBytes));
    if (id_fits && json.at("digest") == digest_of(manifest)) return manifest;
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

bool is_manifest(const fs::path& path) {
  try {
    return file_exists(path) && !Manifest::read(path).id.empty();
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    return false;
  }
}

bool RunView::exists(const fs::path& dir) { return file_exists(dir / kManifestFile); }

RunView RunView::open(const fs::path& dir) {
  if (exists(dir)) return {dir, Manifest::read(dir / kManifestFile)};
  if (holds_run(dir)) {
    throw Error(Status::kUsage, dir.string() + " is not a run, but the durable directory of one",
                fmt::format("name the run, and add --durable {}", dir.string()));
  }
  throw Error(Status::kUsage, fmt::format("{} is not a run: it has no {}", dir.string(), kManifestFile),
              "check the path, which every node must see; if it was purged, add its --durable");
}

RunView RunView::find(const fs::path& path, const fs::path& durable_dir) {
  const bool names_durable = !exists(path) && holds_run(path);
  const fs::path durable = names_durable ? path : (durable_dir.empty() ? durable_of(path) : durable_dir);
  if (!names_durable) check_durable_links(path, durable);
  if (durable.empty() || !holds_run(durable)) return open(path);
  const fs::path dir = names_durable ? last_place_of_run(durable) : path;
  const Manifest kept = Manifest::read(durable / kManifestCopy);
  const bool purged = dir.empty() || !exists(dir) || open(dir).manifest().id != kept.id;
  RunView view = purged ? RunView(dir, kept) : open(dir);
  view.records_dir_ = durable;
  view.purged_ = purged;
  return view;
}

fs::path RunView::durable_dir() const {
  return records_dir_ == dir_ ? durable_of(dir_) : fs::absolute(records_dir_).lexically_normal();
}

bool RunView::marked_finished() const { return file_exists(records_dir_ / kFinishedFile); }

Store RunView::store(const Secret& secret, const std::string& job, const StoreOptions& options) const {
  return {.root = dir_,
          .secret = secret.derive(fmt::format("pqrsa store 1\nrun={}\n", manifest_.id)),
          .job = job,
          .options = options,
          .run_id = manifest_.id};
}

void RunView::require_job(const std::string& job) const {
  if (manifest_.job == job) return;
  throw Error(Status::kUsage, fmt::format("{} is a run of {}, not of {}", dir_.string(), manifest_.job, job),
              "name another directory");
}

void RunView::require_same(bool is_same, const std::string& what, const std::string& stored) const {
  if (is_same) return;
  throw Error(
      Status::kUsage,
      fmt::format("{} was created with {}{}", dir_.string(), what, stored.empty() ? "" : ": " + stored),
      fmt::format("repeat the first command, continue it with `pqrsa resume {}`, or name a new run",
                  dir_.string()));
}

void RunView::require_same_work(const Manifest& wanted) const {
  require_job(wanted.job);
  require_same(manifest_.params == wanted.params, "other settings", manifest_.params.text());
}

}  // namespace pqrsa
