#include "campaign/slurm/own_job.h"

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/machine.h"

namespace pqrsa {
namespace {

std::optional<double> time_among(const Words& lines) {
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (const std::optional<double> seconds = slurm_seconds(*line)) return seconds;
  }
  return std::nullopt;
}

u64 count_in_variable(const char* name) {
  return std::strtoull(environment(name).value_or("").c_str(), nullptr, 10);
}

}  // namespace

OwnJob::OwnJob(const ClusterNames& clusters) {
  // One job of an array has the array's own ID, which would name them all.
  const std::optional<std::string> array = environment("SLURM_ARRAY_JOB_ID");
  job_.id = array ? *array + "_" + environment("SLURM_ARRAY_TASK_ID").value_or("")
                  : environment("SLURM_JOB_ID").value_or("");
  if (job_.id.empty()) throw Error(Status::kUsage, "only a Slurm job calls this", "use `pqrsa submit`");
  // Every job is told a cluster's name, but only a site with several takes it back as an option.
  const std::string name =
      environment("SLURM_CLUSTER_NAME").value_or(clusters.size() == 1 ? *clusters.begin() : "");
  if (clusters.contains(name)) job_.cluster = name;
}

u64 OwnJob::restarts() { return count_in_variable("SLURM_RESTART_COUNT"); }

Words OwnJob::ask(const Words& command) const {
  try {
    return ask_slurm(job_.cluster, command);
  } catch (const Error&) {
    return {};
  }
}

Words OwnJob::field(const std::string& format) const {
  return ask({"squeue", "--noheader", "--jobs=" + job_.id, "--format=" + format});
}

double OwnJob::usable_seconds(double asked_seconds) const {
  const double to_end = real(count_in_variable("SLURM_JOB_END_TIME")) - unix_seconds();
  const double left =
      time_among(field("%L")).value_or(to_end > 0 ? to_end : (asked_seconds > 0 ? asked_seconds : INFINITY));
  return left > 240 ? left - 60 : std::floor(left * 3 / 4) + 1;
}

std::optional<double> OwnJob::limit_seconds() const { return time_among(field("%l")); }

std::string OwnJob::script() const {
  const std::string mark = "script=";
  for (const std::string& line : field(mark + "%o")) {
    if (line.starts_with(mark)) return line.substr(mark.size());
  }
  return "";
}

void OwnJob::describe(Hook& hook) const {
  hook.id = job_.id;
  hook.cluster = job_.cluster;
  hook.attempt = slurm_attempt();
  hook.restarts = restarts();
  hook.nodes = std::max<u64>(1, count_in_variable("SLURM_JOB_NUM_NODES"));
  if (hook.moment != Hook::kEnd) return;
  const auto is_ending = [](const std::string& line) { return line == "COMPLETING" || line == "CANCELLED"; };
  hook.cancelled = hook.cancelled || std::ranges::any_of(field("%T"), is_ending);
  hook.dismissed = hook.cancelled && is_dismissed();
}

std::string OwnJob::detail(const std::string& name) const {
  for (const std::string& line : ask({"scontrol", "show", "job", job_.id})) {
    const u64 at = (" " + line).find(" " + name + "=");
    if (at == std::string::npos) continue;
    const std::string rest = line.substr(at + name.size() + 1);
    return rest.substr(0, rest.find(' '));
  }
  return "";
}

// Of a cancelled job: whether a person meant to end it, rather than a preemption, its limit or a requeue.
bool OwnJob::is_dismissed() const {
  const std::string preempted = detail("PreemptTime");
  return detail("Restarts") == std::to_string(restarts()) && (preempted.empty() || preempted == "None") &&
         detail("Reason") != "TimeLimit";
}

// Without ARRAY_TASKS, the mail would be about the whole array.
void OwnJob::mail_at_end(const std::string& name) const {
  const bool in_array = job_.id.find('_') != std::string::npos;
  ask_slurm(job_.cluster, {"scontrol", "update", "JobId=" + job_.id,
                           in_array ? "MailType=END,FAIL,ARRAY_TASKS" : "MailType=END,FAIL"});
  ask({"scontrol", "update", "JobId=" + job_.id, "JobName=" + name});
}

void OwnJob::restart(const std::string& verb) const {
  std::signal(SIGTERM,
              SIG_IGN);  // For scontrol too, which Slurm would otherwise kill before it has answered.
  say("requeueing job " + job_.id);
  try {
    ask_slurm(job_.cluster, {"scontrol", verb, job_.id});
  } catch (const Error& error) {  // A preemption may have requeued it already.
    if (std::string_view(error.what()).find("pending execution") == std::string::npos) throw;
  }
}

void OwnJob::requeue(double seconds, const std::string& excluded) const {
  restart("requeue");
  try {
    if (seconds > 0 || !excluded.empty()) postpone_job(job_, seconds, excluded);
  } catch (const Error& error) {  // It only begins too soon.
    say(error.what());
  }
}

void OwnJob::requeue_held() const { restart("requeuehold"); }

}  // namespace pqrsa
