#include "campaign/forecast/key_use_forecast.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.h"
#include "math/factoring/attack_costs.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

struct LifeJob {
  std::string name;
  u64 count = 1;
  Proposal proposal;

  u64 beside_bytes() const { return proposal.work == JobWork::kKeygen ? 0 : 2 * proposal.params.key_bytes(); }
  // What the quota leaves for its scratch. Zero is no limit.
  u64 room_bytes() const {
    const u64 quota = proposal.cluster.quota_bytes;
    return quota == 0 ? 0 : quota - std::min(quota - 1, beside_bytes());
  }
};

std::vector<LifeJob> jobs_of(const Proposal& keygen) {
  std::vector<LifeJob> jobs{{"keygen", 1, keygen}};
  for (const auto& [name, work] : {std::pair("encrypt", JobWork::kPublic),
                                   {"decrypt", JobWork::kPrivate},
                                   {"sign", JobWork::kPrivate},
                                   {"verify", JobWork::kPublic}}) {
    const auto use = keygen.cluster.uses.find(name);
    if (use == keygen.cluster.uses.end() || use->second == 0) continue;
    jobs.push_back({name, use->second, keygen});
    jobs.back().proposal.work = work;
    jobs.back().proposal.signs = use->first == "sign";
  }
  return jobs;
}

Proposal with_scratch(Proposal proposal, u64 bytes) {
  proposal.settings.scratch_bytes = bytes;
  return proposal;
}

// To eight significant bits, so that it can be typed.
u64 rounded_down(u64 bytes) { return bytes - bytes % std::max<u64>(1, std::bit_floor(bytes) / 128); }

std::string exact_size(u64 bytes) {
  for (const auto& [unit, name] : {std::pair(kGiB, "GiB"), {kMiB, "MiB"}, {kKiB, "KiB"}}) {
    if (bytes % unit == 0) return fmt::format("{}{}", bytes / unit, name);
  }
  return std::to_string(bytes);
}

// Sets `problem` if it does not fit.
std::optional<Forecast::Stage> total_within(u64 quota_bytes, Proposal proposal,
                                            const std::vector<Rates>& rates,
                                            std::optional<Error>* problem = nullptr) {
  proposal.cluster.quota_bytes = quota_bytes;
  try {
    const Forecast::Stage total = Forecast::Stage::of(require_fit(proposal, rates).total());
    require_affordable(proposal, total.core_hours);
    return total;
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    if (problem != nullptr) *problem = error;
    return std::nullopt;
  }
}

std::optional<Forecast::Stage> total_without_limits(Proposal proposal, const std::vector<Rates>& rates) {
  proposal.cluster.max_files = UINT64_MAX;
  proposal.cluster.max_core_hours = 0;
  return total_within(0, proposal, rates);
}

bool is_affordable(const Proposal& keygen, double core_hours) {
  return keygen.cluster.max_core_hours == 0 || core_hours <= real(keygen.cluster.max_core_hours);
}

// The last jobs are the likeliest not to fit.
bool campaign_fits(const Proposal& keygen, const std::vector<Rates>& rates) {
  const std::vector<LifeJob> jobs = jobs_of(keygen);
  double core_hours = 0;
  return std::all_of(jobs.rbegin(), jobs.rend(), [&](const LifeJob& job) {
    const auto total = total_within(job.room_bytes(), job.proposal, rates);
    return total && is_affordable(keygen, core_hours += real(job.count) * total->core_hours);
  });
}

Error over_the_quota(const LifeJob& job, u64 scratch_bytes) {
  const u64 least = job.proposal.least_scratch_bytes(), room = rounded_down(job.room_bytes());
  return {
      Status::kUsage,
      fmt::format(
          "the run cannot fit: it needs {} of scratch space beside {} for key.pub and a ciphertext or "
          "signature, and the quota is {}",
          format_size(scratch_bytes), format_size(job.beside_bytes()),
          format_size(job.proposal.cluster.quota_bytes)),
      least <= room
          ? fmt::format("set scratch to at most {}; from {} up it works, at the cost of time",
                        exact_size(room), format_size(least))
          : fmt::format(
                "even with scratch set it needs {} beside those: raise the quota, or choose a smaller key",
                format_size(std::min(scratch_bytes, least)))};
}

