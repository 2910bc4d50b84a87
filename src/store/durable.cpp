#include "store/durable.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "store/run.h"

namespace pqrsa {
namespace {

// Not run.json, or the directory would pass for the run, and fill with its scratch.
constexpr const char* kManifestCopy = "manifest.json";
constexpr const char* kRunPathFile = "run-path";
constexpr std::array kLinked{kHintsFolder, kJobsFolder, kTimingsFolder};

void copy_small_file(const fs::path& from, const fs::path& to) {
  const bool shared = (fs::status(from).permissions() & fs::perms::group_read) != fs::perms::none;
  publish_text(to, read_text(from, kGiB), shared ? Access::kUmask : Access::kOwner);
}

void copy_folder(const fs::path& from, const fs::path& to) {
  make_folders(to);
  for (const fs::path& path : list_folder(from))
    (fs::is_directory(path) ? copy_folder : copy_small_file)(path, to / path.filename());
}

// A folder in the link's place is from before the run was durable, or from a task that met the purge.
void make_link(const fs::path& link, const fs::path& target) {
  make_folders(target);
  std::error_code ignored;
  if (fs::is_symlink(link, ignored) && !fs::equivalent(link, target, ignored)) unlink(link.c_str());
  for (int attempt = 0; symlink(target.c_str(), link.c_str()) != 0; ++attempt) {
    if (errno != EEXIST || attempt == 3) throw FileError("link", link, errno);
    if (fs::is_symlink(link, ignored)) return;
    copy_folder(link, target);
    const fs::path aside = temporary_beside(link);
    if (!fs::is_symlink(link, ignored) && rename(link.c_str(), aside.c_str()) == 0)
      fs::remove_all(aside, ignored);
  }
}

void refuse_other_run(const fs::path& run_dir, const fs::path& durable_dir) {
  const Json copy = Json::parse(read_text(durable_dir / kManifestCopy, kMiB), nullptr, false);
  if (copy.is_object() && copy.value("id", Json()) == Run::open(run_dir).manifest().id) return;
  throw Error(Status::kUsage,
              fmt::format("{} is the durable directory of another run than {}", durable_dir.string(),
                          run_dir.string()),
              "give each run one of its own");
}

// Else a second run that was given the same config would pass for the first, purged, and be the same key.
void refuse_other_place(const fs::path& run_dir, const fs::path& durable_dir) {
  if (!file_exists(durable_dir / kRunPathFile)) return;
  const fs::path before = read_text(durable_dir / kRunPathFile, kMiB);
  if (is_within(before, run_dir) && is_within(run_dir, before)) return;
  throw Error(
      Status::kUsage,
      fmt::format("{} is the durable directory of another run, {}", durable_dir.string(), before.string()),
      "give this run one of its own, with --durable; a new key also needs a new seed");
}

}  // namespace

fs::path durable_of(const fs::path& run_dir) {
  std::error_code ignored;
  return fs::read_symlink(run_dir / kDurableLink, ignored);
}

bool holds_run(const fs::path& durable_dir) { return file_exists(durable_dir / kManifestCopy); }

void refuse_durable_within(const fs::path& run_dir, const fs::path& durable_dir) {
  if (!is_within(durable_dir, run_dir)) return;
  throw Error(Status::kUsage, fmt::format("the durable directory {} is inside the run", durable_dir.string()),
              "choose one on storage that is not purged");
}

bool link_to_durable(const fs::path& run_dir, const fs::path& durable_dir) {
  const fs::path durable = fs::weakly_canonical(fs::absolute(durable_dir));
  const auto same = [](const fs::path& a, const fs::path& b) {
    std::error_code ignored;
    return fs::equivalent(a, b, ignored);
  };
  const auto linked = [&](const char* name) { return same(run_dir / name, durable / name); };
  if (Run::exists(run_dir) && same(run_dir / kDurableLink, durable) && std::ranges::all_of(kLinked, linked))
    return false;
  refuse_durable_within(run_dir, durable_dir);
  if (const fs::path before = durable_of(run_dir);
      !before.empty() && !same(before, durable) && holds_run(before)) {
    throw Error(Status::kUsage,
                fmt::format("{} already has the durable directory {}", run_dir.string(), before.string()),
                "name that one, or move it whole and then name its new place");
  }
  if (Run::exists(run_dir)) {
    make_folders(durable);
    if (!holds_run(durable)) copy_small_file(run_dir / kManifestFile, durable / kManifestCopy);
    refuse_other_run(run_dir, durable);
  } else {
    refuse_other_place(run_dir, durable);
  }
  // A restore leaves the record as it is, since this node may know the run by another path.
  if (Run::exists(run_dir) || !file_exists(durable / kRunPathFile))
    replace_text(durable / kRunPathFile, fs::absolute(run_dir).lexically_normal().string(), Access::kUmask);
  make_folders(run_dir);
  for (const char* name : kLinked) make_link(run_dir / name, durable / name);
  if (file_exists(run_dir / kRunSeedFile)) copy_small_file(run_dir / kRunSeedFile, durable / kRunSeedFile);
  make_link(run_dir / kDurableLink, durable);
  unlink((run_dir / kRunSeedFile).c_str());
  if (!Run::exists(run_dir)) copy_small_file(durable / kManifestCopy, run_dir / kManifestFile);
  return true;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path within = fs::relative(fs::absolute(path), fs::absolute(folder));
  return !within.empty() && *within.begin() != "..";
}

}  // namespace pqrsa
