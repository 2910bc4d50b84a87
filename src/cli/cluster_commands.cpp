#include "cli/cluster_commands.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/units.h"
#include "cli/key_shape.h"
#include "cli/security.h"
#include "cluster/admission.h"
#include "cluster/job_script.h"
#include "cluster/submission.h"
#include "cluster/template_job.h"
#include "cluster/tending.h"
#include "forecast/forecast.h"
#include "kernels/kernel.h"

namespace pqrsa {
namespace {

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
                 rates.residue_per_limb, rates.empty_shard})) {
    throw Error(Status::kUsage, path.string() + " has rates that no machine has", hint);
  }
  if (rates.prime_bits != prime_bits)
    throw Error(Status::kUsage,
                fmt::format("{} was measured with {}-bit primes", path.string(), rates.prime_bits), hint);
  return rates;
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
  Proposal proposal{
      job == "decrypt" ? JobWork::kPrivate : (job == "encrypt" ? JobWork::kPublic : JobWork::kKeygen),
      key.params, invocation.settings, with_classes(invocation.cluster, invocation.classes),
      key.modulus_bits};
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
  require_fit(proposal);  // Before the time that measuring takes.
  for (const auto stage : {&NodeClass::primes, &NodeClass::tree}) {
    u64 jobs = 0;
    for (const NodeClass& nodes : cluster.classes) jobs += nodes.*stage ? nodes.jobs() : 0;
    if (jobs <= cluster.most_running_jobs()) continue;
    say(fmt::format("max_jobs lets only {} of these {} jobs run at once; raise it, or nodes_per_job",
                    cluster.most_running_jobs(), jobs));
    break;
  }

  std::vector<Rates> rates(cluster.classes.size());
  for (u64 i = 0; i < rates.size(); ++i) {
    if (!cluster.classes[i].bench.empty())
      rates[i] = rates_in(cluster.classes[i].bench, proposal.params.prime_bits);
  }
  std::optional<Rates> measured;
  for (Rates& each : rates) {
    if (each.prime_bits != 0) continue;
    // A login node has other users.
    constexpr u64 kMostThreads = 4;
    use_kernel(find_kernel(here.kernel));
    if (!measured)
      measured = Rates::measure(
          proposal.params.prime_bits,
          invocation.classes.empty() ? here.threads : std::min(here.threads, kMostThreads), here.memory_bytes,
          invocation.has("--seconds") ? std::stod(invocation.argument("--seconds")) : 5);
    each = *measured;
  }
  const Forecast plan = Forecast::of(proposal, rates);
  Json json = plan;
  std::string text = plan.text();
  if (const KeyScale scale = KeyScale::of(proposal.params); !proposal.params.dummy) {
    json["security"] = estimate_json(scale);
    text += fmt::format("\nSecurity: {}.\n", Attacks(scale).summary());
  }
  fmt::print("{}", invocation.has("--json") ? to_text(json, 2) + "\n" : text);
  const double core_hours = plan.total.core_hours;
  if (cluster.max_core_hours == 0 || core_hours <= real(cluster.max_core_hours)) return Status::kDone;
  throw Error(Status::kUsage,
              fmt::format("the run cannot fit: it takes about {:.0f} core-hours, and max_core_hours is {}",
                          core_hours, cluster.max_core_hours),
              fmt::format("raise that, or choose a key of about {}",
                          format_size(static_cast<u64>(real(proposal.params.key_bytes()) *
                                                       real(cluster.max_core_hours) / core_hours))));
}

Status stop_command(const Invocation& invocation) {
  find_run(invocation.argument("RUN"), invocation.settings);
  fmt::print("{}", stop_run(RunView::open(invocation.argument("RUN"))));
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
