#include "math/factoring/audit_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/units.h"
#include "math/factoring/attack_costs.h"

namespace pqrsa {
namespace {

// 1 gives p - 1. Each other gives p + 1 for half of all primes, and -3 does for all that are 2 mod 3.
constexpr std::array<i64, 5> kDeltas{1, -3, -1, 2, 5};
constexpr u64 kRho = 0, kMinusOne = 1, kFirstCurve = 1 + kDeltas.size();
constexpr u64 kSecondStageReach = 100;
constexpr double kSetUpProducts = 400;  // A curve's parameters, its window table and the gcd.

// For rho, b2 counts its steps.
Bounds bounds_of(const AuditPlan& plan, u64 attempt) {
  const u64 times = attempt >= kFirstCurve ? 1 : plan.reach * (attempt == kMinusOne ? 4 : 1);
  return {times * plan.b1, times * (attempt == kRho ? 4 * plan.b1 : plan.b2)};
}

// `pqrsa bench curves` shows the model up to a third too hopeful, so an audit counts on less.
double curve_chance(const AuditPlan& plan) {
  constexpr double kMargin = 1.5;
  return std::exp2(curve_chance_log2(real(plan.factor_bits), std::log2(plan.b1), std::log2(plan.b2))) /
         kMargin;
}

u64 bits_of(const mpz_class& x) { return bit_length(limbs_of(x)); }

}  // namespace

AuditPlan AuditPlan::for_factors(u64 factor_bits, u64 threads) {
  constexpr u64 kLeastB1 = 32, kMostB1 = u64{1} << 24, kMostReach = 20;
  AuditPlan best{.factor_bits = std::max(factor_bits, kTrialBits)};
  double least = INFINITY;
  for (u64 b1 = kLeastB1; factor_bits > kTrialBits && b1 <= kMostB1; b1 += b1 / 8) {
    AuditPlan plan{factor_bits, b1, kSecondStageReach * b1};
    const double curves = std::ceil(-std::log(kAuditMiss) / curve_chance(plan));
    if (curves * plan.products_of(kFirstCurve) >= least) continue;
    least = curves * plan.products_of(kFirstCurve);
    best = plan;
    best.curves = static_cast<u64>(std::min(curves, 0x1p62));
    best.reach = std::clamp<u64>(best.curves / (8 * std::max<u64>(2, threads)), 1, kMostReach);
  }
  return best;
}

u64 AuditPlan::attempts() const { return curves == 0 ? 0 : kFirstCurve + curves; }

u64 AuditPlan::likeliest_first(u64 place) const {
  const u64 front = kFirstCurve + curves / 4;
  return place < front ? (place + kFirstCurve) % front : place;
}

bool AuditPlan::is_curve(u64 attempt) { return attempt >= kFirstCurve; }

std::string AuditPlan::method_of(u64 attempt) {
  return attempt == kRho ? "rho" : attempt == kMinusOne ? "p - 1" : attempt < kFirstCurve ? "p + 1" : "ECM";
}

std::vector<mpz_class> AuditPlan::factors_found(const Ring& ring, u64 attempt) const {
  const auto method = [attempt](const Ring& in, const Bounds& bounds) {
    if (attempt == kRho) return try_rho(in, bounds.b2);
    return attempt < kFirstCurve ? try_conic(in, kDeltas[attempt - kMinusOne], bounds)
                                 : try_curve(in, attempt - kFirstCurve, bounds);
  };
  return find_factors(ring, method, bounds_of(*this, attempt));
}

// The multiplier has 1.44 b1 bits. The second stage takes most primes singly, and adds a point for each step.
double AuditPlan::products_of(u64 attempt) const {
  const Bounds bounds = bounds_of(*this, attempt);
  const double last = real(bounds.b2), step = real(bounds.giant_step());
  if (attempt == kRho) return kSetUpProducts + 4 * last;
  return kSetUpProducts + 1.44 * real(bounds.b1) * (attempt < kFirstCurve ? 4.7 : 8.5) +
         0.85 * last / (std::log(last) - 1) + 2.7 * step + 16 * last / step;
}

double AuditPlan::products() const {
  if (curves == 0) return 0;
  double sum = real(curves) * products_of(kFirstCurve);
  for (u64 attempt = 0; attempt < kFirstCurve; ++attempt) sum += products_of(attempt);
  return sum;
}

double AuditPlan::longest_products() const { return curves == 0 ? 0 : products_of(kMinusOne); }

// Three for each baby step, and the rest for giant steps or the window table, and for the transform.
u64 AuditPlan::values() const {
  return curves == 0 ? 16 : 3 * bounds_of(*this, kMinusOne).giant_step() / 7 + 200;
}

double AuditPlan::chance() const {
  return curves == 0 ? 1 : -std::expm1(-real(curves) * curve_chance(*this));
}

double measure_ring_product(u64 modulus_bits) {
  gmp_randclass random(gmp_randinit_default);
  const Ring ring(random.get_z_bits(modulus_bits) | mpz_class(1) << modulus_bits | 1);
  RingValue x = ring(3), y = ring(5);
  return mean_seconds(0.1, [&] { y = square(x = x * y + y) - x; }) / 2;
}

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
