// `pqrsa doctor`: each rank examines its node and the directories, and rank 0 gathers what they found.
#pragma once

#include <set>

#include "campaign/doctor/diagnosis.h"
#include "campaign/launch/invocation.h"

namespace pqrsa {

// Each finding, with the hosts that made it.
struct DoctorFindings {
  std::vector<std::pair<Finding, std::set<std::string>>> rows;

  void add(const Finding& finding, const std::string& host);
};

// Every rank calls this at once. Only one gets the findings.
std::optional<DoctorFindings> examine_allocation(const Invocation& invocation);

}  // namespace pqrsa
