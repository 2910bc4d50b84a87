#include "cli/security.h"

#include <fmt/format.h>

#include <cmath>

#include "base/json.h"
#include "base/units.h"
#include "formats/table.h"

namespace pqrsa {
namespace {

constexpr double kWholeBelow = 0x1p63;

constexpr std::array kLeftOut{
    "A qubit operation counts as one bit operation, with nothing for reversibility, error correction or "
    "memory.",
    "Shor's algorithm is as the paper has it. Later variants, such as Ekera and Hastad's and Regev's, do "
    "less work.",
    "Time is not limited. Grover's iterations are serial, so a limit would favour the other attacks.",
    "Only factoring is counted, and no attack on repeated primes, short exponents or the implementation."};

Json count_json(double count) { return count < kWholeBelow ? Json(static_cast<u64>(count)) : Json(count); }

std::string describe(const KeyScale& key) {
  if (key.modulus_bits >= kWholeBelow) {
    return fmt::format("key of 2^{:.1f} bytes, with 2^{:.1f} primes of {} bits",
                       std::log2(key.modulus_bits / 8), std::log2(key.primes), key.prime_bits);
  }
  return fmt::format("{} key of {} primes of {} bits",
                     format_size(static_cast<u64>(std::ceil(key.modulus_bits / 8))),
                     format_count(static_cast<u64>(key.primes)), key.prime_bits);
}

}  // namespace

Json estimate_json(const KeyScale& key) {
  const Attacks attacks(key);
  Json json{{"key_bytes", count_json(std::ceil(key.modulus_bits / 8))},
            {"primes", count_json(key.primes)},
            {"prime_bits", key.prime_bits},
            {"within_limits", key.modulus_bits <= real(kMostKeyBits)},
            {"cheapest", attacks.cheapest().id},
            {"security_log2", attacks.cheapest().cost_log2},
            {"summary", attacks.summary()},
            {"left_out", kLeftOut}};
  for (const Attack& attack : attacks.all) {
    json[attack.id + "_log2"] = attack.cost_log2;
    json["assumptions"][attack.id] = attack.assumptions;
  }
  return json;
}

std::string format_estimate(const KeyScale& key) {
  const Attacks attacks(key);
  Table table{.title = "Estimated costs of factoring a " + describe(key),
              .columns = {{"Attack", false}, {"Operations"}, {"On", false}, {"Assumptions", false}}};
  for (const Attack& attack : attacks.all) {
    table.rows.push_back({attack.name, fmt::format("2^{:.1f}", attack.cost_log2),
                          attack.quantum ? "qubits" : "bits", attack.assumptions});
  }
  std::string text = fmt::format("{}\nCheapest: {}.\n", table.text(), attacks.summary());
  if (key.modulus_bits > real(kMostKeyBits))
    text += fmt::format("pqrsa cannot make this key: its largest is {}.\n", format_size(kMostKeyBits / 8));
  text += "\nWhat the model leaves out:\n";
  for (const char* line : kLeftOut) text += fmt::format("  {}\n", line);
  return text;
}

}  // namespace pqrsa
