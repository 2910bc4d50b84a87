#include "run/provenance.h"

#include <gmp.h>
#include <openssl/crypto.h>

#include "base/json.h"
#include "store/hdf5.h"
#include "version.h"

// FLINT defines macros that break other headers.
#include <flint/flint.h>

namespace pqrsa {

Json build_provenance() {
  return {{"pqrsa", PQRSA_VERSION},
          {"commit", PQRSA_COMMIT},
          {"compiler", __VERSION__},
          {"gmp", gmp_version},
          {"flint", FLINT_VERSION},
          {"hdf5", hdf5_version()},
          {"openssl", OpenSSL_version(OPENSSL_VERSION_STRING)}};
}

}  // namespace pqrsa
