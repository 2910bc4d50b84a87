// `pqrsa audit`: the ring algorithms on one modulus, with their attempts as tasks.
#pragma once

#include "jobs/input_file.h"
#include "jobs/job_setup.h"
#include "jobs/number_file.h"
#include "math/factoring/audit_plan.h"

namespace pqrsa {

// The number that an audit works on: the N of a key.pub, or a file that holds only a number. This is for when
// the run is created. It reads little of a file that is not text. Throws unless the number is above 1.
u64 examine_modulus_bits(const fs::path& path, bool is_key, NumberFormat format, const RankMemory& memory);

mpz_class read_modulus(const fs::path& path, bool is_key, int base);

constexpr const char* kAuditJob = "audit";

struct Audit {
  InputFile modulus;
  bool is_key = false, stop_at_first = false, as_json = false;
  u64 modulus_bits = 0, task_attempts = 1;
  AuditPlan plan;
  int base = 0;  // As in NumberFormat.

  mpz_class read() const { return read_modulus(modulus.path, is_key, base); }
  u64 tasks() const { return ceil_div(plan.attempts(), task_attempts); }
  u64 attempts_in(u64 task) const { return std::min(task_attempts, plan.attempts() - task * task_attempts); }
  u64 thread_bytes() const { return plan.values() * ceil_div(modulus_bits, 8); }
};
PQRSA_RECORD(Audit, modulus, is_key, stop_at_first, as_json, modulus_bits, task_attempts, plan, base)

struct AuditOptions {
  fs::path file;
  bool is_key = false;
  NumberFormat format;  // Of a file that is no key.
  u64 factor_bits = 0;  // Zero asks for what fits in about a minute.
  bool stop_at_first = false, as_json = false;
};

// Measures this machine, to choose and forecast the work. `settings` has its threads and memory filled in.
// With `resumable`, the run records the file's digest.
Manifest audit_manifest(const AuditOptions& order, const Settings& settings, bool resumable);

std::string audit_forecast(const Manifest& manifest);

// Throws unless the run is the audit that was ordered.
void refuse_other_audit(const RunView& run, const AuditOptions& order);

// If the run has reached its verdict, prints it, and throws if that rejects the modulus. Without
// `as_json`, it prints as the run's first command did.
void repeat_verdict(const TrustedRun& run, std::optional<bool> as_json);

Job audit_job(const JobSetup& setup);

}  // namespace pqrsa
