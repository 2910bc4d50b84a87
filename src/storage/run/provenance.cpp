#include "storage/run/provenance.h"

#include <gmp.h>
#include <openssl/crypto.h>

#include "storage/store/hdf5.h"
#include "version.h"

// FLINT defines macros that break other headers.
#include <flint/flint.h>

namespace pqrsa {

BuildVersions build_provenance() {
  return {PQRSA_VERSION,
          PQRSA_COMMIT,
          __VERSION__,
          gmp_version,
          FLINT_VERSION,
          hdf5_version(),
          OpenSSL_version(OPENSSL_VERSION_STRING)};
}

}  // namespace pqrsa
