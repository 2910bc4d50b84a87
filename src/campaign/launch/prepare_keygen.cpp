// The commands that make and check a key.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/units.h"
#include "campaign/forecast/footprint.h"
#include "campaign/launch/launch.h"
#include "campaign/launch/run_access.h"
#include "campaign/settings/options.h"
#include "engine/scheduling/job_status.h"
#include "jobs/check/check.h"
#include "jobs/keygen/keygen.h"
#include "jobs/keygen/own_key.h"
#include "jobs/keygen/prime_batches.h"
#include "jobs/kinds/kinds.h"
#include "jobs/ordinary/prime_lists.h"
#include "mpi/resources.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

// What a key's written parameters leave out.
struct UsualParams {
  std::string usage = KeyParams().usage, sampler = KeyParams().sampler, exponents, powers;
  bool dummy = false;
  u64 exponent = KeyParams().exponent.get_ui(), crt_bits = 0, modulus_bits = 0;
};
PQRSA_RECORD(UsualParams, usage, sampler, exponents, powers, dummy, exponent, crt_bits, modulus_bits)

// By the names of their settings.
std::map<std::string, Document> fixed_values(const KeyParams& params, const Document& layout) {
  auto all =
      Document(UsualParams{}).with(document_of(params)).with(layout).as<std::map<std::string, Document>>();
  all.erase("stream_primes");
  return all;
}

// A command that gives a size describes a whole key, defaults included. Any other is held only to what it
// gives.
std::vector<std::string> differences_from(const RunView& run, const Choices& choices, bool whole_key) {
  const Given& given = choices.given;
  const Settings& settings = choices.settings;
  const KeyParams stored = KeyLayout::of(run).params;
  const auto has = fixed_values(stored, run.manifest().layout);
  const bool sized = is_sized(given);
  KeyParams key = choices.key;
  if (!whole_key && !given.contains("prime_bits") && choices.key_bytes)
    key.primes = stored.primes_within(*choices.key_bytes * 8 / stored.prime_bits);
  const SearchLayout layout{settings.batch_primes, settings.segment_bytes, settings.stored_level};
  std::vector<std::string> differences;
  for (const auto& [name, value] : fixed_values(key, layout)) {
    const bool asked =
        given.contains(name) || (sized && ((name == "primes" && (choices.key_bytes || whole_key)) ||
                                           (whole_key && find_option(name)->scope == Scope::kKey)));
    if (!asked || value == has.at(name)) continue;
    const bool by_size = name == "primes" && choices.key_bytes;
    differences.push_back(fmt::format("{} = {}, not {}{}", name, has.at(name).text(), value.text(),
                                      by_size ? " (from " + given.at("key_size").origin + ")" : ""));
  }
  return differences;
}

// With `whole_key`, the command's defaults count too.
void refuse_other_parameters(const RunView& run, const Choices& choices, bool whole_key) {
  const std::vector<std::string> differences = differences_from(run, choices, whole_key);
  run.require_same(differences.empty(), fmt::format("{}", fmt::join(differences, "; ")));
}

// The new key has the other run's streams, seed and batches, and only its own count.
void take_after(Choices& choices) {
  const Given& given = choices.given;
  const auto [from, secret] = open_parent(choices.settings.from_run, choices.settings.seed_file);
  const KeyLayout layout = KeyLayout::of(from);
  Given shared = given;
  for (const char* own : {"key_size", "primes", "stored_level", "segment_size"}) shared.erase(own);
  refuse_other_parameters(from, interpret(shared), false);
  KeyParams& key = choices.key;
  const u64 asked = choices.key_bytes ? *choices.key_bytes * 8 / layout.params.prime_bits : key.primes;
  key = layout.params;
  key.stream_primes = key.stream_primes != 0 ? key.stream_primes : key.primes;
  key.primes = given.contains("key_size") || given.contains("primes") ? asked : leading_primes(layout);
  if (key.primes == 0) {
    throw Error(Status::kUsage, from.dir().string() + " has not confirmed its first batch of primes",
                "resume it for a while, or give --primes, and what is missing will be searched for");
  }
  Settings& settings = choices.settings;
  settings.batch_primes = layout.batch_primes;
  settings.seed_file = secret.seed_file;
}

// Whether the command says all that makes the run's key what it is. Only then does it vouch for the run.
bool restates(const RunView& run, Choices choices) {
  if (!kind_of(run).makes_key() || !is_sized(choices.given)) return false;
  const KeyLayout stored = KeyLayout::of(run);
  if (choices.settings.from_run.empty())
    return stored.params.stream_primes == 0 && stored.from_dir.empty() &&
           differences_from(run, choices, true).empty();
  if (stored.from_dir != absolute_path(choices.settings.from_run) || !RunView::exists(stored.from_dir))
    return false;
  take_after(choices);
  return choices.key.lines() == stored.params.lines();
}

Adoption adoption_if_restated(const RunView& run, const Choices& choices) {
  return needs_upgrade(run) && restates(run, choices) ? Adoption::kCommand : Adoption::kNone;
}

