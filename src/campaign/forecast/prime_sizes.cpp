#include "campaign/forecast/prime_sizes.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/units.h"
#include "math/factoring/attack_costs.h"
#include "storage/formats/table.h"

namespace pqrsa {

PrimeSizes PrimeSizes::of(double security_log2, const Proposal& keygen, RateSource& source) {
  if (const std::string why = why_no_estimate(keygen.params); !why.empty())
    throw Error(Status::kUsage, "no such key has a known security, since " + why, "ask for a plain key");
  PrimeSizes all{.security_log2 = security_log2};
  for (const u64 bits : std::set<u64>{1024, 2048, 4096, keygen.params.prime_bits}) {
    const KeyScale scale = least_key(security_log2, bits);
    Key& key = all.keys.emplace_back(Key{.prime_bits = bits,
                                         .key_bytes = std::ceil(scale.modulus_bits / 8),
                                         .within_limits = scale.modulus_bits <= real(kMostKeyBits)});
    for (const Attack& attack : Attacks(scale).all) key.attacks_log2[attack.id] = attack.cost_log2;
    if (!key.within_limits) continue;
    Proposal proposal = keygen;
    proposal.params.primes = static_cast<u64>(scale.primes);
    proposal.params.prime_bits = bits;
    proposal.params.modulus_bits = 0;
    proposal.params.validate();
    const std::vector<Rates> rates = source.scaled_rates_for(proposal);
    u64& scratch = proposal.settings.scratch_bytes;
    key.scratch = scratch = fitting_scratch(proposal).value_or(scratch);
    const KeyUseForecast life = KeyUseForecast::totals_of(proposal, rates);
    key.keygen = life.life.front().total;
    key.campaign = life.campaign;
  }
  return all;
}

std::string PrimeSizes::text() const {
  Table table{
      .title = fmt::format(
          "The smallest keys that cost every attack an estimated 2^{:g} operations, and their forecasts",
          security_log2),
      .columns = {{"Prime bits"},
                  {"Key"},
                  {"Shor"},
                  {"GEECM"},
                  {"ECM"},
                  {"NFS"},
                  {"Core-hours to make"},
                  {"Days"},
                  {"With its uses"},
                  {"Days"},
                  {"Disk"},
                  {"Fits", false}}};
  for (const Key& key : keys) {
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {std::to_string(key.prime_bits), key.key_bytes < 0x1p63
                                               ? format_size(static_cast<u64>(key.key_bytes))
                                               : fmt::format("2^{:.1f} B", std::log2(key.key_bytes))};
    for (const char* id : {"shor", "geecm", "ecm", "nfs"})
      row.push_back(fmt::format("2^{:.0f}", std::floor(key.attacks_log2.at(id))));
    if (key.keygen)
      row.insert(row.end(), {format_amount(key.keygen->core_hours), fmt::format("{:.2f}", key.keygen->days)});
    if (key.campaign)
      row.insert(row.end(),
                 {format_amount(key.campaign->core_hours), fmt::format("{:.2f}", key.campaign->days),
                  format_size(key.campaign->disk_bytes)});
    row.resize(table.columns.size() - 1);
    row.push_back(!key.within_limits ? "no: pqrsa makes at most " + format_size(kMostKeyBits / 8)
                                     : (key.campaign && key.campaign->fits ? "yes" : "no"));
  }
  return table.text() +
         "\nShor's algorithm and GEECM count qubit operations. Shorter primes leave less margin for a better "
         "GEECM or ECM;\n"
         "the paper takes 4096 bits. `pqrsa estimate` gives the attacks' assumptions, and `pqrsa plan` with "
         "--key-size\n"
         "and --prime-bits the details of one row.\n";
}

}  // namespace pqrsa
