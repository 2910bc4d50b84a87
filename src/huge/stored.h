// Integers that lie on the shared filesystem: as the master plans with them, and as a worker reads them.
#pragma once

#include "arith/natural.h"
#include "arith/residue.h"
#include "engine/job.h"
#include "store/integer.h"

namespace pqrsa {

struct Stored {
  Node node;
  u64 limbs = 0;
};

// What a head says about its integer. Both parts are carried up from the leaves, never recomputed.
struct Pedigree {
  Residue residue = ResidueRing::kOne;
  u64 origin = 0;  // The sum of a checksum of each leaf's hint.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pedigree, residue, origin)

// What every task on stored integers works with.
struct Workshop {
  Store store;
  ResidueRing ring;

  explicit Workshop(Store run_store) : store(std::move(run_store)), ring(store.secret) {}

  // Throws WrongResult, and publishes nothing, unless `value` has the residue that its pedigree gives.
  void publish_checked(TaskContext& context, const std::string& name, ConstLimbs value,
                       const Pedigree& pedigree, Json details = Json::object()) const;
};

}  // namespace pqrsa
