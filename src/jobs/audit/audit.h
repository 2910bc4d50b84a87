// `pqrsa audit`: the ring algorithms on one modulus, with their attempts as tasks.
#pragma once

#include "factoring/audit_plan.h"
#include "jobs/job_setup.h"
#include "jobs/number_file.h"

namespace pqrsa {

constexpr const char* kAuditJob = "audit";

struct AuditOrder {
  fs::path file;
  bool is_key = false;
  NumberFormat format;  // Of a file that is no key.
  u64 factor_bits = 0;  // Zero asks for what fits in about a minute.
  bool stop_at_first = false, as_json = false;
};

// Measures this machine, to choose and forecast the work. `settings` has its threads and memory filled in.
// With `resumable`, the run records the file's digest.
Manifest audit_manifest(const AuditOrder& order, const Settings& settings, bool resumable);

std::string audit_forecast(const Manifest& manifest);

// Throws unless the run is the audit that was ordered.
void refuse_other_audit(const RunView& run, const AuditOrder& order);

// If the run has reached its verdict, prints it, and throws if that rejects the modulus.
void repeat_verdict(const TrustedRun& run, bool as_json);

Job audit_job(const JobSetup& setup);

}  // namespace pqrsa
