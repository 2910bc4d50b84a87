#include "campaign/launch/output_checks.h"

#include <algorithm>
#include <array>

#include "jobs/kinds/kinds.h"
#include "storage/files/output.h"
#include "storage/formats/key_file.h"
#include "storage/formats/protected_files.h"
#include "storage/formats/seed.h"
#include "storage/run/durable.h"

namespace pqrsa {
namespace {

Error named_twice(const std::string& out) {
  return {Status::kUsage, (out == kStandardOutput ? "stdout" : out) + " is named twice, once as an output",
          "give each output a file or stream of its own"};
}

constexpr std::array kNamesInRun{kWorkFolder,   kJobsFolder,  kTimingsFolder, kHintsFolder, kManifestFile,
                                 kManifestCopy, kRunPathFile, kRunSeedFile,   kSpoolFile,   kDurableLink};

Error needed_by(const fs::path& run, const fs::path& path) {
  return {Status::kUsage, path.string() + " is a name that the run " + run.string() + " needs itself",
          "choose another name"};
}

// The run would delete such an output as its scratch, or lose itself.
void refuse_part_of_run(const fs::path& out, const fs::path& run) {
  const auto holds_out = [&](const char* name) { return is_within(out, run / name); };
  if (is_same_file(out, run) || std::ranges::any_of(kNamesInRun, holds_out)) throw needed_by(run, out);
}

// For a run or durable directory that the command does not name.
void refuse_part_of_any_run(const fs::path& path) {
  std::error_code unreadable;
  for (fs::path part = fs::weakly_canonical(fs::absolute(path), unreadable); part.has_relative_path();
       part = part.parent_path()) {
    const fs::path folder = part.parent_path();
    if (std::ranges::count(kNamesInRun, part.filename()) != 0 &&
        (is_manifest(folder / kManifestFile) || is_manifest(folder / kManifestCopy)))
      throw needed_by(folder, path);
  }
}

// A command that makes a key must not put it, or its seed, where a run would delete or replace it.
void check_new_places(const Invocation& invocation, const Settings& settings) {
  const bool imports = invocation.command == "import";
  if (!imports && invocation.command != "submit" && invocation.command != "restore" &&
      kind_named(invocation.command).seed != JobKind::Seed::kOwn)
    return;
  const fs::path dir = invocation.argument(imports ? "--out" : (invocation.has("RUN") ? "RUN" : "--run"));
  const fs::path &seed = settings.seed_file, &durable = settings.durable_dir;
  if ((!imports && !dir.empty() && RunView::exists(dir)) || (!durable.empty() && holds_run(durable))) return;
  const bool new_seed = !seed.empty() && !is_piped(seed) && !file_exists(seed);
  for (const fs::path& folder : {dir, durable}) {
    if (folder.empty()) continue;
    refuse_part_of_any_run(folder);
    if (!new_seed) continue;
    refuse_part_of_run(seed, folder);
    for (const char* name : {kPublicKeyFile, kSecretKeyFile}) {
      if (is_same_file(seed, folder / name)) throw needed_by(folder, seed);
    }
  }
  if (new_seed) refuse_part_of_any_run(seed);
}

// A key that is not finished has no key.sec to name its seed.
void refuse_files_of_run(const fs::path& out, const fs::path& folder) {
  if (!file_exists(out) || !is_manifest(folder / kManifestFile)) return;
  if (is_same_file(Manifest::read(folder / kManifestFile).seed_file, out))
    throw Error(Status::kUsage, out.string() + " is a key or its seed: it is that of " + folder.string(),
                "name another output");
}

}  // namespace

std::vector<std::string> files_of(const Invocation& invocation, bool outputs) {
  std::vector<std::string> files;
  for (const auto& [name, kind] : invocation.path_kinds) {
    if (kind == PathKind::kFolder || (kind == PathKind::kOutput) != outputs) continue;
    // Without a run to resume, a product may replace its operand.
    if ((name == "A" || name == "B") && !invocation.has("--run")) continue;
    files.push_back(invocation.argument(name));
    if (const auto more = invocation.repeats.find(name); more != invocation.repeats.end())
      files.insert(files.end(), more->second.begin(), more->second.end());
  }
  return files;
}

void check_outputs(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  check_new_places(invocation, settings);
  const std::vector<std::string> outputs = files_of(invocation, true);
  const fs::path run = invocation.argument("--run"), key = invocation.argument("--key");
  // A run that exists knows which outputs it has written itself.
  const bool begun = !run.empty() && (RunView::exists(run) ||
                                      (!settings.durable_dir.empty() && holds_run(settings.durable_dir)));
  for (auto out = outputs.begin(); out != outputs.end(); ++out) {
    if (is_same_file(*out, "/dev/null")) continue;
    if (!begun) (invocation.has("--dry-run") ? examine_output : try_output)(*out, settings.force);
    if (!key.empty()) refuse_to_replace_files_of(key, *out);
    if (is_same_file(*out, settings.seed_file))
      throw Error(Status::kUsage, *out + " is the seed, and no output replaces a key or its seed",
                  "name another output");
    if (!begun) refuse_to_replace_key(*out);
    for (const fs::path& folder : {run, settings.durable_dir}) {
      if (!folder.empty() && !is_stream(*out)) refuse_part_of_run(*out, folder);
    }
    if (!is_stream(*out)) refuse_part_of_any_run(*out);
    if (!is_stream(*out)) refuse_files_of_run(*out, folder_of(*out));
    if (!key.empty() && !is_stream(*out)) refuse_files_of_run(*out, folder_of(key));
    const auto is_out = [&](const std::string& other) { return is_same_file(*out, other); };
    if (std::any_of(outputs.begin(), out, is_out)) throw named_twice(*out);
    // A terminal or a socket may serve both ways.
    for (const std::string& in : files_of(invocation, false)) {
      const std::string path = in == "-" ? kStandardInput : in;
      std::error_code unreadable;
      if (is_out(path) && !fs::is_character_file(path, unreadable) && !fs::is_socket(path, unreadable))
        throw named_twice(*out);
    }
  }
}

}  // namespace pqrsa
