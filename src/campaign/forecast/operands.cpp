#include "campaign/forecast/operands.h"

#include "base/json.h"
#include "engine/integers/tile_tasks.h"

namespace pqrsa {

std::set<std::string> operands_read(const Task& task) {
  std::set<std::string> names(task.operands.begin(), task.operands.end());
  names.erase("");
  names.erase(task.name);
  return names;
}

// A last pass that reads its tiles from files reads little else.
double operand_bytes(const Task& task) {
  const bool reads_tiles =
      task.operation == Tile::kOperation && !task.exchange && !task.may_hold && task.cost.read_files > 1;
  return reads_tiles || operands_read(task).empty() ? 0 : real(task.cost.read_limbs * kLimbBytes);
}

bool is_keystream(const Task& task) {
  return task.operation == "measure" && !task.step.json().at("source").value("stream", "").empty();
}

}  // namespace pqrsa
