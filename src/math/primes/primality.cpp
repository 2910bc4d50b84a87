#include "math/primes/primality.h"

#include <algorithm>

#include "base/error.h"
#include "math/arith/power.h"
#include "math/kernels/kernel.h"

// FLINT defines macros that break other headers.
#include <flint/fmpz.h>

namespace pqrsa {
namespace {

// n - 1 = odd_part(n) * 2^twos(n).
u64 twos(const mpz_class& n) { return mpz_scan1(n.get_mpz_t(), 1); }
mpz_class odd_part(const mpz_class& n) { return n >> twos(n); }

// `power` is base^odd_part(n) mod n.
bool finish_strong_test(mpz_class power, const mpz_class& n) {
  if (power == 1) return true;
  for (u64 i = 0; i < twos(n); ++i, power = power * power % n) {
    if (power == n - 1) return true;
  }
  return false;
}

}  // namespace

std::vector<bool> fermat_tests_vartime(std::span<const mpz_class> numbers) {
  std::vector<Power> powers;
  for (const mpz_class& n : numbers) powers.push_back({.exponent = n - 1, .modulus = n});
  std::vector<bool> passed;
  for (const mpz_class& power : powers_vartime(2, powers)) passed.push_back(power == 1);
  return passed;
}

std::vector<bool> strong_tests_vartime(std::span<const mpz_class> numbers) {
  std::vector<Power> powers;
  for (const mpz_class& n : numbers) powers.push_back({.exponent = odd_part(n), .modulus = n});
  std::vector<mpz_class> results = powers_vartime(3, powers);
  std::vector<bool> passed(numbers.size());
  for (u64 i = 0; i < numbers.size(); ++i) {
    passed[i] = finish_strong_test(results[i], numbers[i]);
    if (passed[i]) continue;
    mpz_powm(results[i].get_mpz_t(), mpz_class(3).get_mpz_t(), powers[i].exponent.get_mpz_t(),
             numbers[i].get_mpz_t());
    passed[i] = finish_strong_test(results[i], numbers[i]);
  }
  return passed;
}

bool independent_test_vartime(ConstLimbs number) {
  fmpz_t n;
  fmpz_init(n);
  fmpz_set_mpz(n, to_mpz(number).get_mpz_t());
  const bool prime = fmpz_is_probabprime_BPSW(n) != 0;
  fmpz_clear(n);
  return prime;
}

void check_kernel() {
  constexpr u64 kExponentBits = 96;  // Short enough for GMP to give the answers at once.
  const std::vector<PowerWay> ways = power_ways();
  std::vector<Power> powers;
  for (u64 bits = kPowerLeastBits; bits <= kPowerMostBits; bits *= 2)
    std::ranges::move(sample_powers(lanes_of(ways[0]), bits, kExponentBits), std::back_inserter(powers));
  const std::vector<mpz_class> expected = powers_vartime(2, powers, PowerWay::kGmp);
  const bool right = std::all_of(ways.begin(), ways.end() - 1,
                                 [&](PowerWay way) { return powers_vartime(2, powers, way) == expected; });
  // Answers that rest on no library: 2^1279 - 1 is a Mersenne prime, and 5 times it is not prime.
  const mpz_class prime = (mpz_class(1) << 1279) - 1;
  const std::vector<mpz_class> known =
      powers_vartime(2, std::vector<Power>{{prime - 1, prime}, {5 * prime - 1, 5 * prime}}, ways[0]);
  if (!right || known[0] != 1 || known[1] == 1) {
    throw WrongResult("the " + std::string(active_kernel().name) + " kernel fails its known answers");
  }
}

}  // namespace pqrsa
