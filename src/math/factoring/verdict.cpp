#include "math/factoring/verdict.h"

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

std::string Verdict::text() const {
  Json json = *this;
  json.emplace("cofactor_prime", nullptr);
  for (Json& factor : json.at("factors")) factor.emplace("factor", nullptr);
  return to_text(json, 2) + "\n";
}

std::optional<Verdict> Verdict::read(const std::string& text) {
  Json json = Json::parse(text, nullptr, false);
  if (!json.contains("factors")) return std::nullopt;
  const auto drop_null = [](Json& object, const char* name) {
    if (object.contains(name) && object.at(name).is_null()) object.erase(name);
  };
  drop_null(json, "cofactor_prime");
  for (Json& factor : json.at("factors")) drop_null(factor, "factor");
  return Document::read<Verdict>(to_text(json));
}

// In rising order, so a product that one attempt could not split loses the primes that others found alone.
Verdict verdict_of(mpz_class n, FoundFactors findings, const AuditPlan& plan, u64 most_shown_bytes) {
  Verdict verdict{bits_of(n), plan.factor_bits, plan.chance(), plan.curves, plan.b1, plan.b2};
  const mpz_class whole = n;
  const auto take = [&](const mpz_class& factor, const std::string& method) {
    const u64 power = mpz_remove(n.get_mpz_t(), n.get_mpz_t(), factor.get_mpz_t());
    verdict.factors.push_back(
        {bits_of(factor) <= 8 * most_shown_bytes ? std::optional(factor.get_str()) : std::nullopt,
         bits_of(factor), power, is_known_prime(factor), method});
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
  verdict.cofactor_bits = n == 1 ? 0 : bits_of(n);
  if (bits_of(n) <= kMostTestedBits) verdict.cofactor_prime = prime && n != 1;
  return verdict;
}

std::string format_verdict(const Verdict& verdict) {
  std::string text;
  for (const FoundFactor& factor : verdict.factors) {
    text += factor.factor ? *factor.factor + "\n"
                          : fmt::format("A factor of {} bits, to the power {}, is too long to print.\n",
                                        format_count(factor.bits), factor.power);
  }
  if (!text.empty() || verdict.cofactor_prime == true) return text;
  text = fmt::format("No factor is found. Trial division rules out any of up to {} bits.\n", kTrialBits);
  if (verdict.curves == 0) return text;
  return text +
         fmt::format(
             "A factor of up to {} bits is ruled out with probability {:.2f}%: the chance that rho, p - 1, "
             "p + 1 and\n{} curves with B1 = {} and B2 = {} find a random prime of that size, by the model "
             "of ECM.\n",
             verdict.factor_bits, std::floor(1e4 * verdict.probability) / 100, format_count(verdict.curves),
             format_count(verdict.b1), format_count(verdict.b2));
}

void reject_if_broken(const Verdict& verdict) {
  constexpr const char* kHint = "do not use it as a key";
  const std::vector<FoundFactor>& factors = verdict.factors;
  const std::optional<bool> prime = verdict.cofactor_prime;
  if (factors.empty() && prime == true) throw Error(Status::kRejected, "the modulus is prime", kHint);
  if (factors.empty()) return;
  std::set<std::string> methods;
  for (const FoundFactor& factor : factors) methods.insert(factor.method);
  const u64 left = verdict.cofactor_bits;
  const char* kind = !prime ? "number" : *prime ? "prime" : "composite";
  throw Error(Status::kRejected,
              fmt::format("found {} factor{}, by {}; {} is left", format_count(factors.size()),
                          factors.size() > 1 ? "s" : "", fmt::join(methods, ", "),
                          left == 0 ? "nothing" : fmt::format("a {} of {} bits", kind, format_count(left))),
              kHint);
}

}  // namespace pqrsa
