// The graph of a job. Nodes are described on demand, so the master never holds the whole of it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/record.h"
#include "base/types.h"
#include "storage/store/parcel.h"

namespace pqrsa {

// What a task does, in amounts that a forecast can price.
struct Cost {
  struct Products {
    double count;
    u64 a_limbs, b_limbs;
  };
  std::vector<Products> products;
  u64 passed_limbs = 0;  // In light passes over memory: residues, sums, packing.
  u64 hashed_limbs = 0;
  u64 sealed_limbs = 0;                   // Or opened, apart from files, whose rate includes that.
  std::map<std::string_view, u64> items;  // Of the kinds of work that only the job can price.

  u64 read_limbs = 0, written_limbs = 0;
  u64 read_files = 1, checkpoints = 0;
  u64 fetched_limbs = 0, fetched_parcels = 0;  // From the ranks that hold tiles.
  u64 pooled_bytes = 0;                        // The most that those hold of its exchange.
  std::optional<u64> held_limbs;  // What its result holds on disk, if that is not what it writes.

  u64 count(std::string_view kind) const { return items.contains(kind) ? items.at(kind) : 0; }
};

// Which workers may take a task.
enum class Placement {
  kOrdinary,  // Any but those of a job that holds only the large-memory node.
  kAnywhere,
  kBigNode,
};

// A task's part in an exchange: the tiles of one product, held by the ranks of one job instead of files.
struct ExchangeRole {
  std::string product;           // The node whose recipe has the pool_share.
  u64 tile = 0, tile_bytes = 0;  // What it leaves on its rank.
  ParcelRange inputs{.values = 0};
  bool may_spill = false;  // The plan counts on local disks.
  u64 spent_bytes = 0;  // If not zero, nothing else reads those parcels, which take this much in each tile.

  // The master sets this, and the exchange's number in `inputs`.
  std::vector<u64> holders;  // The rank of each input.
};
PQRSA_RECORD(ExchangeRole, product, tile, tile_bytes, inputs, may_spill, spent_bytes, holders)

// The kinds of step that the program plans anywhere, and those that it lets workers do. Each use of a kind
// lists it before `main`, and a test compares the two.
struct StepKinds {
  std::set<std::string_view> planned, added;

  static StepKinds& all() {
    static StepKinds kinds;
    return kinds;
  }
};
template <class Step, std::set<std::string_view> StepKinds::*List>
inline const bool kListed = (StepKinds::all().*List).insert(Step::kOperation).second;

// A pure step: whoever runs it publishes the same content under `name`. It carries all that a worker needs.
struct Task {
  std::string name;
  std::string operation;
  Document step;
  std::string stage;  // For progress and timings, with the next two.
  u64 level = 0;
  u64 work = 0;  // In the unit of the stage's meter.
  u64 memory_bytes = 0;
  Placement place = Placement::kOrdinary;
  double reserved_until = 0;  // If not zero, the Unix time at which its place is to be decided again.
  Cost cost;
  bool looks_ahead = false;  // As it ends, it can begin on another task that says so.
  bool is_leaf = false;      // Any job may take it. All others are for the job that has the top.
  bool fills_rank = false;   // It takes whatever memory its rank has.
  std::optional<ExchangeRole> exchange;
  std::vector<std::string> operands;  // The integers that it reads, if a rank may hold them.
  bool may_hold = false;              // Its results may stay on its rank.
  std::vector<std::string> unsaved;   // Those of them that are made again sooner than saved by a checkpoint.

  // The master sets these.
  bool is_foreign = false;  // Another job is at it too.
  bool stays = false;       // It must not throw BetterElsewhere.
  bool awaits_visibility =
      false;  // It waits out the whole visibility delay for a file, whatever a listing says.
  std::optional<Document> next_step;  // Of such a task, which is promised to this worker.
  bool holds = false;                 // Its results stay on its rank.
  u64 held_bytes = 0;                 // Of those, or of its tile.
  std::vector<HeldShard> held;        // Where its operands lie, but for those in files.
  HostNames hosts;                    // Of the ranks that it reads from.

  // Whether its result ends with the job.
  bool is_volatile() const { return holds || (exchange && exchange->tile_bytes != 0); }

  // A step is a record of all that one kind of task is told. It has a kOperation, a cost() and a run(),
  // and may have operands().
  template <class Step>
  Task doing(const Step& what) const {
    static_cast<void>(kListed<Step, &StepKinds::planned>);
    Task task = *this;
    task.operation = Step::kOperation;
    task.step = what;
    task.cost = what.cost();
    if constexpr (requires { what.operands(); }) task.operands = what.operands();
    return task;
  }
};
PQRSA_PARTIAL_RECORD(Task,
                     (reserved_until, cost, looks_ahead, is_leaf, fills_rank, operands, may_hold, unsaved,
                      is_foreign),
                     name, operation, step, next_step, stage, level, work, memory_bytes, place, exchange,
                     stays, awaits_visibility, holds, held_bytes, held, hosts)

struct Node;

// A sequence of nodes that are made only as they are asked for.
class Nodes {
 public:
  Nodes() = default;
  Nodes(std::initializer_list<Node> nodes);
  Nodes(u64 count, std::function<Node(u64)> make);

