#include "forecast/key_life.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/units.h"
#include "formats/table.h"

namespace pqrsa {
namespace {

constexpr std::array kLifeWork{JobWork::kKeygen, JobWork::kPublic, JobWork::kPrivate};

Proposal doing(Proposal proposal, JobWork work) {
  proposal.work = work;
  return proposal;
}

Proposal with_scratch(Proposal proposal, u64 bytes) {
  proposal.settings.scratch_bytes = bytes;
  return proposal;
}

u64 most_scratch(const Proposal& proposal) {
  return proposal.cluster.quota_bytes != 0 ? proposal.cluster.quota_bytes : proposal.settings.scratch_bytes;
}

std::optional<Error> misfit(const Proposal& proposal, const std::vector<Rates>& rates) {
  try {
    require_affordable(proposal, require_fit(proposal, rates).total().time().core_seconds / 3600);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return error;
  }
}

std::optional<Forecast::Stage> total_without_quotas(Proposal proposal, const std::vector<Rates>& rates) {
  proposal.cluster.quota_bytes = 0;
  proposal.cluster.max_files = UINT64_MAX;
  try {
    return Forecast::Stage::of(require_fit(proposal, rates).total());
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return std::nullopt;
  }
}

// The least, the user's own limits, and one between the least and all that the job would take.
std::vector<KeyLife::Budget> budgets_for(const Proposal& proposal, const std::vector<Rates>& rates) {
  const std::optional<Forecast::Stage> ample = total_without_quotas(with_scratch(proposal, 0), rates);
  if (!ample) return {};
  std::vector<KeyLife::Budget> budgets{{0, ample->scratch_bytes, ample->seconds, ample->core_hours}};
  const u64 least = proposal.least_scratch_bytes() * 101 / 100;  // So that it holds when it is rounded.
  const auto between = static_cast<u64>(std::sqrt(real(least) * real(ample->scratch_bytes)));
  for (const u64 bytes : std::set<u64, std::greater<>>{least, between, proposal.cluster.quota_bytes,
                                                       proposal.settings.scratch_bytes}) {
    if (bytes < least || bytes >= ample->scratch_bytes) continue;
    if (const auto total = total_without_quotas(with_scratch(proposal, bytes), rates))
      budgets.push_back({bytes, total->scratch_bytes, total->seconds, total->core_hours});
  }
  return budgets;
}

}  // namespace

bool can_be_made_and_used(const Proposal& keygen, const std::vector<Rates>& rates) {
  return std::none_of(kLifeWork.rbegin(), kLifeWork.rend(), [&](JobWork work) {
    const auto fails = [&](u64 scratch) {
      return misfit(with_scratch(doing(keygen, work), scratch), rates).has_value();
    };
    // Products that fit in memory take less than the least budget allows for.
    return (keygen.cluster.quota_bytes == 0 || fails(0)) && fails(most_scratch(keygen));
  });
}

std::optional<u64> largest_key_bytes(const Proposal& keygen, const std::vector<Rates>& rates) {
  const bool bounded = most_scratch(keygen) != 0 || (keygen.cluster.max_core_hours != 0 && !rates.empty());
  if (!bounded || keygen.params.modulus_bits != 0 || keygen.params.crt_bits != 0) return std::nullopt;
  const auto sized = [&](u64 bytes) {
    Proposal proposal = keygen;
    proposal.params.primes = keygen.params.primes_within(8 * bytes / keygen.params.prime_bits);
    proposal.modulus_bits = 0;
    return proposal;
  };
  const u64 room = most_scratch(keygen) != 0 ? most_scratch(keygen) : UINT64_MAX;
  std::vector<u64> sizes;
  for (u64 bytes = kMostKeyBits / 8; bytes >= 16 * kKiB; bytes -= std::bit_floor(bytes - 1) / 16) {
    if (bytes <= room) sizes.push_back(bytes);
  }
  const auto too_large = [&](u64 bytes) { return !can_be_made_and_used(sized(bytes), rates); };
  // The answer is usually the largest that the least budget allows, and trying that first saves time.
  const auto guess = std::ranges::partition_point(
      sizes, [&](u64 bytes) { return doing(sized(bytes), JobWork::kPrivate).least_scratch_bytes() > room; });
  const auto found = guess == sizes.end() || !too_large(*guess)
                         ? std::partition_point(sizes.begin(), guess, too_large)
                         : std::partition_point(guess + 1, sizes.end(), too_large);
  return found == sizes.end() ? std::nullopt : std::optional(*found);
}

std::string about_largest_key(const Proposal& keygen, std::optional<u64> bytes) {
  if (!bytes) return "";
  // A size of five significant bits is a whole number of the next smaller unit.
  const u64 unit = *bytes % kGiB == 0 ? kGiB : (*bytes % kMiB == 0 ? kMiB : kKiB);
  return fmt::format("the largest key that can be made and used is key_size = \"{}{}\"{}", *bytes / unit,
                     unit == kGiB ? "GiB" : (unit == kMiB ? "MiB" : "KiB"),
                     keygen.cluster.quota_bytes != 0 ? ", which may need scratch set to the quota" : "");
}

KeyLife KeyLife::of(const Proposal& keygen, const std::vector<Rates>& rates) {
  KeyLife all{.largest_key_bytes = pqrsa::largest_key_bytes(keygen, rates)};
  for (const JobWork work : kLifeWork) {
    const Proposal proposal = doing(keygen, work);
    const std::optional<Error> error = misfit(proposal, rates);
    all.life.push_back({.job = proposal.job_name(),
                        .fits = !error,
                        .problem = error ? std::optional<std::string>(error->what()) : std::nullopt,
                        .hint = error ? std::optional(error->hint()) : std::nullopt,
                        .total = total_without_quotas(proposal, rates),
                        .least_scratch_bytes = proposal.least_scratch_bytes(),
                        .budgets = budgets_for(proposal, rates),
                        .big_node = BigNodeChoice::of(proposal, rates)});
  }
  return all;
}

std::string KeyLife::text(const Proposal& keygen) const {
  Table jobs{
      .title = "The key's whole life. Signing costs as much as decrypting, and verifying as encrypting.",
      .columns = {{"Job", false}, {"Core-hours"}, {"Time"}, {"Scratch"}, {"Files"}, {"Fits", false}}};
  Table less{.title = "What less scratch costs",
             .columns = {
                 {"Job", false}, {"scratch ="}, {"Held"}, {"Time"}, {"Core-hours"}, {"Slower"}, {"", false}}};
  std::string choices;
  for (const Work& work : life) {
    if (work.big_node && &work != &life.front()) choices += work.big_node->text(work.job);
    jobs.rows.push_back({work.job, "", "", "over " + format_size(work.least_scratch_bytes), "", "no"});
    if (const auto& total = work.total) {
      jobs.rows.back() = {work.job,
                          format_amount(total->core_hours),
                          format_duration(total->seconds),
                          format_size(total->scratch_bytes),
                          format_count(total->files),
                          work.fits ? "yes" : "no"};
    }
    for (const Budget& budget : work.budgets) {
      const u64 quota = keygen.cluster.quota_bytes;
      less.rows.push_back(
          {work.job, budget.scratch == 0 ? "not set" : format_size(budget.scratch),
           format_size(budget.scratch_bytes), format_duration(budget.seconds),
           format_amount(budget.core_hours), fmt::format("{:.2f}x", budget.seconds / work.budgets[0].seconds),
           quota != 0 && std::max(budget.scratch, budget.scratch_bytes) > quota ? "over the quota" : ""});
    }
  }
  std::string text = fmt::format(
      "{}{}\n{}\nBeside scratch, key.pub and each ciphertext or signature take {}.\n", jobs.text(),
      choices.empty() ? "" : "\n" + choices, less.text(), format_size(keygen.params.key_bytes()));
  if (largest_key_bytes) text += "On this cluster, " + about_largest_key(keygen, largest_key_bytes) + ".\n";
  return text;
}

void KeyLife::require_fit(const Proposal& keygen) const {
  const auto fails = [](const Work& work) { return !work.fits; };
  if (std::ranges::none_of(life, fails)) return;
  const bool made = life.front().fits;
  const Work& work = made ? *std::find_if(life.rbegin(), life.rend(), fails) : life.front();
  std::string hint = work.hint.value_or("");
  if (largest_key_bytes && *largest_key_bytes < keygen.params.key_bytes())
    hint += "; " + about_largest_key(keygen, largest_key_bytes);
  throw Error(Status::kUsage,
              (made ? fmt::format("this key could be made, but not used. To {}, ", work.job) : "") +
                  work.problem.value_or(""),
              hint + (made ? "; to plan only the making, add --job keygen" : ""));
}

}  // namespace pqrsa
