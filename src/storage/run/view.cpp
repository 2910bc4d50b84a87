#include "storage/run/view.h"

#include <fmt/format.h>

#include "storage/run/durable.h"

namespace pqrsa {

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