// A finished key's own key.sec bears out the run's parameters.
bool key_vouches(const RunView& run, const Secret& seed) {
  try {
    own_secret_key(KeyLayout::of(run), seed);
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::kUsage) throw;
    return false;
  }
}

void require_size(const Given& given) {
  if (!is_sized(given))
    throw Error(Status::kUsage, "the key's size is not given",
                "add --key-size, such as 1MiB, or --primes or --modulus-bits");
}

Commitment run_for_users(const fs::path& dir, const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  require_size(invocation.given);
  Manifest manifest = users_manifest(invocation.key, invocation.users, settings);
  manifest.settings = remembered(invocation.given);
  const std::optional<RunView> found = look_for_run(dir, invocation);
  if (found) {
    found->require_same_work(manifest);
    examine_run(*found, invocation, Adoption::kCommand);
  } else {
    require_private_seed(settings.seed_file);
    check_default_seed(dir, new_key_seed_file(dir, settings.seed_file, settings.durable_dir));
    require_memory_to_search(manifest, with_resources(settings));
    examine_new_run(dir, manifest, settings, invocation.submitted);
    for (const std::string& warning : invocation.key.warnings()) say(warning);
  }
  return [=, &invocation] {
    if (!found) create_run(dir, manifest, invocation.settings);
    const RunView run = open_found_run(dir, invocation);
    run.require_same_work(manifest);
    return PreparedRun{take_run(run, invocation, Adoption::kCommand)};
  };
}

// With `from`, the choices take after that run.
Manifest examine_new_key(const fs::path& dir, Choices& choices, bool submitted) {
  const Settings& settings = choices.settings;
  const fs::path& from = settings.from_run;
  from.empty() ? require_size(choices.given) : take_after(choices);
  Manifest manifest = keygen_manifest(choices.key, settings);
  manifest.settings = remembered(choices.given);
  if (!from.empty()) manifest.settings["from"] = absolute_path(from);
  const fs::path seed_file = new_key_seed_file(dir, settings.seed_file, settings.durable_dir);
  check_old_key(dir, choices.key, seed_file, settings.force);
  if (!choices.key.dummy) require_private_seed(seed_file);
  require_memory_for_key(manifest, with_resources(choices.settings));
  examine_new_run(dir, manifest, settings, submitted);
  return manifest;
}

void create_key_run(const fs::path& dir, const Manifest& manifest, const Choices& choices) {
  const Settings& settings = choices.settings;
  const fs::path &from = settings.from_run,
                 seed_file = new_key_seed_file(dir, settings.seed_file, settings.durable_dir);
  if (!create_run(dir, manifest, settings)) return;
  if (settings.force) set_old_key_aside(dir);
  for (const std::string& warning : choices.key.warnings()) say(warning);
  if (!from.empty()) {
    say(
        fmt::format("warning: this key shares its {} primes with that of {}, and keys that share primes "
                    "factor each other\n"
                    "hint: publish only one of them, ever; that includes any other key made from that run",
                    format_count(choices.key.primes), from.string()));
  }
  const bool in_parent = !from.empty() && settings.durable_dir.empty() && is_within(seed_file, from);
  if (!is_piped(seed_file) && (is_within(seed_file, dir) || in_parent)) {
    say(
        fmt::format("warning: the seed is inside the run, at {}: there it protects nothing, and a purge "
                    "takes the key with it\n"
                    "hint: move it somewhere private and durable, and give --seed-file",
                    seed_file.string()));
  }
}

// One who forces expects new keys. A job that Slurm starts again expects nothing.
void refuse_forcing_finished(const fs::path& dir, const Settings& settings) {
  if (!settings.force || settings.init_only || settings.unattended) return;
  const fs::path durable = settings.durable_dir.empty() ? durable_of(dir) : settings.durable_dir;
  const bool purged = !RunView::exists(dir);
  if (purged && (durable.empty() || !holds_run(durable))) return;
  // The jobs' files tell of a key that has been deleted since.
  const auto completed = [](const JobStatus& job) { return job.next == Next::kDone; };
  const bool has_key = file_exists(dir / kPublicKeyFile) && file_exists(dir / kSecretKeyFile);
  if (!has_key && !file_exists(dir / kFinishedFile) &&
      std::ranges::none_of(read_job_statuses(purged ? durable : dir), completed))
    return;
  throw Error(Status::kUsage,
              (purged ? durable.string() + " holds" : dir.string() + " is") +
                  " a finished run, and --force would give no new key",
              "name a new directory, a new seed and, if it has one, a new --durable; or leave out --force, "
              "to get the old key");
}

RunView require_run(const Invocation& invocation) {
  const std::optional<RunView> found = look_for_run(invocation.argument("RUN"), invocation);
  return found ? *found : RunView::open(invocation.argument("RUN"));
}

