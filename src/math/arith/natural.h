// Non-negative integers as limbs, with 64-bit sizes, and their linear-time operations.
#pragma once

#include <gmpxx.h>

#include "base/buffer.h"
#include "base/types.h"

namespace pqrsa {

static_assert(std::is_same_v<mp_limb_t, u64> && sizeof(mp_size_t) == 8);

using Natural = Buffer<u64>;  // May have zero limbs on top.

constexpr mp_size_t mp_size(u64 limbs) { return static_cast<mp_size_t>(limbs); }

// x without its high zero limbs.
ConstLimbs trimmed(ConstLimbs x);
u64 bit_length(ConstLimbs x);
int compare(ConstLimbs a, ConstLimbs b);

// Limbs [first, first + count) of x, as far as x reaches.
ConstLimbs clipped(ConstLimbs x, u64 first, u64 count = UINT64_MAX);

// out = x mod 2^(64 * out.size()).
void assign(Limbs out, ConstLimbs x);
Natural copy_of(ConstLimbs x);

// These return the carry or borrow. `b` must not be longer than `a`.
u64 add_to(Limbs a, ConstLimbs b);
u64 subtract_from(Limbs a, ConstLimbs b);

// mpz holds at most 2^37 bits: these are for numbers of about a prime's size.
mpz_class to_mpz(ConstLimbs x);
ConstLimbs limbs_of(const mpz_class& x);  // Of its absolute value.

}  // namespace pqrsa
