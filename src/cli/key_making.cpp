#include "cli/key_making.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "base/threads.h"
#include "base/units.h"
#include "cli/launch.h"
#include "jobs/check.h"
#include "jobs/export.h"
#include "jobs/input_file.h"
#include "jobs/keygen.h"
#include "jobs/known_hints.h"
#include "jobs/nist_keys.h"
#include "store/durable.h"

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

// The new key has the other run's streams, seed and batches, and only its own count.
void take_after(Choices& choices, const Given& given) {
  const Run from = Run::open(choices.settings.from_run);
  const KeyLayout layout = KeyLayout::of(from);
  Given shared = given;
  for (const char* own : {"key_size", "primes", "stored_level", "segment_size"}) shared.erase(own);
  refuse_other_parameters(from, shared, false);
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
  from.seed(settings.seed_file);
  if (settings.seed_file.empty())
    settings.seed_file =
        file_exists(from.own_seed_file()) ? from.own_seed_file() : fs::path(from.manifest().seed_file);
}

Run create_key_run(const fs::path& dir, const Given& given) {
  Choices choices = interpret(given);
  const fs::path& from = choices.settings.from_run;
  if (!from.empty()) take_after(choices, given);
  if (from.empty() && !given.contains("key_size") && !given.contains("primes")) {
    throw Error(Status::kUsage, "the key's size is not given", "add --key-size, such as 1MiB, or --primes");
  }
  Manifest manifest = keygen_manifest(choices.key, choices.settings);
  manifest.settings = remembered(given);
  if (const fs::path& durable = choices.settings.durable_dir; !durable.empty()) {
    refuse_durable_within(dir, durable);
    make_folders(durable);
    if (choices.settings.seed_file.empty()) choices.settings.seed_file = durable / "key.seed";
  }
  if (!from.empty()) {
    manifest.settings["from"] = absolute_path(from);
    say(
        fmt::format("warning: this key shares its {} primes with that of {}, and keys that share primes "
                    "factor each other\n"
                    "hint: publish only one of them, ever; that includes any other key made from that run",
                    format_count(choices.key.primes), from.string()));
  }
  for (const char* name : {kPublicKeyFile, kSecretKeyFile}) {
    if (!file_exists(dir / name) || Run::exists(dir)) continue;
    if (!choices.settings.force) {
      throw Error(Status::kUsage, fmt::format("{} is not a run, and already holds {}", dir.string(), name),
                  "name a new directory, or add --force to replace that key");
    }
    fs::remove(dir / name);
  }
  Run run = Run::create(dir, manifest, choices.settings.seed_file);
  if (is_within(run.manifest().seed_file, dir)) {
    say(
        fmt::format("warning: the seed is inside the run, at {}: there it protects nothing, and a purge "
                    "takes the key with it\n"
                    "hint: move it somewhere private and durable, and give --seed-file",
                    (dir / fs::relative(run.manifest().seed_file, dir)).string()));
  }
  return run;
}

Run open_run(const Invocation& invocation) {
  find_run(invocation.argument("RUN"), interpret(invocation.given).settings);
  return Run::open(invocation.argument("RUN"));
}

// Only a full check is worth resuming.
PreparedRun run_for_check(const Run& target, bool full, bool one_node) {
  const Manifest manifest = check_manifest(target, full);
  if (one_node && (!full || access(target.dir().c_str(), W_OK) != 0))
    return {.run = Run::create(temporary_run_dir(), manifest, {}), .temporary = true};
  const fs::path dir = target.dir() / (full ? ".check-full" : ".check");
  if (!Run::exists(dir) || Run::open(dir).manifest().params != manifest.params) fs::remove_all(dir);
  return {.run = Run::exists(dir) ? Run::open(dir) : Run::create(dir, manifest, {}), .disposable = true};
}

}  // namespace

Preparation prepare_keygen(const Invocation& invocation) {
  return [&](bool) {
    const fs::path dir = invocation.argument("RUN");
    const Run run = find_run(dir, interpret(invocation.given).settings)
                        ? Run::open(dir)
                        : create_key_run(dir, invocation.given);
    refuse_other_parameters(run, invocation.given, !invocation.given.contains("from"));
    return PreparedRun{run};
  };
}

Preparation prepare_resume(const Invocation& invocation) {
  return [&](bool) {
    const Run run = open_run(invocation);
    if (run.manifest().job == "keygen") refuse_other_parameters(run, invocation.given, false);
    return PreparedRun{.run = run, .disposable = run.manifest().job == "check"};
  };
}

Preparation prepare_check(const Invocation& invocation) {
  return [&](bool one_node) {
    const Run target = open_run(invocation);
    PreparedRun prepared = run_for_check(target, invocation.has("--full"), one_node);
    if (invocation.command != "repair") return prepared;
    prepared.lost = std::make_shared<std::vector<std::string>>();
    prepared.then = [target, lost = prepared.lost]() -> std::optional<PreparedRun> {
      if (lost->empty() || target.manifest().job != "keygen") return std::nullopt;
      return PreparedRun{.run = target, .lost = lost};
    };
    return prepared;
  };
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
