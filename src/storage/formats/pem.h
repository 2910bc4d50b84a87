// RSA keys as PEM text, in PKCS #1 or in PKCS #8 and its public counterpart. OpenSSL reads and writes them.
#pragma once

#include <gmpxx.h>

#include <optional>
#include <string_view>

#include "math/primes/key_params.h"

namespace pqrsa {

constexpr u64 kMostPemBytes = kMiB;
constexpr std::string_view kPemParamsLabel = "pqrsa parameters: ";

struct PemKey {
  mpz_class n, e;
  std::vector<mpz_class> primes;  // None in a public key.
  // They follow the PEM block, where other programs ignore them, so that importing gives the same
  // fingerprint.
  std::optional<KeyParams> params;
};

// Throws an Error that names the limit, if OpenSSL would not use a key of this shape.
void require_within_openssl(u64 modulus_bits, u64 exponent_bits, u64 primes);

std::string format_pem_vartime(const PemKey& key, bool pkcs1);

// The RSA key that a file in PEM or DER means: its private key, or else its public key or the last
// certificate of its chain. Throws an Error that says what `source` holds instead. The numbers are not
// checked.
PemKey decode_pem(std::string bytes, const std::string& source);

}  // namespace pqrsa