  // Tasks that need the same inputs, and cost the same but for the last. A forecast looks at only two.
  static Nodes alike(u64 count, std::function<Node(u64)> make);

  Nodes operator+(const Nodes& more) const;
  u64 size() const;
  Node operator[](u64 index) const;
  bool is_like_previous(u64 index) const;

  struct Series {
    u64 count;
    std::function<Node(u64)> make;
    bool alike = false;
  };
  const std::vector<Series>& runs() const { return runs_; }

 private:
  std::vector<Series> runs_;
};

// How to make a node: first the inputs, then the task or the next recipe. With neither, the inputs are all.
struct Recipe {
  Nodes inputs;
  std::optional<Task> task;
  std::function<Recipe()> then;

  bool is_top = false;  // Only the job that has the top may call `then`.

  // A recipe that `then` gives waits until that much of the room for products is free. It holds some of it
  // until its node exists.
  struct Scratch {
    u64 needed_bytes = 0, held_bytes = 0;
  } scratch;

  // If not zero, its tasks are an exchange, which takes this share of what the job's ranks can hold. Such a
  // recipe waits for that.
  double pool_share = 0;

  // Jobs that share the run each take these inputs in an order of their own, and so seldom meet.
  bool in_any_order = false;
};

struct Node {
  std::string name;
  std::function<Recipe()> recipe;
  std::function<Nodes()> spent;  // What nothing needs once this exists, and is then deleted.
  bool stored = true;            // False for one without a file: a group, or a tile that a rank holds.

  // Unless it is empty: nodes that share it take the same work, so a forecast walks below only one of them.
  std::string likeness;

  // Unless it is empty: a file or folder for what is known of one copy of this node, and is void if it is
  // made again.
  std::string checks;
};

// A node for a file or folder that is only ever deleted.
inline Node named(std::string name) { return {.name = std::move(name)}; }

// A node that needs no inputs but the given ones.
Node task_node(Task task, Nodes inputs = {}, Nodes spent = {});

// A node that exists when all of `members` do.
Node group_node(std::string name, Nodes members, Nodes spent = {});

struct WorkerInfo {
  std::string host, cpu, kernel, node_class;
  u64 threads = 1;
  u64 memory_bytes = 0;
  u64 slice_bytes = UINT64_MAX;  // The memory of the largest product that it finishes in its time slice.
  bool big = false;              // On the designated large-memory node.
  bool big_only = false;         // In a job of that node alone, which leaves the ordinary tasks to others.
  u64 local_bytes = 0;           // Its share of its node's own disk.
  bool disk_is_scratch = false;  // That disk is also the run's.
  bool is_helper = false;        // Where a job plans: it lacks the top.
  double bytes_per_second = 0;   // Of a large product, roughly.
  u64 store_bytes = 0;           // For integers. Where a job plans, the memory and the disk are without this.

  bool may_take(const Task& task) const;
  // For a task and the tiles that it holds.
  u64 tile_memory_bytes() const { return memory_bytes - slab_slack_bytes(memory_bytes, false); }
};
PQRSA_PARTIAL_RECORD(WorkerInfo, (is_helper, store_bytes), host, cpu, kernel, node_class, threads,
                     memory_bytes, slice_bytes, big, big_only, local_bytes, disk_is_scratch, bytes_per_second)

using Fleet = std::vector<WorkerInfo>;

// What each rank sets aside for integers, of its memory and of its disk.
struct StoreShares {
  double memory = 0, disk = 0;
  u64 most_scratch_bytes = UINT64_MAX;  // Of a disk that is also the run's.

  WorkerInfo applied_to(WorkerInfo worker) const;
  Fleet applied_to(Fleet fleet) const;
};

struct StoreLimits {
  u64 product_bytes = UINT64_MAX;  // What the recipes under way may hold, in any tier.
  u64 budget_bytes = UINT64_MAX;   // Of the shared filesystem.
  bool files_fit = true;           // That has room for all the integers that are needed at one time.
  // Whether a file is of use only to one way of making its integer, which an earlier job may have left off.
  bool (*is_step)(const std::string& name) = nullptr;
};

// How far one stage has come.
struct StageProgress {
  std::string stage;
  std::string unit;  // Empty if amounts mean nothing to the user.
  u64 total = 0;
  u64 done = 0;
};
PQRSA_RECORD(StageProgress, stage, unit, total, done)

}  // namespace pqrsa
