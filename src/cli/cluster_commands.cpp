#include "cli/cluster_commands.h"

#include <fmt/format.h>

#include "base/units.h"
#include "cli/key_shape.h"
#include "cli/submit_flags.h"
#include "cluster/admission.h"
#include "cluster/forecast.h"
#include "cluster/job_script.h"
#include "cluster/submission.h"
#include "cluster/template_job.h"
#include "cluster/tending.h"
#include "jobs/key_commands.h"
#include "kernels/kernel.h"
#include "report/security.h"
#include "run/durable.h"

namespace pqrsa {
namespace {

Rates rates_in(const fs::path& path, u64 prime_bits) {
  const std::string hint =
      fmt::format("make it on such a node with `pqrsa bench rates --prime-bits {} --json`", prime_bits);
  const std::string text = read_text(path, kMiB);
  Rates rates;
  try {
    rates = Json::parse(text).at("rates");
  } catch (const Json::exception&) {
    throw Error(Status::kUsage, path.string() + " is not a benchmark's JSON with rates", hint);
  }
  const auto positive = [](const std::vector<double>& all) {
    return all.size() > 1 && std::ranges::min(all) > 0;
  };
  if (!positive(rates.limb_products) || !positive(rates.sieve.limb_products) ||
      !positive({rates.sieve.test, rates.search_factor, rates.disk_per_byte})) {
    throw Error(Status::kUsage, path.string() + " has rates that no machine has", hint);
  }
  if (rates.prime_bits != prime_bits)
    throw Error(Status::kUsage,
                fmt::format("{} was measured with {}-bit primes", path.string(), rates.prime_bits), hint);
  return rates;
}

// The job whose size is known before its run is made, or after.
std::optional<Proposal> proposal_for(const Invocation& invocation, const Choices& choices,
                                     const fs::path& dir) {
  const std::optional<RunView> run = RunView::exists(dir) ? std::optional(RunView::open(dir)) : std::nullopt;
  const std::string job = run ? run->manifest().job : invocation.command;
  Proposal proposal{
      .settings = run ? interpret(merge(invocation.given, recall(run->manifest().settings, dir))).settings
                      : choices.settings,
      .cluster = choices.cluster};
  if (job == "keygen" || job == "submit") {
    if (!run && (!is_sized(invocation.given) || invocation.given.contains("from") || choices.users != 0))
      return std::nullopt;
    proposal.params = run ? KeyLayout::of(*run).params : choices.key;
    proposal.params.validate();
  } else if (std::ranges::count(all_key_commands(), job, &KeyCommand::name) != 0) {
    proposal.work = key_command(job).needs_secret ? Work::kPrivate : Work::kPublic;
    proposal.params =
        read_key_info(run ? run->manifest().params.value("key", "") : invocation.argument("--key")).params;
  } else {
    return std::nullopt;
  }
  return proposal;
}

Cluster cluster_of(const Invocation& invocation, const std::vector<NodeClass>& classes) {
  Cluster cluster = interpret(invocation.given).cluster;
  cluster.describe(classes);
  for (NodeClass& nodes : cluster.classes) {
    if (nodes.all_memory && nodes.memory_bytes == 0) nodes.memory_bytes = whole_node_bytes(cluster, nodes);
  }
  return cluster;
}

// A dry run may be far from Slurm.
void ask_admission(const Submission& submission, bool dry) {
  try {
    require_admission(submission);
  } catch (const Error& error) {
    if (!dry || !is_silence(error.what())) throw;
    say(fmt::format("Slurm has not judged these scripts: {}", error.what()));
  }
}

Status ranks_status(const Invocation& invocation) {
  return static_cast<Status>(invocation.count("--status"));
}

}  // namespace

Status plan_command(const Invocation& invocation) {
  const Choices choices = interpret(invocation.given);
  if (!is_sized(invocation.given) && !invocation.has("--key"))
    throw Error(Status::kUsage, "the key's size is not given", "add --key-size, such as 1TiB, or --key");
  const std::string job = invocation.argument("--job");
  Proposal proposal{
      job == "decrypt" ? Work::kPrivate : (job == "encrypt" ? Work::kPublic : Work::kKeygen),
      invocation.has("--key") ? read_key_info(invocation.argument("--key")).params : choices.key,
      choices.settings, cluster_of(invocation, invocation.classes)};
  proposal.params.validate();
  Cluster& cluster = proposal.cluster;
  const Settings here = with_resources(choices.settings);
  if (cluster.classes.empty()) {
    cluster.classes.push_back({.name = "here", .cores = here.threads, .limit_seconds = INFINITY});
    proposal.settings.memory_bytes = here.memory_bytes;
  }
  cluster.validate();
  for (const NodeClass& nodes : cluster.classes) {
    if (proposal.task_bytes(nodes) == 0)
      throw Error(Status::kUsage, fmt::format("[nodes.{}] has no memory", nodes.name),
                  "add it, as in memory = \"256GB\"");
  }
  const Footprint footprint = require_fit(proposal);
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
  Json plan = forecast(proposal, footprint, rates);
  if (!proposal.params.dummy) plan["security"] = estimate_json(KeyScale::of(proposal.params));
  fmt::print("{}", invocation.has("--json") ? to_text(plan, 2) + "\n" : format_forecast(plan));
  const double core_hours = plan.at("total").at("core_hours");
  if (cluster.max_core_hours == 0 || core_hours <= real(cluster.max_core_hours)) return Status::kDone;
  throw Error(Status::kUsage,
              fmt::format("the run cannot fit: it takes about {:.0f} core-hours, and max_core_hours is {}",
                          core_hours, cluster.max_core_hours),
              fmt::format("raise that, or choose a key of about {}",
                          format_size(static_cast<u64>(real(proposal.params.key_bytes()) *
                                                       real(cluster.max_core_hours) / core_hours))));
}

Status submit_command(const Invocation& invocation, const Preparation& prepare) {
  Choices choices = interpret(invocation.given);
  const NodeClass one_node{.cores = std::max<u64>(1, choices.settings.threads)};
  choices.cluster =
      cluster_of(invocation, invocation.classes.empty() ? std::vector{one_node} : invocation.classes);
  choices.cluster.validate();
  const fs::path dir = invocation.argument(invocation.has("RUN") ? "RUN" : "--run");
  if (dir.empty())
    throw Error(Status::kUsage, "a submitted job needs a run",
                "add --run DIR, on the filesystem that all nodes share");
  for (const auto& [name, value] : invocation.arguments) {
    if (value == "-" || (name != "--config" && is_stream(value)))
      throw Error(Status::kUsage, "a submitted job cannot use a pipe", "name a file for " + name);
  }
  const fs::path durable =
      choices.settings.durable_dir.empty() ? durable_of(dir) : choices.settings.durable_dir;
  if (durable.empty()) {
    throw Error(Status::kUsage, "submit needs a durable directory, for what a purge of the run must not take",
                "add --durable DIR, on storage that is kept and that the nodes can write");
  }
  check_durable(dir, durable);
  check_seed_for_submit(dir, choices.settings.seed_file, durable);
  const std::optional<Proposal> proposal = proposal_for(invocation, choices, dir);
  refuse_idle_settings(invocation, RunView::exists(dir) ? RunView::open(dir).manifest().job : "keygen",
                       proposal.has_value());
  if (proposal) require_fit(*proposal);
  const Submission submission{
      choices.cluster,
      fs::absolute(dir).lexically_normal(),
      fs::weakly_canonical(fs::absolute(durable)),
      flags_for_jobs(invocation.given),
      proposal && proposal->work == Work::kKeygen && !proposal->params.dummy,
      invocation.has("--config") ? fs::absolute(invocation.argument("--config")) : fs::path(),
      choices.settings.max_seconds};
  const std::string scripts =
      preview(submission);  // Whatever is wrong with them shows before anything is made.
  ask_admission(submission, invocation.has("--dry-run"));
  mention_ignored_variables();
  if (invocation.has("--dry-run")) {
    fmt::print("{}", scripts);
    return Status::kDone;
  }
  const PreparedRun prepared = prepare(false);
  const RunView& run = prepared.run;
  is_finished(prepared);

  link_to_durable(run.dir(), durable);
  fmt::print("{}", submit(submission));
  return Status::kDone;
}

Status stop_command(const Invocation& invocation) {
  find_run(invocation.argument("RUN"), interpret(invocation.given).settings);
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
