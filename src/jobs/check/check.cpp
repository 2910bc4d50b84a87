#include "jobs/check/check.h"

#include <fmt/format.h>

#include "base/record.h"
#include "base/units.h"
#include "engine/integers/part_file.h"
#include "engine/integers/stored.h"
#include "jobs/input_file.h"
#include "jobs/keygen/product_tree.h"
#include "jobs/kinds/kinds.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

constexpr u64 kMostProblemsShown = 50;
constexpr u64 kShardsInPart = 64;

struct CheckOrder {
  std::string run, id;
  bool full = false, finished = false;
  std::optional<bool> repairs;
};
PQRSA_RECORD(CheckOrder, run, id, full, finished, repairs)

std::string findings_name(const std::string& kind, const Part& part) {
  const Document list = part.shards.empty() ? bare_document(part.place) : bare_document(part.shards);
  constexpr u64 kDigits = 24;
  return fmt::format("{}/{}/{}.h5", kWorkFolder, kind,
                     to_hex(Sha256().add(list.text()).finish()).substr(0, kDigits));
}

void list_shards(std::vector<std::string>& names, const Store& store, const std::string& folder) {
  if (folder == temporaries_of("") || folder == kDamagedFolder) return;
  for (const fs::path& path : list_folder(store.path(folder))) {
    const std::string name = folder + path.filename().string();
    std::error_code ignored;
    store.await(name);
    if (fs::is_directory(fs::symlink_status(path, ignored))) {
      list_shards(names, store, name + "/");
    } else if (path.extension() == ".h5") {
      names.push_back(name);
    }
  }
}

// Reads all of a shard, and sees that a head has its segments, and that a part file has what was written
// there.
void check_shard(const TaskEnvironment& env, const std::string& name) {
  const Store& store = env.store;
  try {
    const ShardReader shard(store, name);
    Natural piece(std::min(shard.limbs(), 8 * kMiB / kLimbBytes));
    for (u64 at = 0; at < shard.limbs(); at += piece.size())
      shard.read(piece.slice(0, std::min(piece.size(), shard.limbs() - at)), at);
    check_part_file(env, name, shard.note());
    const auto layout = shard.note().as<HeadNote>().layout.value_or(SegmentLayout{});
    for (u64 k = 0; k < layout.segments; ++k) {
      if (!store.await(layout.segment_name(name, k))) throw BadShard::missing(layout.segment_name(name, k));
    }
  } catch (const BadShard&) {
    if (file_exists(store.path(name))) throw;  // Else a job has spent it.
  }
}

class Check {
 public:
  Check(const JobSetup& setup, const CheckOrder& order)
      : target_(RunView::open(order.run)),
        secret_(RunSecret::of(target_, traits_of(target_.manifest(), setup.settings.seed_file)).secret),
        theirs_(setup.store_of(target_, secret_)),
        ours_(setup.store()),
        lost_(setup.lost),
        repairs_(order.repairs.has_value()) {
    theirs_.options.visibility_seconds = 0;  // A job may be deleting what it has spent.
    if (!kind_of(target_).makes_key()) return;
    key_.emplace(KeyLayout::of(target_), secret_, TaskEnvironment(theirs_), TaskEnvironment(ours_),
                 order.full, order.finished);
  }

  // Only the master asks. A key's products are read with their residues, and need not be read again.
  Parts parts() const {
    Parts parts = key_ ? key_->parts() : Parts();
    std::set<std::string> products;
    for (const Part& part : parts["product"])
      products.insert(TreePosition{part.place[0], part.place[1]}.name());
    std::vector<std::string> names;
    list_shards(names, theirs_, std::string(kWorkFolder) + "/");
    std::erase_if(names, [&](const std::string& name) {
      return products.contains(name) || products.contains(head_of(name));
    });
    for (u64 i = 0; i < names.size(); ++i) {
      if (i % kShardsInPart == 0) parts["shards"].emplace_back();
      parts["shards"].back().shards.push_back(names[i]);
    }
    return parts;
  }

  void perform(const std::string& kind, const Part& part, const Task& task, TaskContext& context) const {
    Findings findings;
    if (kind != "shards") {
      key_->check(findings, kind, part.place);
    } else {
      const TaskEnvironment env(theirs_);
      for (const std::string& name : part.shards) findings.attempt(name, [&] { check_shard(env, name); });
      findings.checked = part.shards.size();
    }
    context.publish(*write_shard(ours_, task.name, {}, findings));
  }

