// A Formula as one task.
#pragma once

#include "engine/integers/formula.h"

namespace pqrsa {

struct WholeProduct {
  static constexpr const char* kOperation = "multiply";
  Formula formula;
  std::string part;  // As in SpanTarget.

  Cost cost() const;
  std::vector<std::string> operands() const { return formula.names(); }
  void run(const TaskEnvironment& env, const Task& task, TaskContext& context) const;
};
PQRSA_RECORD(WholeProduct, formula, part)

}  // namespace pqrsa
