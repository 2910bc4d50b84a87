#include "engine/task.h"

#include "base/error.h"

namespace pqrsa {

Nodes::Nodes(std::initializer_list<Node> nodes)
    : Nodes(nodes.size(),
            [list = std::make_shared<const std::vector<Node>>(nodes)](u64 i) { return (*list)[i]; }) {}

Nodes::Nodes(u64 count, std::function<Node(u64)> make) { ranges_.emplace_back(count, std::move(make)); }

Nodes Nodes::operator+(const Nodes& more) const {
  Nodes both = *this;
  both.ranges_.insert(both.ranges_.end(), more.ranges_.begin(), more.ranges_.end());
  return both;
}

u64 Nodes::size() const {
  u64 size = 0;
  for (const auto& range : ranges_) size += range.first;
  return size;
}

Node Nodes::operator[](u64 index) const {
  CHECK(index < size());
  auto range = ranges_.begin();
  for (; index >= range->first; ++range) index -= range->first;
  return range->second(index);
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
  return task.place == Place::kAnywhere || (task.place == Place::kBigNode ? big : !big_only);
}

}  // namespace pqrsa
