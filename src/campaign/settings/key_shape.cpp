#include "campaign/settings/key_shape.h"

#include <fmt/format.h>

#include <algorithm>

#include "campaign/settings/values.h"

namespace pqrsa {

bool is_sized(const Given& given) {
  return given.contains("key_size") || given.contains("primes") || given.contains("modulus_bits");
}

void complete_shape(Choices& choices, const Given& given) {
  KeyParams& key = choices.key;
  if (given.contains("key_size") && given.contains("modulus_bits")) {
    throw Error(
        Status::kUsage,
        fmt::format("{} and {} are both given", given.at("key_size").origin, given.at("modulus_bits").origin),
        "keep one of them");
  }
  if (choices.key_bytes) key.primes = key.primes_within(*choices.key_bytes * 8 / key.prime_bits);
  if (key.modulus_bits != 0 && key.primes == 0) {
    key.primes = given.contains("prime_bits") ? key.primes_within(ceil_div(key.modulus_bits, key.prime_bits))
                                              : std::max<u64>(2, key.powers.size());
  }
  if (key.modulus_bits != 0 && !given.contains("prime_bits"))
    key.prime_bits = ceil_div(key.modulus_bits, key.degree());
  if (choices.rebalanced && key.crt_bits == 0)
    key.crt_bits = std::max(key.least_crt_bits(), ceil_div(key.prime_bits, 4));
}

mpz_class exponent_in(const std::string& text) {
  mpz_class e;
  const bool hex = text.starts_with("0x");
  if (text.size() > kMostExponentBits || e.set_str(hex ? text.substr(2) : text, hex ? 16 : 10) != 0)
    e = count_in(text, 3, UINT64_MAX);
  return e;
}

std::vector<u64> powers_in(const std::string& text) {
  std::vector<u64> powers = parse_list(not_empty(text));
  if (std::ranges::any_of(powers, [](u64 power) { return power < 1 || power > kMostPower; }))
    throw Error(Status::kUsage, "a power is out of range",
                fmt::format("each is from 1 to {}, as in 2,1", kMostPower));
  if (powers.size() == 1) powers.push_back(1);
  if (std::ranges::all_of(powers, [](u64 power) { return power == 1; })) powers.clear();
  return powers;
}

}  // namespace pqrsa
