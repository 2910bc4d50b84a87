// The paper's Table 4.1, from runs with keys of several sizes.
#pragma once

#include "campaign/report/timings.h"

namespace pqrsa {

// The elapsed seconds of the jobs with one key, and the mean cores of each.
struct SizeRow {
  u64 key_bytes = 0, prime_bits = 0;
  bool dummy = false;
  std::optional<double> keygen_seconds, encrypt_seconds, decrypt_seconds;
  std::optional<double> remainder_tree_seconds, cube_root_seconds, crt_tree_seconds;  // Parts of decrypting.
  std::optional<double> keygen_cores, encrypt_cores, decrypt_cores;
  std::optional<double> spread;  // The widest of those jobs'.
  Document key;                  // It is not written down.
};
PQRSA_PARTIAL_RECORD(SizeRow, (key), key_bytes, prime_bits, dummy, keygen_seconds, encrypt_seconds,
                     decrypt_seconds, remainder_tree_seconds, cube_root_seconds, crt_tree_seconds,
                     keygen_cores, encrypt_cores, decrypt_cores, spread)

// From the smallest key up. A second run of one job with one key, as on other cores, begins another row.
std::vector<SizeRow> rows_by_size(const std::vector<Timings>& runs);

}  // namespace pqrsa
