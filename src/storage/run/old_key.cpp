#include "storage/run/old_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/bare_document.h"
#include "storage/formats/seed.h"
#include "storage/run/view.h"

namespace pqrsa {
namespace {

constexpr std::array kKeyFiles{kPublicKeyFile, kSecretKeyFile};

// Each is empty if the file does not say.
struct KeyOrigin {
  std::optional<Document> params, seed_check;
};
PQRSA_RECORD(KeyOrigin, params, seed_check)

KeyOrigin origin_in(const fs::path& path) {
  try {
    return read_header(File::open(path), Status::kUsage).fields.as<KeyOrigin>();
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return {};
  }
}

bool may_be_same_key(const fs::path& dir, const KeyParams& params, const fs::path& seed_file) {
  if (!is_piped(seed_file) && !file_exists(seed_file)) return false;
  const std::optional<Document> check = origin_in(dir / kSecretKeyFile).seed_check;
  if (check && *check != bare_document(seed_check(read_seed(seed_file)))) return false;
  return std::ranges::any_of(
      kKeyFiles, [&](const char* name) { return origin_in(dir / name).params == document_of(params); });
}

}  // namespace

void check_old_key(const fs::path& dir, const KeyParams& params, const fs::path& seed_file, bool force) {
  const auto* name =
      std::ranges::find_if(kKeyFiles, [&](const char* file) { return file_exists(dir / file); });
  if (name == kKeyFiles.end() || RunView::exists(dir)) return;
  if (params.dummy) {
    throw Error(Status::kUsage,
                fmt::format("{} already holds {}, and a rehearsal replaces no file", dir.string(), *name),
                "name a new directory");
  }
  if (!force) {
    throw Error(Status::kUsage, fmt::format("{} is not a run, and already holds {}", dir.string(), *name),
                "name a new directory, or add --force to set that key aside");
  }
  // A key is often replaced because its seed has leaked, so a seed that lies with it is not used unasked.
  const bool inherits_seed = seed_file == dir / kKeySeedFile && file_exists(seed_file);
  if (!inherits_seed && !may_be_same_key(dir, params, seed_file)) return;
  throw Error(Status::kUsage,
              fmt::format("{} may be the seed of the key in {}, and would give no new one",
                          seed_file.string(), dir.string()),
              "name a new directory, or a --seed-file that does not exist yet");
}

void set_old_key_aside(const fs::path& dir) {
  const std::string prefix = "replaced-" + random_hex(4) + "-";
  for (const char* name : kKeyFiles) {
    if (!file_exists(dir / name)) continue;
    replace_file(dir / name, dir / (prefix + name));
    say(fmt::format("the old {} is now {}", name, (dir / (prefix + name)).string()));
  }
}

}  // namespace pqrsa
