#include "cli/key_making.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/threads.h"
#include "cli/launch.h"
#include "jobs/check.h"
#include "jobs/export.h"
#include "jobs/keygen.h"
#include "jobs/nist_keys.h"

namespace pqrsa {
namespace {

Json all_params(const KeyParams& params) {
  return {{"primes", params.primes},
          {"prime_bits", params.prime_bits},
          {"usage", params.usage},
          {"dummy", params.dummy}};
}

// A command that gives a size describes a whole key, defaults included. Any other is held only to what it
// gives.
void refuse_other_parameters(const Run& run, const Given& given, bool whole_key) {
  const KeyParams stored = KeyLayout::of(run).params;
  Json has = all_params(stored);
  has.update(run.manifest().layout);
  const bool sized = given.contains("key_size") || given.contains("primes");
  Choices choices = interpret(given);
  if (!whole_key && !given.contains("prime_bits") && choices.key_bytes) {
    choices.key.primes = *choices.key_bytes * 8 / stored.prime_bits;
  }
  Json asks = all_params(choices.key);
  asks.update({{"batch_primes", choices.settings.batch_primes},
               {"stored_level", choices.settings.stored_level},
               {"segment_size", choices.settings.segment_bytes}});
  std::vector<std::string> differences;
  for (const auto& [name, value] : asks.items()) {
    const bool asked =
        given.contains(name) ||
        (sized && (name == "primes" || (whole_key && find_option(name)->scope == Scope::kKey)));
    if (!asked || value == has.at(name)) continue;
    const bool by_size = name == "primes" && choices.key_bytes;
    differences.push_back(fmt::format("{} = {}, not {}{}", name, has.at(name).dump(), value.dump(),
                                      by_size ? " (from " + given.at("key_size").origin + ")" : ""));
  }
  if (differences.empty()) return;
  throw Error(Status::kUsage,
              fmt::format("{} was created with {}", run.dir().string(), fmt::join(differences, "; ")),
              fmt::format("continue it with `pqrsa resume {}`, or name a new directory", run.dir().string()));
}

Run create_key_run(const fs::path& dir, const Given& given) {
  if (!given.contains("key_size") && !given.contains("primes")) {
    throw Error(Status::kUsage, "the key's size is not given", "add --key-size, such as 1MiB, or --primes");
  }
  const Choices choices = interpret(given);
  Manifest manifest = keygen_manifest(choices.key, choices.settings);
  manifest.settings = remembered(given);
  for (const char* name : {kPublicKeyFile, kSecretKeyFile}) {
    if (!file_exists(dir / name) || Run::exists(dir)) continue;
    if (!choices.settings.force) {
      throw Error(Status::kUsage, fmt::format("{} is not a run, and already holds {}", dir.string(), name),
                  "name a new directory, or add --force to replace that key");
    }
    fs::remove(dir / name);
  }
  Run run = Run::create(dir, manifest, choices.settings.seed_file);
  const fs::path within = fs::relative(run.manifest().seed_file, dir);
  if (!within.empty() && *within.begin() != "..") {
    say(
        fmt::format("warning: the seed is inside the run, at {}: there it protects nothing, and a purge "
                    "takes the key with it\n"
                    "hint: move it somewhere private and durable, and give --seed-file",
                    (dir / within).string()));
  }
  return run;
}

}  // namespace

Status keygen_command(const Invocation& invocation) {
  return launch(invocation.given, [&](bool) {
    const fs::path dir = invocation.argument("RUN");
    const Run run = Run::exists(dir) ? Run::open(dir) : create_key_run(dir, invocation.given);
    refuse_other_parameters(run, invocation.given, true);
    return PreparedRun{run};
  });
}

Status resume_command(const Invocation& invocation) {
  return launch(invocation.given, [&](bool) {
    const Run run = Run::open(invocation.argument("RUN"));
    if (run.manifest().job == "keygen") refuse_other_parameters(run, invocation.given, false);

    return PreparedRun{.run = run, .disposable = run.manifest().job == "check"};
  });
}

Status check_command(const Invocation& invocation) {
  return launch(invocation.given, [&](bool one_node) {
    const Run target = Run::open(invocation.argument("RUN"));
    const bool full = invocation.has("--full");
    const Manifest manifest = check_manifest(target, full);
    if (one_node && (!full || access(target.dir().c_str(), W_OK) != 0)) {
      return PreparedRun{.run = Run::create(temporary_run_dir(), manifest, {}), .temporary = true};
    }
    const fs::path dir = target.dir() / (full ? ".check-full" : ".check");
    if (!Run::exists(dir) || Run::open(dir).manifest().params != manifest.params) fs::remove_all(dir);
    return PreparedRun{.run = Run::exists(dir) ? Run::open(dir) : Run::create(dir, manifest, {}),
                       .disposable = true};
  });
}

Status import_command(const Invocation& invocation) {
  const Settings settings = with_resources(interpret(invocation.given).settings);
  set_thread_count(settings.threads);
  const KeyInfo info = import_nist(invocation.argument("--out"), invocation.argument("--in"), settings);
  fmt::print("{}\nfingerprint: {}\n", info.params.describe(), info.fingerprint);
  return Status::kDone;
}

Status export_command(const Invocation& invocation) {
  const Settings settings = with_resources(interpret(invocation.given).settings);
  set_thread_count(settings.threads);
  const fs::path key = invocation.argument("--key"), out = invocation.argument("--out");
  refuse_to_replace_key(out, key, settings.seed_file);
  if (invocation.argument("--format") == "modulus") {
    export_modulus(out, key, settings.force);
  } else if (invocation.argument("--format") == "nist") {
    export_nist(out, key, settings);
  } else {
    export_primes(out, key, settings.seed_file, settings.force);
  }
  return Status::kDone;
}

}  // namespace pqrsa
