// What a timing was measured with.
#pragma once

#include "base/record.h"

namespace pqrsa {

// The release and commit, the compiler, and the version of each library below mpi/.
Json build_provenance();

}  // namespace pqrsa
