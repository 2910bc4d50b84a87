// The chance that one elliptic curve finds a prime, by Dickman's function. Sizes and chances are logarithms
// to base 2, since the chances go far below the range of a double.
#pragma once

namespace pqrsa {

// Of rho(u), the share of the numbers up to x that have no prime factor above x^(1/u). u is at most 4096.
double dickman_log2(double u);

// The curve's order must have every prime factor up to B1, but for one up to B2. It has twelve torsion
// points, and so is taken to be as smooth as a random number of size p / 23.4.
double curve_chance_log2(double prime_log2, double b1_log2, double b2_log2);

}  // namespace pqrsa
