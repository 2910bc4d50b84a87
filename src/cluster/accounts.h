// What a campaign's jobs have cost and achieved, as their places' ledgers keep it.
#pragma once

#include "cluster/queue.h"

namespace pqrsa {

struct Accounts {
  const Campaign& campaign;
  const fs::path& folder;
  const RunView& run;

  // Accounts for the place's last job. With no exit status, it was killed or cancelled. `until_now` says
  // that it is the job which asks.
  void settle(Ledger& ledger, const std::string& place, std::optional<Status> status, bool until_now) const;

  // What a job of this many cores may have of the core-hour cap.
  struct Grant {
    double seconds = 0;  // Zero if too little is left.
    bool spent = false;  // And no running job will give any back.
  };
  Grant grant(const Queue& queue, u64 cores, double usable_seconds) const;
};

}  // namespace pqrsa
