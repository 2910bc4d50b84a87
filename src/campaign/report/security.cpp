#include "campaign/report/security.h"

#include <fmt/format.h>

#include <cmath>

#include "base/json.h"
#include "base/units.h"
#include "storage/formats/key_file.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

constexpr double kWholeBelow = 0x1p63;

constexpr std::array kUnmodelled{
    "A qubit operation counts as one bit operation, with nothing for reversibility, error correction or "
    "memory.",
    "Shor's algorithm is as the paper has it. Ekera and Hastad shorten its exponent, for two primes.",
    "Regev's algorithm does less work in each run, and needs more runs (Ekera and Gartner, arXiv "
    "2405.14381).",
    "Gates can be traded for qubits: Gidney needs far fewer qubits, and more gates (arXiv 2505.15917).",
    "The Jacobi circuit splits off repeated primes with nearly linear gates (arXiv 2412.12558), so those get "
    "no estimate.",
    "Time is not limited. Grover's iterations are serial, so a limit would favour the other attacks.",
    "Only factoring is counted, and no attack on short exponents, chosen primes or the implementation."};

double rounded_down(double cost_log2) { return std::floor(10 * cost_log2) / 10; }

// Any key of ordinary size may have come from PEM, and only its key.sec shows that it did not.
std::string why_primes_are_unknown(const fs::path& path, const KeyInfo& info) {
  for (const fs::path& other : {path, folder_of(path) / kSecretKeyFile}) {
    try {
      const SecretKey key = SecretKey::open(other);
      if (key.info() == info)
        return key.holds_primes()
                   ? "it was imported, so nothing shows that its primes are random and of one length"
                   : "";
    } catch (const Error& error) {
      if (error.status() == Status::kStopped) throw;
    }
  }
  return info.params.is_ordinary() ? "a short key may have been imported, and without its key.sec nothing "
                                     "shows that its primes are random and of one length"
                                   : "";
}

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

SecurityEstimate SecurityEstimate::of_file(const fs::path& path) {
  const KeyInfo info = read_key_info(path);
  SecurityEstimate estimate = of(info.params);
  if (estimate.why_none.empty()) estimate.why_none = why_primes_are_unknown(path, info);
  return estimate;
}

std::string SecurityEstimate::summary() const {
  return why_none.empty() ? Attacks(key).summary() : "no estimate, since " + why_none;
}

Json SecurityEstimate::json() const {
  const auto if_covered = [&](const Json& value) { return why_none.empty() ? value : Json(); };
  const Attacks attacks(key);
  Json json{{"key_bytes", count_json(std::ceil(key.modulus_bits / 8))},
            {"primes", count_json(key.primes)},
            {"prime_bits", key.prime_bits},
            {"within_limits", key.modulus_bits <= real(kMostKeyBits)},
            {"cheapest", if_covered(attacks.cheapest().id)},
            {"security_log2", if_covered(attacks.cheapest().cost_log2)},
            {"summary", summary()},
            {"left_out", kUnmodelled}};
  for (const Attack& attack : attacks.all) {
    json[attack.id + "_log2"] = if_covered(attack.cost_log2);
    json["assumptions"][attack.id] = if_covered(attack.assumptions);
  }
  return json;
}

std::string SecurityEstimate::text() const {
  if (!why_none.empty()) return fmt::format("For this {} there is {}.\n", describe(key), summary());
  const Attacks attacks(key);
  Table table{.title = "Estimated costs of factoring a " + describe(key),
              .columns = {{"Attack", false}, {"Operations"}, {"On", false}, {"Assumptions", false}}};
  for (const Attack& attack : attacks.all) {
    table.rows.push_back({attack.name, fmt::format("2^{:.1f}", rounded_down(attack.cost_log2)),
                          attack.quantum ? "qubits" : "bits", attack.assumptions});
  }
  std::string text = fmt::format("{}\nCheapest: {}.\n", table.text(), attacks.summary());
  if (key.modulus_bits > real(kMostKeyBits))
    text += fmt::format("pqrsa cannot make this key: its largest is {}.\n", format_size(kMostKeyBits / 8));
  text += "\nWhat the model leaves out:\n";
  for (const char* line : kUnmodelled) text += fmt::format("  {}\n", line);
  return text;
}

}  // namespace pqrsa
