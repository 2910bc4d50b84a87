#include "cli/cluster_commands.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/units.h"
#include "cli/key_shape.h"
#include "cli/security.h"
#include "cluster/admission.h"
#include "cluster/deferred.h"
#include "cluster/job_hooks.h"
#include "cluster/job_script.h"
#include "cluster/submission.h"
#include "cluster/template_job.h"
#include "forecast/check_forecast.h"
#include "forecast/key_life.h"
#include "forecast/simulation.h"
#include "kernels/kernel.h"

namespace pqrsa {
namespace {

// For a forecast of nodes whose memory is left to Slurm.
constexpr u64 kUsualCoreBytes = 2 * kGiB;

struct RatesFile {
  std::optional<Rates> rates;
};
PQRSA_RECORD(RatesFile, rates)

Rates rates_in(const fs::path& path, u64 prime_bits) {
  const std::string hint =
      fmt::format("make it on such a node with `pqrsa bench rates --prime-bits {} --json`", prime_bits);
  const std::string text = read_text(path, kMiB);
  const std::optional<RatesFile> file = Document::read<RatesFile>(text);
  if (!file || !file->rates) {
    throw Error(Status::kUsage, path.string() + " is not a benchmark's JSON with rates", hint);
  }
  const Rates& rates = *file->rates;
  const auto positive = [](const std::vector<double>& all) {
    return all.size() > 1 && std::ranges::min(all) > 0;
  };
  if (!positive(rates.limb_products) || !positive(rates.sieve.limb_products) ||
      !positive({rates.sieve.test, rates.search_factor, rates.disk_per_byte, rates.test, rates.root,
                 rates.residue_per_limb, rates.empty_shard, rates.product_efficiency, rates.tile_efficiency,
                 real(rates.ranks_per_node)})) {
    throw Error(Status::kUsage, path.string() + " has rates that no machine has", hint);
  }
  if (rates.prime_bits != prime_bits)
    throw Error(Status::kUsage,
                fmt::format("{} was measured with {}-bit primes", path.string(), rates.prime_bits), hint);
  return rates;
}

// A class with no bench file has the rates of this machine. That is a login node, with other users, unless it
// is `the_cluster`.
std::vector<Rates> rates_for(const Proposal& proposal, const Settings& here, bool the_cluster,
                             double seconds) {
  const Cluster& cluster = proposal.cluster;
  std::vector<Rates> rates(cluster.classes.size());
  for (u64 i = 0; i < rates.size(); ++i) {
    if (!cluster.classes[i].bench.empty())
      rates[i] = rates_in(cluster.classes[i].bench, proposal.params.prime_bits);
  }
  std::optional<Rates> measured;
  for (Rates& each : rates) {
    if (each.prime_bits != 0) continue;
    constexpr u64 kMostThreads = 4;
    use_kernel(find_kernel(here.kernel));
    if (!measured)
      measured = Rates::measure(proposal.params.prime_bits,
                                the_cluster ? here.threads : std::min(here.threads, kMostThreads),
                                here.memory_bytes, seconds);
    each = *measured;
  }
  return rates;
}

void require_room(const Proposal& proposal, bool whole_life) {
  try {
    require_fit(proposal);
  } catch (const Error& error) {
    const std::optional<u64> largest = whole_life ? largest_key_bytes(proposal) : std::nullopt;
    if (!largest || *largest >= proposal.params.key_bytes()) throw;
    throw Error(error.status(), error.what(),
                error.hint() + "; for room alone, " + about_largest_key(proposal, largest));
  }
}

std::optional<double> preemption_in(const Invocation& invocation) {
  if (!invocation.has("--preempt-every")) return std::nullopt;
  if (!invocation.has("--simulate"))
    throw Error(Status::kUsage, "--preempt-every is only for a simulation", "add --simulate");
  const double seconds = parse_duration(invocation.argument("--preempt-every"));
  if (seconds <= 0) throw Error(Status::kUsage, "--preempt-every is zero", "give a time, such as 30m");
  return seconds;
}

Status ranks_status(const Invocation& invocation) {
  return static_cast<Status>(invocation.count("--status"));
}

}  // namespace

Status plan_command(const Invocation& invocation) {
  if (!is_sized(invocation.given) && !invocation.has("--key"))
    throw Error(Status::kUsage, "the key's size is not given", "add --key-size, such as 1TiB, or --key");
  const std::string job = invocation.argument("--job");
  const KeyInfo key =
      invocation.has("--key") ? read_key_info(invocation.argument("--key")) : KeyInfo{invocation.key};
  Proposal proposal{job == "decrypt" || job == "sign"
                        ? JobWork::kPrivate
                        : (job == "encrypt" ? JobWork::kPublic : JobWork::kKeygen),
                    key.params, invocation.settings, with_classes(invocation.cluster, invocation.classes),
                    key.modulus_bits};
  proposal.signs = job == "sign";
  const std::optional<double> preempt_seconds = preemption_in(invocation);
  proposal.params.validate();
  Cluster& cluster = proposal.cluster;
  const Settings here = with_resources(invocation.settings);
  if (cluster.classes.empty()) {
    cluster.classes.push_back({.name = "here", .cores = here.threads, .limit_seconds = INFINITY});
    proposal.settings.memory_bytes = here.memory_bytes;
    proposal.settings.visibility_seconds = here.visibility_in(".");
  }
  cluster.validate();
  for (const NodeClass& nodes : cluster.classes) {
    if (proposal.memory(nodes).bytes == 0)
      throw Error(Status::kUsage, fmt::format("[nodes.{}] has no memory", nodes.name),
                  "add it, as in memory = \"256GB\"");
  }
  if (job == "check" && invocation.has("--simulate"))
    throw Error(Status::kUsage, "a check cannot be simulated", "leave out --simulate");
  if (job != "check")
    require_room(proposal,
                 job.empty() && !invocation.has("--simulate"));  // Before the time that measuring takes.
  u64 jobs = 0;
  for (const NodeClass& nodes : cluster.classes) jobs += nodes.primes ? nodes.jobs() : 0;
  if (proposal.work == JobWork::kKeygen && jobs > cluster.most_running_jobs()) {
    say(fmt::format("max_jobs lets only {} of these {} jobs run at once; raise it, or nodes_per_job",
                    cluster.most_running_jobs(), jobs));
  }

  const std::vector<Rates> rates =
      rates_for(proposal, here, invocation.classes.empty(),
                invocation.has("--seconds") ? std::stod(invocation.argument("--seconds")) : 5);
  if (invocation.has("--simulate")) {
    const Simulation simulation = Simulation::of(proposal, rates, preempt_seconds);
    fmt::print("{}", invocation.has("--json") ? to_text(Json(simulation), 2) + "\n" : simulation.text());
    return Status::kDone;
  }
  const Forecast plan = job == "check" ? forecast_of_check(proposal, rates) : Forecast::of(proposal, rates);
  Json json = plan;
  std::string text = plan.text();
  const std::optional<KeyLife> life =
      job.empty() ? std::optional(KeyLife::of(proposal, rates)) : std::nullopt;
  if (life) {
    json.update(Json(*life));
    text += "\n" + life->text(proposal);
  }
  if (!proposal.params.dummy) {
    const Estimate estimate = invocation.has("--key") ? Estimate::of_file(invocation.argument("--key"))
                                                      : Estimate::of(proposal.params);
    json["security"] = estimate.json();
    text += fmt::format("\nSecurity: {}.\n", estimate.summary());
  }
  fmt::print("{}", invocation.has("--json") ? to_text(json, 2) + "\n" : text);
  std::fflush(stdout);
  life ? life->require_fit(proposal) : require_affordable(proposal, plan.total.core_hours);
  return Status::kDone;
}

// A small run is not worth long measuring, and no run is held up for want of a forecast.
std::optional<Forecast> quick_forecast(Proposal proposal) {
  try {
    const u64 key_bytes = proposal.params.key_bytes();
    Settings here = with_resources({});
    here.memory_bytes = std::min(here.memory_bytes, std::max(8 * kMiB, 64 * key_bytes));
    for (NodeClass& nodes : proposal.cluster.classes) {
      if (proposal.memory(nodes).bytes == 0) nodes.memory_bytes = nodes.cores * kUsualCoreBytes;
    }
    const std::vector<Rates> rates =
        rates_for(proposal, here, false, std::clamp(real(key_bytes) / real(kMiB), 0.01, 5.0));
    return Forecast::of(proposal, rates);
  } catch (const Error& error) {
    if (error.status() == Status::kStopped) throw;
    say(fmt::format("the run has no forecast to be compared with: {}", error.what()));
    return std::nullopt;
  }
}

Status stop_command(const Invocation& invocation) {
  const fs::path dir = invocation.argument("RUN");
  const std::optional<Deferred> deferred = Deferred::of(dir);
  if (deferred) {
    deferred->discard();
    fmt::print("it no longer waits for {}; repeat the submit command to go on\n", deferred->after);
  }
  if (find_run(dir, invocation.settings) || !deferred) fmt::print("{}", stop_run(RunView::open(dir)));
  return Status::kDone;
}

Status tend_command(const Invocation& invocation) {
  const std::string folder = invocation.argument("FOLDER"), place = invocation.argument("PLACE");
  if (invocation.argument("MOMENT") == "begin") {
    fmt::print("{}\n", shell_line(begin_job(folder, place)));
  } else {
    end_job(folder, place, ranks_status(invocation), invocation.has("--cancelled"));
  }
  return Status::kDone;
}

Status tend_template_command(const Invocation& invocation) {
  TemplateJob job{invocation.argument("--run"), invocation.argument("--templates"),
                  invocation.argument("ROLE") == "bigmem", invocation.repeats.at("--argument")};
  job.arguments.insert(job.arguments.begin(), invocation.argument("--argument"));
  if (invocation.argument("MOMENT") == "end")
    return end_template_job(job, ranks_status(invocation), invocation.has("--warned"),
                            invocation.has("--cancelled"));
  fmt::print("{}\n", shell_line(begin_template_job(job)));
  return Status::kDone;
}

}  // namespace pqrsa
