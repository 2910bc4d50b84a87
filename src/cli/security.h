// What `pqrsa estimate` prints.
#pragma once

#include "factoring/attack_costs.h"

namespace pqrsa {

Json estimate_json(const KeyScale& key);
std::string format_estimate(const KeyScale& key);

}  // namespace pqrsa
