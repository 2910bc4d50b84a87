#include "tests/support/seeded_randomness.h"

#include <openssl/rand.h>

#include <algorithm>
#include <optional>
#include <random>

namespace {

std::optional<std::mt19937_64> seeded;

}  // namespace

pqrsa::SeededRandomness::SeededRandomness(u64 seed) { seeded.emplace(seed); }
pqrsa::SeededRandomness::~SeededRandomness() { seeded.reset(); }

// Takes the place of OpenSSL's in the tests' program.
int RAND_priv_bytes(unsigned char* buf, int num) {
  if (!seeded) return RAND_priv_bytes_ex(nullptr, buf, static_cast<size_t>(num), 0);
  std::generate_n(buf, num, [] { return static_cast<unsigned char>(seeded.value()()); });
  return 1;
}
