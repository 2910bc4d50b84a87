#include "campaign/report/sizes.h"

#include <algorithm>

#include "math/primes/key_params.h"

namespace pqrsa {
namespace {

struct SizeColumns {
  std::optional<double> SizeRow::*seconds, SizeRow::*cores;
};

// The paper's encryption is RSA-KEM, which is all the arithmetic of both commands.
const std::map<std::string, SizeColumns> kSizeColumns{
    {"keygen", {&SizeRow::keygen_seconds, &SizeRow::keygen_cores}},
    {"encrypt", {&SizeRow::encrypt_seconds, &SizeRow::encrypt_cores}},
    {"encap", {&SizeRow::encrypt_seconds, &SizeRow::encrypt_cores}},
    {"decrypt", {&SizeRow::decrypt_seconds, &SizeRow::decrypt_cores}},
    {"decap", {&SizeRow::decrypt_seconds, &SizeRow::decrypt_cores}}};

std::optional<double> seconds_in(const Timings& run, const std::set<std::string>& stages) {
  std::optional<double> sum;
  for (const StageRow& row : run.stages) {
    if (stages.contains(row.stage)) sum = sum.value_or(0) + row.elapsed_seconds;
  }
  return sum;
}

}  // namespace

std::vector<SizeRow> rows_by_size(const std::vector<Timings>& runs) {
  std::vector<SizeRow> rows;
  for (const Timings& run : runs) {
    if (!run.finished || !run.key || !kSizeColumns.contains(run.job)) continue;
    const SizeColumns columns = kSizeColumns.at(run.job);
    const KeyParams key = KeyParams::from_json(run.key->json());
    const auto free = std::ranges::find_if(
        rows, [&](const SizeRow& row) { return row.key == *run.key && !(row.*columns.seconds); });
    SizeRow& row = free != rows.end() ? *free
                                      : rows.emplace_back(SizeRow{.key_bytes = key.key_bytes(),
                                                                  .prime_bits = key.prime_bits,
                                                                  .dummy = key.dummy,
                                                                  .key = *run.key});
    row.*columns.seconds = run.time.elapsed_seconds;
    row.*columns.cores = run.time.mean_cores;
    row.spread = std::max(row.spread, run.time.spread);
    if (columns.seconds != &SizeRow::decrypt_seconds) continue;
    // The paper's remainder tree includes making the product tree again.
    row.remainder_tree_seconds = seconds_in(run, {"tree", "reciprocal", "remainders"});
    row.cube_root_seconds = seconds_in(run, {"roots"});
    row.crt_tree_seconds = seconds_in(run, {"cofactors", "interpolation"});
  }
  std::ranges::stable_sort(rows, {}, &SizeRow::key_bytes);
  return rows;
}

}  // namespace pqrsa
