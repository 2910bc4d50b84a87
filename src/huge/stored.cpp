#include "huge/stored.h"

namespace pqrsa {

void Workshop::publish_checked(TaskContext& context, const std::string& name, ConstLimbs value,
                               const Pedigree& pedigree, Json details) const {
  if (ring.of(value) != pedigree.residue) throw WrongResult(name + " failed its residue check");
  context.publish(*write_integer(store, name, value, pedigree), std::move(details));
}

}  // namespace pqrsa