// Only a full check is worth resuming.
PreparedRun run_for_check(const RunView& target, const Choices& choices, bool full, bool one_node) {
  const Manifest manifest = check_manifest(target, full);
  const bool temporary = one_node && (!full || access(target.dir().c_str(), W_OK) != 0);
  const fs::path dir = temporary ? make_temporary_folder() : target.dir() / (full ? ".check-full" : ".check");
  const auto is_same_check = [&](const Manifest& other) {
    return other.job == manifest.job && other.params == manifest.params;
  };
  if (!temporary &&
      !(link_target(dir).empty() && RunView::exists(dir) && is_same_check(RunView::open(dir).manifest())))
    remove_tree(dir);
  if (!RunView::exists(dir)) create_run(dir, manifest);
  return {take_run(RunView::open(dir), choices, Adoption::kCommand),
          temporary ? Lifetime::kTemporary : Lifetime::kDisposable};
}

// It keeps its run, for the verdict.
PreparedRun run_for_submitted_check(const RunView& target, const Invocation& invocation) {
  const fs::path dir = invocation.argument("--run");
  if (!find_run(dir, invocation.settings))
    create_run(dir, check_manifest(target, invocation.has("--full"), invocation.command == "repair"));
  return {take_run(RunView::open(dir), invocation, Adoption::kCommand)};
}

PreparedRun run_for_repair(const TrustedRun& run, const Invocation& invocation, bool one_node) {
  PreparedRun prepared = run_for_check(run, invocation, invocation.has("--full"), one_node);
  prepared.lost = std::make_shared<std::vector<std::string>>();
  prepared.then = [run, lost = prepared.lost]() -> std::optional<PreparedRun> {
    if (lost->empty() || !kind_of(run).makes_key()) return std::nullopt;
    return PreparedRun{.run = run, .lost = lost};
  };
  return prepared;
}

}  // namespace

Preparation prepare_keygen(const Invocation& invocation) {
  return [&](bool) -> Commitment {
    const fs::path dir = invocation.argument("RUN");
    const Settings& settings = invocation.settings;
    const bool whole_key = !invocation.given.contains("from");
    refuse_forcing_finished(dir, settings);
    if (invocation.given.contains("users")) return run_for_users(dir, invocation);
    // A purged run is not restored for a command that will be refused.
    if (!RunView::exists(dir) && !settings.durable_dir.empty() && holds_run(settings.durable_dir))
      refuse_other_parameters(RunView::find(dir, settings.durable_dir), invocation, whole_key);
    Choices choices = invocation;
    std::optional<Manifest> manifest;
    if (const std::optional<RunView> found = look_for_run(dir, invocation)) {
      refuse_other_parameters(*found, invocation, whole_key);
      examine_run(*found, invocation, adoption_if_restated(*found, invocation));
    } else {
      manifest = examine_new_key(dir, choices, invocation.submitted);
    }
    return [=, &invocation] {
      if (manifest) create_key_run(dir, *manifest, choices);
      const RunView run = open_found_run(dir, invocation);
      refuse_other_parameters(run, invocation, whole_key);
      return PreparedRun{take_run(run, invocation, adoption_if_restated(run, invocation))};
    };
  };
}

Preparation prepare_resume(const Invocation& invocation) {
  return [&](bool) -> Commitment {
    const RunView view = require_run(invocation);
    if (kind_of(view).makes_key()) refuse_other_parameters(view, invocation, false);
    const Adoption adoption =
        invocation.has("--adopt") ? Adoption::kUser : adoption_if_restated(view, invocation);
    examine_run(view, invocation, adoption);
    return [=, &invocation] {
      return resumed(take_run(open_found_run(invocation.argument("RUN"), invocation), invocation, adoption));
    };
  };
}

Preparation prepare_submit(const Invocation& invocation) {
  return [&](bool one_node) {
    return (look_for_run(invocation.argument("RUN"), invocation) ? prepare_resume
                                                                 : prepare_keygen)(invocation)(one_node);
  };
}

Preparation prepare_check(const Invocation& invocation) {
  return [&](bool one_node) -> Commitment {
    Invocation of_target = invocation;
    if (invocation.submitted) of_target.settings.durable_dir = invocation.checked_durable;
    const RunView found = require_run(of_target);
    if (!invocation.submitted) name_run_seed(found);
    const bool full = invocation.has("--full"), repairs = invocation.command == "repair";
    check_manifest(found, full);
    // A check only reads, so it takes a run of the first release as it is.
    const Secret secret =
        RunSecret::of(found, traits_of(found.manifest(), invocation.settings.seed_file)).secret;
    const bool vouched =
        repairs && needs_upgrade(found) && kind_of(found).makes_key() && key_vouches(found, secret);
    const Adoption adoption = vouched ? Adoption::kCommand : Adoption::kNone;
    if (repairs) examine_run(found, of_target, adoption);
    return [=, &invocation] {
      const RunView target = open_found_run(of_target.argument("RUN"), of_target);
      const std::optional<TrustedRun> run =
          repairs ? std::optional(take_run(target, invocation, adoption)) : std::nullopt;
      if (invocation.submitted) return run_for_submitted_check(target, invocation);
      return run ? run_for_repair(*run, invocation, one_node)
                 : run_for_check(target, invocation, full, one_node);
    };
  };
}

}  // namespace pqrsa
