// Why a job ended, and what its run needs next.
#pragma once

#include "base/error.h"
#include "base/record.h"

namespace pqrsa {

enum class Next { kWork, kBigNode, kStopped, kDone };

// It is written down as a word, which scripts read.
template <>
void json_nodes::write(Json& node, const Next& value);
template <>
void json_nodes::read(Next& value, const Json& node);

struct Ending {
  Status status = Status::kDone;
  Next next = Next::kDone;
  std::string message, hint;
  double waits_until = 0;   // For kBigNode: the Unix time after which ordinary workers may go on.
  bool unanswered = false;  // Some rank is frozen, so the others cannot leave in order.
  bool in_finish = false;   // All its tasks were done.
  bool idle = false;        // Other jobs hold all the work.

  static Ending of(const Error& error) { return {error.status(), Next::kWork, error.what(), error.hint()}; }
};

}  // namespace pqrsa
