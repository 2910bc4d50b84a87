#include "engine/scheduling/task.h"

#include "base/error.h"

namespace pqrsa {

Nodes::Nodes(std::initializer_list<Node> nodes)
    : Nodes(nodes.size(),
            [list = std::make_shared<const std::vector<Node>>(nodes)](u64 i) { return (*list)[i]; }) {}

Nodes::Nodes(u64 count, std::function<Node(u64)> make) { runs_.push_back({count, std::move(make)}); }

Nodes Nodes::alike(u64 count, std::function<Node(u64)> make) {
  Nodes nodes(count, std::move(make));
  nodes.runs_[0].alike = true;
  return nodes;
}

Nodes Nodes::operator+(const Nodes& more) const {
  Nodes both = *this;
  both.runs_.insert(both.runs_.end(), more.runs_.begin(), more.runs_.end());
  return both;
}

u64 Nodes::size() const {
  u64 size = 0;
  for (const Series& run : runs_) size += run.count;
  return size;
}

Node Nodes::operator[](u64 index) const {
  CHECK(index < size());
  auto run = runs_.begin();
  for (; index >= run->count; ++run) index -= run->count;
  return run->make(index);
}

bool Nodes::is_like_previous(u64 index) const {
  auto run = runs_.begin();
  for (; index >= run->count; ++run) index -= run->count;
  return run->alike && index != 0;
}

Node task_node(Task task, Nodes inputs, Nodes spent) {
  std::string name = task.name;
  return {.name = std::move(name),
          .recipe = [recipe = Recipe{std::move(inputs), std::move(task), {}}] { return recipe; },
          .spent = [spent = std::move(spent)] { return spent; }};
}

Node group_node(std::string name, Nodes members, Nodes spent) {
  return {.name = std::move(name),
          .recipe = [members = std::move(members)] { return Recipe{.inputs = members}; },
          .spent = [spent = std::move(spent)] { return spent; },
          .stored = false};
}

bool WorkerInfo::may_take(const Task& task) const {
  if (task.memory_bytes > memory_bytes) return false;
  return task.place == Placement::kAnywhere || (task.place == Placement::kBigNode ? big : !big_only);
}

WorkerInfo StoreShares::applied_to(WorkerInfo worker) const {
  const bool has_budget = worker.disk_is_scratch && most_scratch_bytes != UINT64_MAX;
  const auto of_memory = static_cast<u64>(memory * real(worker.memory_bytes)),
             of_disk = has_budget ? 0 : static_cast<u64>(disk * real(worker.local_bytes));
  worker.store_bytes = of_memory + of_disk - std::min(of_memory, slab_slack_bytes(worker.memory_bytes, true));
  worker.memory_bytes -= of_memory;
  worker.local_bytes =
      has_budget ? std::min(worker.local_bytes, most_scratch_bytes) : worker.local_bytes - of_disk;
  return worker;
}

Fleet StoreShares::applied_to(Fleet fleet) const {
  for (WorkerInfo& worker : fleet) worker = applied_to(worker);
  return fleet;
}

}  // namespace pqrsa