  void conclude(const Parts& parts) const {
    Findings all;
    std::map<std::string, std::vector<Findings>> by_kind;
    for (const auto& [kind, list] : parts) {
      for (const Part& part : list) {
        const Findings& findings =
            by_kind[kind].emplace_back(ShardReader(ours_, findings_name(kind, part)).note().as<Findings>());
        all.problems.insert(findings.problems.begin(), findings.problems.end());
        all.lost.insert(findings.lost.begin(), findings.lost.end());
        all.checked += findings.checked;
      }
    }
    const std::string verdict =
        key_ ? key_->conclude(all, by_kind)
             : fmt::format("{} shards are whole; the run is not finished", format_count(all.checked));
    std::string text = all.problems.empty() ? "ok: " + verdict + "\n" : "";
    u64 shown = 0;
    for (const std::string& problem : all.problems) {
      if (++shown <= kMostProblemsShown) text += problem + "\n";
    }
    const bool mends = shown != 0 && (lost_ || repairs_);
    if (mends) text += set_aside(all.lost);
    fmt::print("{}", text);
    if (!durable_of(ours_.root).empty()) replace_text(ours_.root / kCheckVerdictFile, text, Access::kUmask);
    if (shown == 0 || mends) return;
    const std::string dir = target_.dir();
    throw Error(
        Status::kRejected,
        fmt::format("{} failed its check, with {} problem{}", dir, shown, shown == 1 ? "" : "s"),
        fmt::format("`pqrsa repair {}` computes again what is lost; add --full if this check had it", dir));
  }

 private:
  // An integer goes whole, since any of its segments may be the wrong one.
  std::string set_aside(const std::set<std::string>& names) const {
    FolderCatalog catalog(theirs_.root);
    for (const std::string& name : names) {
      const std::string whole = head_of(name).empty() || !catalog.has(head_of(name)) ? name : head_of(name);
      catalog.set_aside(whole);
      catalog.remove(whole);
      catalog.remove(receipts_of(whole));
      if (lost_) lost_->push_back(whole);
    }
    return fmt::format("set aside, in {} or with .damaged added to their names; {} computes them again\n",
                       kDamagedFolder, key_ && lost_ ? "this job now" : "the next job on the run");
  }

  RunView target_;
  Secret secret_;
  Store theirs_, ours_;
  std::shared_ptr<std::vector<std::string>> lost_;
  bool repairs_;
  std::optional<KeyInspection> key_;
};

// The forecast of a check needs no graph.
struct CheckPart {
  static constexpr const char* kOperation = "check";
  std::string kind;
  Part part;

  Cost cost() const { return {}; }
  void run(const std::shared_ptr<const Check>& check, const Task& task, TaskContext& context) const {
    check->perform(kind, part, task, context);
  }
};
PQRSA_RECORD(CheckPart, kind, part)

}  // namespace

Manifest check_manifest(const RunView& target, bool full, bool repairs) {
  const fs::path& dir = target.dir();
  if (target.marked_finished()) {
    throw Error(
        Status::kUsage,
        fmt::format("{} is a finished run of {}, which keeps no shards", dir.string(), target.manifest().job),
        "its output was checked before it was delivered");
  }
  return {.job = kCheckJob,
          .params = CheckOrder{absolute_path(dir), target.manifest().id, full,
                               file_exists(dir / kPublicKeyFile) && file_exists(dir / kSecretKeyFile),
                               repairs ? std::optional(true) : std::nullopt},
          .layout = StoreLayout{}};
}

Job check_job(const JobSetup& setup) {
  const auto check = std::make_shared<const Check>(setup, setup.run.manifest().params.as<CheckOrder>());
  const auto parts = std::make_shared<Parts>();
  Job job;
  job.survey = [=, dir = setup.run.dir()] {
    if (parts->empty()) *parts = check->parts();
    StageProgress meter{.stage = "check", .unit = "parts"};
    for (const auto& [kind, list] : *parts) {
      meter.total += list.size();
      meter.done += list_folder(dir / kWorkFolder / kind).size();
    }
    return std::vector{meter};
  };
  job.goal = [parts](const Fleet&) {
    Nodes all;
    for (const auto& of_kind : *parts) {
      all = all + Nodes(of_kind.second.size(), [parts, kind = of_kind.first](u64 i) {
              const Part& part = parts->at(kind)[i];
              return task_node(Task{.name = findings_name(kind, part),
                                    .stage = "check",
                                    .work = 1,
                                    .place = Placement::kAnywhere,
                                    .is_leaf = true}
                                   .doing(CheckPart{kind, part}));
            });
    }
    return group_node("verdict", all);
  };
  job.finish = [=] { check->conclude(*parts); };
  add_steps<CheckPart>(job.operations, check);
  return job;
}

}  // namespace pqrsa
