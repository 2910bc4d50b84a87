// The paper's ring algorithms (section 2), which find the small prime factors of a public N.
#pragma once

#include "math/factoring/stages.h"

namespace pqrsa {

constexpr u64 kTrialBits = 20;

// Takes the primes below 2^kTrialBits out of n, and lists them.
std::vector<mpz_class> divide_by_small_primes(mpz_class& n);

// These return a divisor of the ring's modulus, which is 1 if they find nothing.
mpz_class try_rho(const Ring& ring, u64 steps);
mpz_class try_conic(const Ring& ring, i64 delta, const Bounds& bounds);  // See ConicPoint.
mpz_class try_curve(const Ring& ring, u64 index, const Bounds& bounds);  // Throws WrongResult on a fault.

// Whether n is a probable prime. One that is too long for a quick test counts as not.
constexpr u64 kMostTestedBits = 16384;
bool is_known_prime(const mpz_class& n);

// One method with all but its bounds fixed. Lower bounds find no more than higher ones.
using Method = std::function<mpz_class(const Ring&, const Bounds&)>;

// The factors that `method` finds. It tells apart those that it finds at once, if need be with other curves,
// so that nearly all are prime.
std::vector<mpz_class> find_factors(const Ring& ring, const Method& method, const Bounds& bounds);

}  // namespace pqrsa
