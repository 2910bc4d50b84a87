#include "campaign/forecast/check_forecast.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"

namespace pqrsa {

// A check's tasks depend on nothing, so there is no graph to walk.
Forecast forecast_of_check(const Proposal& proposal, const std::vector<Rates>& rates) {
  const KeyParams& params = proposal.params;
  const Cluster& cluster = proposal.cluster;
  Forecast plan{
      .job = "check",
      .description = params.describe(),
      .params = Document::of_json(params.to_json()),
      .assumptions = {"Every prime is made again and tested with FLINT, as by `check --full`.",
                      "Every node with the stage `tree` is there all the time, as far as max_jobs allows."}};
  const double limbs = real(ceil_div(params.key_bytes(), kLimbBytes));
  double cores = 0, ranks = 0, nodes = 0, primes_per_second = 0, limbs_per_second = 0;
  u64 jobs = 0;
  for (u64 i = 0; i < rates.size(); ++i) {
    const NodeClass& each = cluster.classes[i];
    const Rates& rate = rates[i];
    const u64 running = each.tree ? std::min(each.jobs(), cluster.most_running_jobs() - jobs) : 0,
              count = running * each.nodes_per_job;
    if (running == 0) continue;
    double test = rate.independent_test;
    if (test == 0) {
      test = Rates::measure(params.prime_bits, 1, 8 * kMiB, 0.1).independent_test;
      plan.assumptions.push_back(
          fmt::format("{} has no rate for that test, so this machine's counts.", each.bench));
    }
    const double power = real(count * each.ranks_per_node * proposal.threads(each)) * each.speed;
    primes_per_second += power / ((params.dummy ? 0 : test) + 2 * rate.regeneration +
                                  rate.residue_per_limb * limbs / real(params.primes));
    limbs_per_second += power / (rate.residue_per_limb + rate.hash_per_limb);
    jobs += running;
    nodes += real(count);
    ranks += real(count * each.ranks_per_node);
    cores += real(count * each.cores);
    plan.nodes.push_back({each.name, count, each.cores, each.speed, rate.cpu, rate.kernel});
  }
  const Links links = CostModel(proposal, rates).links();
  const double batches = real(proposal.layout().batches()), bytes = real(params.key_bytes());
  // A rank takes a whole batch, so the last round leaves some ranks idle.
  const double testing =
      real(params.primes) / primes_per_second * std::ceil(batches / ranks) * ranks / batches;
  const double reading =
      limbs / limbs_per_second + bytes / std::min(links.filesystem, nodes * links.node_filesystem);
  const auto stage = [&](const char* name, double seconds, double moved_bytes) {
    return Forecast::Stage::of(
        {.stage = name, .timing = {.busy = {seconds, seconds * cores}}, .moved_bytes = moved_bytes});
  };
  plan.stages = {stage("primes", testing, 0), stage("modulus", reading, bytes)};
  plan.total = stage("total", testing + reading, bytes);
  return plan;
}

}  // namespace pqrsa
