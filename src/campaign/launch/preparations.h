// How each command that is a job finds or makes its run.
#pragma once

#include "campaign/launch/invocation.h"

namespace pqrsa {

Preparation prepare_keygen(const Invocation& invocation);
Preparation prepare_resume(const Invocation& invocation);
Preparation prepare_restore(const Invocation& invocation);
Preparation prepare_check(const Invocation& invocation);   // For repair too.
Preparation prepare_submit(const Invocation& invocation);  // Continues any run, or makes a key's.
Preparation prepare_multiply(const Invocation& invocation);
Preparation prepare_primes(const Invocation& invocation);
Preparation prepare_audit(const Invocation& invocation);
Preparation prepare_key_use(const Invocation& invocation);

}  // namespace pqrsa