KeyUseForecast::Work work_of(const LifeJob& job, const std::vector<Rates>& rates) {
  std::optional<Error> problem;
  KeyUseForecast::Work work{.job = job.name,
                            .count = job.count,
                            .beside_bytes = job.beside_bytes(),
                            .total = total_within(job.room_bytes(), job.proposal, rates, &problem)};
  work.fits = !problem;
  if (!problem) return work;
  work.total = total_without_limits(job.proposal, rates);
  if (work.total && work.beside_bytes != 0 && job.room_bytes() != 0 &&
      work.total->scratch_bytes > job.room_bytes())
    problem = over_the_quota(job, work.total->scratch_bytes);
  work.problem = problem->what();
  work.hint = problem->hint();
  return work;
}

// The least, the user's own limits, and one between the least and all that the job would take.
std::vector<KeyUseForecast::Budget> budgets_for(const LifeJob& job, const std::vector<Rates>& rates) {
  const Proposal& proposal = job.proposal;
  const std::optional<Forecast::Stage> ample = total_without_limits(with_scratch(proposal, 0), rates);
  if (!ample) return {};
  std::vector<KeyUseForecast::Budget> budgets{{0, ample->scratch_bytes, ample->seconds, ample->core_hours}};
  const u64 least = proposal.least_scratch_bytes() * 101 / 100;  // So that it holds when it is rounded.
  const auto between = static_cast<u64>(std::sqrt(real(least) * real(ample->scratch_bytes)));
  for (const u64 bytes :
       std::set<u64, std::greater<>>{least, between, job.room_bytes(), proposal.settings.scratch_bytes}) {
    if (bytes < least || bytes >= ample->scratch_bytes) continue;
    if (const auto total = total_without_limits(with_scratch(proposal, bytes), rates))
      budgets.push_back({bytes, total->scratch_bytes, total->seconds, total->core_hours});
  }
  return budgets;
}

}  // namespace

// Products that fit in memory take less than the least budget allows for, so no budget at all may do.
std::optional<u64> fitting_scratch(const Proposal& keygen, const std::vector<Rates>& rates) {
  const u64 own = keygen.settings.scratch_bytes, room = rounded_down(jobs_of(keygen).back().room_bytes());
  if (campaign_fits(keygen, rates)) return own;
  for (const u64 bytes : {room, u64{0}}) {
    if (room != 0 && bytes != own && campaign_fits(with_scratch(keygen, bytes), rates)) return bytes;
  }
  return std::nullopt;
}

std::optional<LargestKey> LargestKey::of(const Proposal& keygen, const std::vector<Rates>& rates) {
  const u64 quota = keygen.cluster.quota_bytes, disk = quota != 0 ? quota : keygen.settings.scratch_bytes;
  const bool bounded = disk != 0 || (keygen.cluster.max_core_hours != 0 && !rates.empty());
  if (!bounded || keygen.params.modulus_bits != 0 || keygen.params.crt_bits != 0) return std::nullopt;
  const auto sized = [&](u64 key_bytes) {
    Proposal proposal = keygen;
    proposal.params.primes = keygen.params.primes_within(8 * key_bytes / keygen.params.prime_bits);
    proposal.modulus_bits = 0;
    return proposal;
  };
  std::vector<u64> sizes;
  for (u64 key_bytes = kMostKeyBits / 8; key_bytes >= 16 * kKiB;
       key_bytes -= std::bit_floor(key_bytes - 1) / 16) {
    if (disk == 0 || key_bytes <= disk) sizes.push_back(key_bytes);
  }
  std::map<u64, std::optional<u64>> tried;
  const auto too_large = [&](u64 key_bytes) {
    return !(tried[key_bytes] = fitting_scratch(sized(key_bytes), rates));
  };
  // The answer is usually the largest that the least budget allows, and trying that first saves time.
  const auto guess = std::ranges::partition_point(sizes, [&](u64 key_bytes) {
    return disk != 0 && std::ranges::any_of(jobs_of(sized(key_bytes)), [&](const LifeJob& job) {
             return job.proposal.least_scratch_bytes() > (quota != 0 ? job.room_bytes() : disk);
           });
  });
  const auto found = guess == sizes.end() || !too_large(*guess)
                         ? std::partition_point(sizes.begin(), guess, too_large)
                         : std::partition_point(guess + 1, sizes.end(), too_large);
  return found == sizes.end() ? std::nullopt : std::optional(LargestKey{*found, tried.at(*found).value()});
}

std::string LargestKey::text(const Proposal& keygen) const {
  const std::string setting =
      scratch == 0 ? ", with scratch left out" : fmt::format(", with scratch = \"{}\"", exact_size(scratch));
  return fmt::format("the largest key that can be made and used is key_size = \"{}\"{}", exact_size(bytes),
                     scratch == keygen.settings.scratch_bytes ? "" : setting);
}

