// The commands for a run's life on a cluster.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.h"
#include "base/units.h"
#include "campaign/doctor/doctor.h"
#include "campaign/forecast/calibration.h"
#include "campaign/forecast/forecast.h"
#include "campaign/forecast/key_use_forecast.h"
#include "campaign/forecast/simulation.h"
#include "campaign/launch/run_access.h"
#include "campaign/report/security.h"
#include "campaign/settings/options.h"
#include "campaign/slurm/deferred.h"
#include "campaign/slurm/job_hooks.h"
#include "campaign/slurm/job_script.h"
#include "campaign/slurm/submission.h"
#include "cli/command_line.h"
#include "mpi/resources.h"
#include "storage/formats/table.h"

namespace pqrsa {
namespace {

void require_room(const Proposal& proposal, bool whole_life) {
  try {
    require_fit(proposal);
  } catch (const Error& error) {
    const std::optional<LargestKey> largest = whole_life ? LargestKey::of(proposal) : std::nullopt;
    if (!largest || largest->bytes >= proposal.params.key_bytes()) throw;
    throw Error(error.status(), error.what(), error.hint() + "; for room alone, " + largest->text(proposal));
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

// A config's keys give way without a word.
void refuse_clashing_flags(const Invocation& invocation) {
  const auto has = [&](const std::string& flag) {
    return invocation.has(flag) || std::ranges::any_of(invocation.given, [&](const auto& each) {
             return each.second.origin == flag;
           });
  };
  const std::map<std::string, std::vector<std::string>> clashes{
      {"--security", {"--job", "--simulate", "--key", "--key-size", "--primes"}},
      {"--uses", {"--job", "--simulate"}},
      {"--like", {"--simulate"}}};
  for (const auto& [flag, others] : clashes) {
    const auto other = std::ranges::find_if(others, has);
    if (has(flag) && other != others.end())
      throw Error(Status::kUsage, fmt::format("{} and {} are both given", flag, *other), "keep one of them");
  }
}

// Applies it to the proposal too.
std::optional<Calibration> calibrate(Proposal& proposal, const Invocation& invocation, RateSource& source) {
  if (!invocation.has("--like")) return std::nullopt;
  std::vector<std::string> dirs = invocation.repeats.at("--like");
  dirs.insert(dirs.begin(), invocation.argument("--like"));
  Calibration calibration;
  for (const std::string& dir : dirs) {
    const RunView run = RunView::find(dir, {});
    calibration.add(run, settings_for(run, {}), proposal, source);
  }
  if (invocation.has("--job") &&
      std::ranges::count(calibration.stages, proposal.work, &Calibration::Stage::work) == 0)
    throw Error(Status::kUsage, "--like names no run that is like " + invocation.argument("--job"),
                "name a run of that job, or leave out --job");
  calibration.apply_to(proposal);
  return calibration;
}

void print_plan(const Invocation& invocation, Json json, std::string text,
                const std::optional<Calibration>& calibration) {
  if (calibration) {
    json["like"] = *calibration;
    text += "\n" + calibration->text();
  }
  fmt::print("{}", invocation.has("--json") ? to_text(json, 2) + "\n" : text);
  std::fflush(stdout);
}

Status ranks_status(const Invocation& invocation) {
  return static_cast<Status>(invocation.count("--status"));
}

}  // namespace

Status plan_command(const Invocation& invocation) {
  refuse_clashing_flags(invocation);
  const bool compares = invocation.has("--security");
  if (!is_sized(invocation.given) && !invocation.has("--key") && !compares)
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
  if (!compares) proposal.params.validate();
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
  if (job != "check" && !compares)
    require_room(proposal,
                 job.empty() && !invocation.has("--simulate"));  // Before the time that measuring takes.
  u64 jobs = 0;
  for (const NodeClass& nodes : cluster.classes) jobs += nodes.primes ? nodes.jobs() : 0;
  if (proposal.work == JobWork::kKeygen && jobs > cluster.most_running_jobs()) {
    say(fmt::format("max_jobs lets only {} of these {} jobs run at once; raise it, or nodes_per_job",
                    cluster.most_running_jobs(), jobs));
  }

  RateSource source(here, invocation.classes.empty(),
                    invocation.has("--seconds") ? std::stod(invocation.argument("--seconds")) : 5);
  const std::optional<Calibration> calibration = calibrate(proposal, invocation, source);
  if (compares) {
    const PrimeSizes sizes = PrimeSizes::of(std::stod(invocation.argument("--security")), proposal, source);
    print_plan(invocation, sizes, sizes.text(), calibration);
    return Status::kDone;
  }
  const std::vector<Rates> rates = source.rates_for(proposal);
  if (invocation.has("--simulate")) {
    const Simulation simulation = Simulation::of(proposal, rates, preempt_seconds);
    fmt::print("{}", invocation.has("--json") ? to_text(Json(simulation), 2) + "\n" : simulation.text());
    return Status::kDone;
  }
  const Forecast plan = job == "check" ? forecast_of_check(proposal, rates) : Forecast::of(proposal, rates);
  Json json = plan;
  std::string text = plan.text();
  const std::optional<KeyUseForecast> life =
      job.empty() ? std::optional(KeyUseForecast::of(proposal, rates)) : std::nullopt;
  if (life) {
    json.update(Json(*life));
    text += "\n" + life->text(proposal);
  }
  if (!proposal.params.dummy) {
    const SecurityEstimate estimate = invocation.has("--key")
                                          ? SecurityEstimate::of_file(invocation.argument("--key"))
                                          : SecurityEstimate::of(proposal.params);
    json["security"] = estimate.json();
    text += fmt::format("\nSecurity: {}.\n", estimate.summary());
  }
  print_plan(invocation, json, text, calibration);
  life ? life->require_fit(proposal) : require_affordable(proposal, plan.total.core_hours);
  return Status::kDone;
}

Status doctor_command(const Invocation& invocation) {
  constexpr u64 kMostHostsShown = 4;
  const std::optional<DoctorFindings> findings = examine_allocation(invocation);
  if (!findings) return Status::kDone;
  Json all = Json::array();
  std::string text;
  u64 problems = 0;
  for (const auto& [finding, hosts] : findings->rows) {
    all.push_back(finding);
    all.back()["hosts"] = hosts;
    const std::string where = hosts.size() > kMostHostsShown ? fmt::format("{} hosts", hosts.size())
                                                             : fmt::format("{}", fmt::join(hosts, " "));
    text += printable(fmt::format("{:<8} {:<11} {} ({})", finding.ok ? "ok" : "PROBLEM", finding.check,
                                  finding.message, where)) +
            "\n";
    if (!finding.ok) text += fmt::format("{:<20} {}\n", "", finding.hint);
    problems += finding.ok ? 0 : 1;
  }
  fmt::print("{}", invocation.has("--json") ? to_text(all, 2) + "\n" : text);
  return problems == 0 ? Status::kDone : Status::kRejected;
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
