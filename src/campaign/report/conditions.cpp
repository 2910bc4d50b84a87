#include "campaign/report/conditions.h"

#include <mntent.h>

#include "base/units.h"
#include "jobs/key_use/key_math.h"
#include "jobs/kinds/kinds.h"

namespace pqrsa {
namespace {

// A mount is listed after any that it hides.
std::string filesystem_type(const fs::path& dir) {
  std::error_code unreadable;
  const std::string path = fs::weakly_canonical(dir, unreadable) / "";
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "r"), endmntent);
  std::string type;
  while (const mntent* mount = mounts ? getmntent(mounts.get()) : nullptr) {
    if (path.starts_with((fs::path(mount->mnt_dir) / "").native())) type = mount->mnt_type;
  }
  return type;
}

}  // namespace

JobConditions JobConditions::of(const RunView& run, const Settings& settings, StoredSettings given) {
  given["threads"] = std::to_string(settings.threads);
  given["memory"] = format_size(settings.memory_bytes);
  return {std::move(given), settings.memory_bytes, filesystem_type(run.dir()), key_params_of(run)};
}

std::optional<Document> key_params_of(const RunView& run) {
  if (kind_of(run).makes_key()) return run.manifest().params;
  if (!kind_of(run).key) return std::nullopt;
  const auto use = run.manifest().params.as<KeyUse>();
  try {
    const KeyInfo info = read_key_info(use.key);
    return info.fingerprint == use.fingerprint ? std::optional(document_of(info.params)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace pqrsa