KeyUseForecast KeyUseForecast::totals_of(const Proposal& keygen, const std::vector<Rates>& rates) {
  KeyUseForecast all;
  for (const LifeJob& job : jobs_of(keygen)) all.life.push_back(work_of(job, rates));
  Total sum;
  for (const Work& work : all.life) {
    if (!work.total) return all;
    sum.seconds += real(work.count) * work.total->seconds;
    sum.days += real(work.count) * work.total->days;
    sum.core_hours += real(work.count) * work.total->core_hours;
    sum.disk_bytes = std::max(sum.disk_bytes, work.total->scratch_bytes + work.beside_bytes);
  }
  sum.fits = is_affordable(keygen, sum.core_hours) && std::ranges::all_of(all.life, &Work::fits);
  all.campaign = sum;
  return all;
}

KeyUseForecast KeyUseForecast::of(const Proposal& keygen, const std::vector<Rates>& rates) {
  KeyUseForecast all = totals_of(keygen, rates);
  for (auto work = all.life.begin(); const LifeJob& job : jobs_of(keygen)) {
    work->least_scratch_bytes = job.proposal.least_scratch_bytes();
    work->budgets = budgets_for(job, rates);
    work->big_node = BigNodeChoice::of(job.proposal, rates);
    ++work;
  }
  if (const std::optional<LargestKey> largest = LargestKey::of(keygen, rates)) {
    all.largest_key_bytes = largest->bytes;
    all.largest_key_scratch = largest->scratch;
  }
  return all;
}

std::string KeyUseForecast::text(const Proposal& keygen) const {
  Table jobs{.title = "The whole campaign, one job after another. Each job's figures are for doing it once.",
             .columns = {{"Job", false},
                         {"Times"},
                         {"Core-hours"},
                         {"Time"},
                         {"Scratch"},
                         {"Disk"},
                         {"Files"},
                         {"Fits", false}}};
  Table less{.title = "What less scratch costs",
             .columns = {
                 {"Job", false}, {"scratch ="}, {"Held"}, {"Time"}, {"Core-hours"}, {"Slower"}, {"", false}}};
  std::string choices;
  for (const Work& work : life) {
    if (work.big_node && &work != &life.front()) choices += work.big_node->text(work.job);
    jobs.rows.push_back({work.job, format_count(work.count), "", "",
                         "over " + format_size(work.least_scratch_bytes), "", "", "no"});
    if (const auto& total = work.total) {
      jobs.rows.back() = {work.job,
                          format_count(work.count),
                          format_amount(total->core_hours),
                          format_duration(total->seconds),
                          format_size(total->scratch_bytes),
                          format_size(total->scratch_bytes + work.beside_bytes),
                          format_count(total->files),
                          work.fits ? "yes" : "no"};
    }
    for (const Budget& budget : work.budgets) {
      const u64 quota = keygen.cluster.quota_bytes;
      less.rows.push_back(
          {work.job, budget.scratch == 0 ? "not set" : format_size(budget.scratch),
           format_size(budget.scratch_bytes), format_duration(budget.seconds),
           format_amount(budget.core_hours), fmt::format("{:.2f}x", budget.seconds / work.budgets[0].seconds),
           quota != 0 && std::max(budget.scratch, budget.scratch_bytes) + work.beside_bytes > quota
               ? "over the quota"
               : ""});
    }
  }
  if (campaign) {
    jobs.rows.push_back({"all", "", format_amount(campaign->core_hours), format_duration(campaign->seconds),
                         "", format_size(campaign->disk_bytes), "", campaign->fits ? "yes" : "no"});
  }
  std::string text = fmt::format(
      "{}A use's disk is its scratch, key.pub, and one ciphertext or signature. Each of those two takes "
      "{}.\n{}\n{}",
      jobs.text(), format_size(keygen.params.key_bytes()), choices.empty() ? "" : "\n" + choices,
      less.text());
  if (largest_key_bytes)
    text += "\nOn this cluster, " + LargestKey{*largest_key_bytes, largest_key_scratch.value()}.text(keygen) +
            ".\n";
  return text;
}

