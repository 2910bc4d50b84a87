#include "factoring/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/units.h"

namespace pqrsa {
namespace {

u64 bits_of(const mpz_class& x) { return bit_length(limbs_of(x)); }

}  // namespace

// In rising order, so a product that one attempt could not split loses the primes that others found alone.
Json verdict_of(mpz_class n, Findings findings, const AuditPlan& plan, u64 most_shown_bytes) {
  Json verdict{{"modulus_bits", bits_of(n)},
               {"factor_bits", plan.factor_bits},
               {"probability", plan.chance()},
               {"curves", plan.curves},
               {"b1", plan.b1},
               {"b2", plan.b2}};
  const mpz_class whole = n;
  Json& factors = verdict["factors"] = Json::array();
  const auto take = [&](const mpz_class& factor, const std::string& method) {
    const u64 power = mpz_remove(n.get_mpz_t(), n.get_mpz_t(), factor.get_mpz_t());
    factors.push_back({{"factor", bits_of(factor) <= 8 * most_shown_bytes ? Json(factor.get_str()) : Json()},
                       {"bits", bits_of(factor)},
                       {"power", power},
                       {"prime", is_known_prime(factor)},
                       {"method", method}});
  };
  findings.erase(whole);
  for (const auto& [found, method] : findings) {
    const mpz_class part = gcd(found, n);
    if (part != found && whole % found != 0)
      throw WrongResult("a factor that was found does not divide the modulus");
    if (part != 1) take(part, method);
  }
  const bool prime = is_known_prime(n);
  if (prime && n != whole && bits_of(n) <= kMostFactorBits) take(mpz_class(n), "division");
  verdict["cofactor_bits"] = n == 1 ? 0 : bits_of(n);
  verdict["cofactor_prime"] = bits_of(n) <= kMostTestedBits ? Json(prime && n != 1) : Json();
  return verdict;
}

std::string format_verdict(const Json& verdict) {
  std::string text;
  for (const Json& factor : verdict.at("factors")) {
    text += factor.at("factor").is_null()
                ? fmt::format("A factor of {} bits, to the power {}, is too long to print.\n",
                              format_count(factor.at("bits")), factor.at("power").get<u64>())
                : factor.at("factor").get<std::string>() + "\n";
  }
  if (!text.empty() || verdict.at("cofactor_prime") == true) return text;
  text = fmt::format("No factor is found. Trial division rules out any of up to {} bits.\n", kTrialBits);
  if (verdict.at("curves") == 0) return text;
  return text +
         fmt::format(
             "A factor of up to {} bits is ruled out with probability {:.2f}%: the chance that rho, p - 1, "
             "p + 1 and\n{} curves with B1 = {} and B2 = {} find a random prime of that size, by the model "
             "of ECM.\n",
             verdict.at("factor_bits").get<u64>(),
             std::floor(1e4 * verdict.at("probability").get<double>()) / 100,
             format_count(verdict.at("curves")), format_count(verdict.at("b1")),
             format_count(verdict.at("b2")));
}

void reject_if_broken(const Json& verdict) {
  constexpr const char* kHint = "do not use it as a key";
  const Json &factors = verdict.at("factors"), &prime = verdict.at("cofactor_prime");
  if (factors.empty() && prime == true) throw Error(Status::kRejected, "the modulus is prime", kHint);
  if (factors.empty()) return;
  std::set<std::string> methods;
  for (const Json& factor : factors) methods.insert(factor.at("method").get<std::string>());
  const u64 left = verdict.at("cofactor_bits");
  const char* kind = prime.is_null() ? "number" : prime == true ? "prime" : "composite";
  throw Error(Status::kRejected,
              fmt::format("found {} factor{}, by {}; {} is left", format_count(factors.size()),
                          factors.size() > 1 ? "s" : "", fmt::join(methods, ", "),
                          left == 0 ? "nothing" : fmt::format("a {} of {} bits", kind, format_count(left))),
              kHint);
}

}  // namespace pqrsa
