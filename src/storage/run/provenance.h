// What a timing was measured with.
#pragma once

#include "base/record.h"

namespace pqrsa {

// The release and commit, the compiler, and the version of each library.
struct BuildVersions {
  std::string pqrsa, commit, compiler, gmp, flint, hdf5, openssl;
  std::optional<std::string> mpi;  // For the caller to fill in.
};
PQRSA_RECORD(BuildVersions, pqrsa, commit, compiler, gmp, flint, hdf5, openssl, mpi)

BuildVersions build_provenance();

}  // namespace pqrsa