void KeyUseForecast::require_fit(const Proposal& keygen) const {
  if (campaign && campaign->fits) return;
  const bool made = life.front().fits;
  const auto work =
      std::find_if_not(made ? life.rbegin() : life.rend() - 1, life.rend(), std::mem_fn(&Work::fits));
  std::string problem, hint = "raise that, or plan fewer uses";
  if (work == life.rend()) {
    problem =
        fmt::format("With its uses it takes about {} core-hours, and max_core_hours is {}",
                    format_amount(campaign.value().core_hours), format_count(keygen.cluster.max_core_hours));
  } else {
    problem = (made ? fmt::format("To {}, ", work->job) : "") + work->problem.value();
    // A job's own guess at a smaller key leaves out the other jobs.
    hint = largest_key_bytes && work->total && !is_affordable(keygen, work->total->core_hours)
               ? "raise the limit"
               : work->hint.value();
  }
  if (largest_key_bytes && *largest_key_bytes < keygen.params.key_bytes())
    hint += "; " + LargestKey{*largest_key_bytes, largest_key_scratch.value()}.text(keygen);
  throw Error(Status::kUsage, (made ? "this key could be made, but not used. " : "") + problem,
              hint + (made ? "; to plan only the making, add --job keygen" : ""));
}

PrimeSizes PrimeSizes::of(double security_log2, const Proposal& keygen, RateSource& source) {
  if (const std::string why = why_no_estimate(keygen.params); !why.empty())
    throw Error(Status::kUsage, "no such key has a known security, since " + why, "ask for a plain key");
  PrimeSizes all{.security_log2 = security_log2};
  for (const u64 bits : std::set<u64>{1024, 2048, 4096, keygen.params.prime_bits}) {
    const KeyScale scale = least_key(security_log2, bits);
    Key& key = all.keys.emplace_back(Key{.prime_bits = bits,
                                         .key_bytes = std::ceil(scale.modulus_bits / 8),
                                         .within_limits = scale.modulus_bits <= real(kMostKeyBits)});
    for (const Attack& attack : Attacks(scale).all) key.attacks_log2[attack.id] = attack.cost_log2;
    if (!key.within_limits) continue;
    Proposal proposal = keygen;
    proposal.params.primes = static_cast<u64>(scale.primes);
    proposal.params.prime_bits = bits;
    proposal.params.modulus_bits = 0;
    proposal.params.validate();
    const std::vector<Rates> rates = source.scaled_rates_for(proposal);
    u64& scratch = proposal.settings.scratch_bytes;
    key.scratch = scratch = fitting_scratch(proposal).value_or(scratch);
    const KeyUseForecast life = KeyUseForecast::totals_of(proposal, rates);
    key.keygen = life.life.front().total;
    key.campaign = life.campaign;
  }
  return all;
}

std::string PrimeSizes::text() const {
  Table table{
      .title = fmt::format(
          "The smallest keys that cost every attack an estimated 2^{:g} operations, and their forecasts",
          security_log2),
      .columns = {{"Prime bits"},
                  {"Key"},
                  {"Shor"},
                  {"GEECM"},
                  {"ECM"},
                  {"NFS"},
                  {"Core-hours to make"},
                  {"Days"},
                  {"With its uses"},
                  {"Days"},
                  {"Disk"},
                  {"Fits", false}}};
  for (const Key& key : keys) {
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {std::to_string(key.prime_bits), key.key_bytes < 0x1p63
                                               ? format_size(static_cast<u64>(key.key_bytes))
                                               : fmt::format("2^{:.1f} B", std::log2(key.key_bytes))};
    for (const char* id : {"shor", "geecm", "ecm", "nfs"})
      row.push_back(fmt::format("2^{:.0f}", std::floor(key.attacks_log2.at(id))));
    if (key.keygen)
      row.insert(row.end(), {format_amount(key.keygen->core_hours), fmt::format("{:.2f}", key.keygen->days)});
    if (key.campaign)
      row.insert(row.end(),
                 {format_amount(key.campaign->core_hours), fmt::format("{:.2f}", key.campaign->days),
                  format_size(key.campaign->disk_bytes)});
    row.resize(table.columns.size() - 1);
    row.push_back(!key.within_limits ? "no: pqrsa makes at most " + format_size(kMostKeyBits / 8)
                                     : (key.campaign && key.campaign->fits ? "yes" : "no"));
  }
  return table.text() +
         "\nShor's algorithm and GEECM count qubit operations. Shorter primes leave less margin for a better "
         "GEECM or ECM;\n"
         "the paper takes 4096 bits. `pqrsa estimate` gives the attacks' assumptions, and `pqrsa plan` with "
         "--key-size\n"
         "and --prime-bits the details of one row.\n";
}

}  // namespace pqrsa
