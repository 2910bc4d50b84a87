// What an audit has shown.
#pragma once

#include <map>

#include "factoring/audit_plan.h"

namespace pqrsa {

// Divisors of N, each with the method that found it first.
using Findings = std::map<mpz_class, std::string>;

// `plan` has the curves that were tried. Throws WrongResult if a finding does not divide N.
// A factor of more than `most_shown_bytes`, which only a root can be, is given by its length alone.
Json verdict_of(mpz_class n, Findings findings, const AuditPlan& plan, u64 most_shown_bytes = 32 * kMiB);

// Each factor on a line of its own, in decimal; or else what is ruled out.
std::string format_verdict(const Json& verdict);

// Throws an Error with Status::kRejected if N is prime or has a factor.
void reject_if_broken(const Json& verdict);

}  // namespace pqrsa
