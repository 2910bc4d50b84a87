#include "engine/integers/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/clock.h"
#include "base/units.h"

namespace pqrsa {
namespace {

// Holds the Unix time at which the run began to wait for the large-memory node. It goes when that node comes.
constexpr const char* kWaitFile = "work/big-node-wait";
// What that node turned out to hold, for runs that were not told.
constexpr const char* kCapacityFile = "work/big-node-memory";
// And what an ordinary one holds, for a job of that node alone.
constexpr const char* kOrdinaryFile = "work/ordinary-memory";
constexpr const char* kShapeFile = "work/tree-shape";

// A job with many small products that no meter counts does not announce each.
constexpr u64 kStatedScratchBytes = kGiB;

struct PlanFile {
  TilePlan plan;
  std::string digest;
  u64 scratch_bytes = 0;
};
PQRSA_RECORD(PlanFile, plan, digest, scratch_bytes)

template <class... Numbers>
bool read_numbers(const fs::path& path, Numbers&... numbers) {
  std::istringstream text(read_note(path).value_or(""));
  return static_cast<bool>((text >> ... >> numbers));
}

void post(const fs::path& path, const std::string& line) {
  make_folders(path.parent_path());
  replace_text(path, line + "\n", Access::kUmask);
}

// Nothing unless there is a whole one of this scheme.
std::optional<TilePlan> read_plan(const fs::path& run_dir, const std::string& product) {
  const auto file = Document::read<PlanFile>(read_note(run_dir / TileNames::plan_of(product)).value_or(""));
  if (file && file->plan.scheme == TilePlan{}.scheme && file->digest == file->plan.digest())
    return file->plan;
  return std::nullopt;
}

class RunPlanStore : public PlanStore {
 public:
  RunPlanStore(fs::path dir, double ends_at, bool is_helper)
      : dir_(std::move(dir)), ends_at_(ends_at), is_helper_(is_helper) {}

  bool has_begun(const std::string& product) const override {
    return seems_to_exist(dir_ / TileNames::all_of(product)) || seems_to_exist(dir_ / steps_of(product));
  }

  void leave_for_tiles(const std::string& product) const override {
    make_folders(dir_ / TileNames::all_of(product));
  }

  std::optional<double> end_of_wait(double wait_seconds) const override {
    double since = 0;
    if (!read_numbers(dir_ / kWaitFile, since))
      post(dir_ / kWaitFile, std::to_string(since = std::floor(unix_seconds())));
    return unix_seconds() < since + wait_seconds ? std::optional(since + wait_seconds) : std::nullopt;
  }

  std::optional<TilePlan> settle_plan(const Planner& planner, const Task& whole,
                                      const ProductSizes& sizes) const override {
    const std::optional<TilePlan> stored = read_plan(dir_, whole.name);
    if (stored && planner.can_follow(*stored, sizes)) return stored;
    const std::optional<TilePlan> plan = PlanStore::settle_plan(planner, whole, sizes);
    const fs::path path = dir_ / TileNames::plan_of(whole.name);
    if (file_exists(path)) FolderCatalog(dir_).remove(TileNames::all_of(whole.name));
    if (!plan) return plan;
    announce(whole, *plan);
    post(path, Document(PlanFile{*plan, plan->digest(), plan->scratch_bytes()}).text(2));
    return plan;
  }

  ExchangeHistory history(const std::string& product) const override {
    ExchangeHistory history{.seconds_left = ends_at_ - steady_seconds()};
    for (const fs::path& path : list_folder(dir_ / TileNames::all_of(product))) {
      const std::string name = path.filename();
      history.attempts += name.starts_with(TileNames::kAttempt) ? 1 : 0;
      history.trouble = history.trouble || name == TileNames::kTrouble;
      history.in_files =
          history.in_files || (path == dir_ / TileNames::plan_of(product) && read_plan(dir_, product));
    }
    return history;
  }

