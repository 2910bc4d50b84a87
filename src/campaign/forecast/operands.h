// What a task reads of stored integers, as both the forecast and the simulation count it.
#pragma once

#include <set>

#include "engine/scheduling/task.h"

namespace pqrsa {

std::set<std::string> operands_read(const Task& task);
// Of all those together. The rest of what it reads is files in any case.
double operand_bytes(const Task& task);
// Whether the task's result is a keystream, which its readers compute.
bool is_keystream(const Task& task);

}  // namespace pqrsa
