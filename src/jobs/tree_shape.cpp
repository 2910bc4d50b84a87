#include "jobs/tree_shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "engine/journal.h"
#include "jobs/product_tree.h"

namespace pqrsa {
namespace {

constexpr const char* kShapeFile = "work/tree-shape";

}  // namespace

TreeShape agree_on_shape(const Planner& planner, TreeShape own,
                         const std::function<bool(TreeShape)>& usable) {
  if (!planner.scratch().bounded()) return own;
  const fs::path path = planner.run_dir() / kShapeFile;
  const std::string text = fmt::format("{} {:d}\n", own.leaf_level, own.kept);
  make_folders(path.parent_path());
  if (publish_text(path, text, Access::kUmask)) return own;
  TreeShape standing;
  if (std::istringstream(read_note(path).value_or("")) >> standing.leaf_level >> standing.kept) {
    if (usable(standing)) return standing;
    if (std::ranges::count_if(read_recent_statuses(planner.run_dir()), &JobStatus::alive) > 1) {
      throw Error(Status::kStopped,
                  "another job has cut this run's trees in a way for which this one lacks the room",
                  "join with as much --memory and --scratch as that job has, or when it has ended");
    }
    if (standing.kept && !own.kept) FolderShelf(planner.run_dir()).remove(kTreeFolder);
  }
  replace_text(path, text, Access::kUmask);
  return own;
}

}  // namespace pqrsa