  // Of small products, only the first that goes a way for a reason is told.
  void tell(const Task& whole, const ProductSizes& sizes, const TileRoute& way) const override {
    const u64 bytes = sizes.product_limbs * kLimbBytes;
    if (way.why.empty() ||
        !told_.insert(way.text() + (bytes >= kStatedScratchBytes ? whole.name : "")).second)
      return;
    say(fmt::format("{}: the tiles of a product of {} go {}", whole.name, format_size(bytes), way.text()));
  }

  bool has(const std::string& name, bool /*otherwise*/) const override { return file_exists(dir_ / name); }

  TreeShape settle_shape(TreeShape own, const std::function<bool(TreeShape)>& usable,
                         const std::string& folder) const override {
    if (TreeShape stored; read_numbers(dir_ / kShapeFile, stored.leaf_level, stored.kept_levels)) {
      if (is_helper_ || (usable(stored) && stored.leaf_level != own.leaf_level)) return stored;
      if (stored.kept_levels > own.kept_levels) FolderCatalog(dir_).remove(folder);
    }
    if (!is_helper_) post(dir_ / kShapeFile, fmt::format("{} {}", own.leaf_level, own.kept_levels));
    return own;
  }

 private:
  // A lack of space is only mentioned, since the operands' own scratch may be about to go.
  void announce(const Task& whole, const TilePlan& plan) const {
    if (whole.work == 0 && plan.scratch_bytes() < kStatedScratchBytes) return;
    const u64 free = fs::space(dir_).available;
    say(fmt::format(
        "{}: a product of {} in {} tasks of {}; it needs {} of scratch space{}", whole.name,
        format_size(plan.sizes.product_limbs * kLimbBytes), format_count(plan.all_tasks()),
        format_size(plan.memory_bytes()), format_size(plan.scratch_bytes()),
        free < plan.scratch_bytes() ? fmt::format(", and only {} is free", format_size(free)) : ""));
  }

  fs::path dir_;
  double ends_at_;
  bool is_helper_;
  mutable std::set<std::string> told_;
};

}  // namespace

Graph graph_in_run(const fs::path& run_dir, const Fleet& fleet, BigNodePolicy policy,
                   const ScratchPolicy& scratch) {
  if (const u64 bytes = most_task_bytes(fleet, true); bytes != 0) {
    post(run_dir / kCapacityFile, std::to_string(bytes));
    FolderCatalog(run_dir).remove(kWaitFile);
  } else if (policy.memory_bytes == 0) {
    read_numbers(run_dir / kCapacityFile, policy.memory_bytes);
  }
  if (const u64 bytes = most_task_bytes(fleet, false); bytes == 0) {
    read_numbers(run_dir / kOrdinaryFile, policy.ordinary_bytes);
  } else if (policy.designated) {
    post(run_dir / kOrdinaryFile, std::to_string(bytes));
  }
  const Planner planner(fleet, policy, scratch);
  planner.require_a_way();
  return {planner, std::make_shared<RunPlanStore>(run_dir, scratch.ends_at, fleet.at(0).is_helper)};
}

u64 product_progress(const fs::path& run_dir, const std::string& name, u64 work) {
  const std::optional<TilePlan> plan = read_plan(run_dir, name);
  if (!plan) return 0;
  const TileNames names{name, plan->digest()};
  const auto is_ours = [&](const fs::path& path) {
    return path.filename().string().starts_with(names.digest);
  };
  const u64 runs = std::ranges::count_if(list_folder(run_dir / parts_of(name)), is_ours);
  const u64 rows = list_folder(run_dir / names.folder(Pass::kRows)).size();
  // A pass that has begun had the whole of the one before, which may be deleted by now.
  const u64 columns =
      rows > 0 ? plan->tasks(Pass::kColumns) : list_folder(run_dir / names.folder(Pass::kColumns)).size();
  return work / plan->all_tasks() * (columns + rows + runs);
}

}  // namespace pqrsa
