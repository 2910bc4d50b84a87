// `pqrsa multiply`: the product of two files. Raw little-endian bytes are read and written in place.
#pragma once

#include <array>

#include "jobs/input_file.h"
#include "jobs/job_setup.h"
#include "jobs/number_file.h"

namespace pqrsa {

constexpr const char* kMultiplyJob = "multiply";

struct Multiplication {
  std::array<InputFile, 2> operands;
  std::array<u64, 2> bytes{};  // Without zeros on top. If either number is zero, both count as empty.
  std::string out;
  int base = 0;  // As in NumberFormat. For decimal text, `bytes` are only bounds.

  u64 limbs() const { return ceil_div(bytes[0], kLimbBytes) + ceil_div(bytes[1], kLimbBytes); }
};
PQRSA_RECORD(Multiplication, operands, bytes, out, base)

// `settings` has its memory filled in. With `resumable`, the run records the files' digests.
Manifest multiply_manifest(const fs::path& a, const fs::path& b, const fs::path& out, NumberFormat format,
                           const Settings& settings, bool resumable);

// Throws unless the run multiplies these files into `out`.
void refuse_other_operands(const RunView& run, const fs::path& a, const fs::path& b, const fs::path& out,
                           NumberFormat format);

Job multiply_job(const JobSetup& setup);

}  // namespace pqrsa
