#include "storage/run/upgrade.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/record.h"
#include "storage/files/temporaries.h"
#include "storage/run/outputs.h"
#include "storage/run/ownership.h"
#include "storage/run/trusted.h"

namespace pqrsa {
namespace {

// The first release kept no stamps, so its outputs are judged by the time of a mark that followed them.
bool was_written_by(const fs::path& out, const fs::path& mark) {
  return !is_stream(out) && file_exists(out) && file_exists(mark) &&
         fs::last_write_time(out) <= fs::last_write_time(mark);
}

// Those are the folders where a kill may have left a draft of a seed.
void remove_old_drafts(const fs::path& dir) {
  std::vector<fs::path> folders = list_folder(dir / kUsersFolder);
  folders.insert(folders.end(), {dir, dir / kDurableLink});
  std::ranges::for_each(folders, remove_first_release_temporaries);
}

}  // namespace

class RunUpgrade {
 public:
  static void sign(const RunView& run, const RunTraits& source, const StoredSettings& settings) {
    const fs::path& dir = run.dir();
    const std::vector<std::string>& outputs = source.outputs;
    require_owner(dir / kManifestFile);
    // Its seed went when it ended, so a mark beside the seed proves nothing.
    const bool ended =
        !source.makes_key && run.marked_finished() && !file_exists(own_seed_file(dir, source.makes_key));
    TrustedRun adopted = ended ? TrustedRun(run, Secret::random(), outputs)
                               : TrustedRun(run, RunSecret::of(run, source), source);
    close_to_others(dir);
    adopted.manifest_.settings = settings;
    if (!ended && source.makes_key) adopted.manifest_.seed_file = adopted.lasting_seed_path();
    adopted.sign();
    if (ended && std::ranges::all_of(
                     outputs, [&](const fs::path& out) { return was_written_by(out, dir / kFinishedFile); }))
      adopted.vouch_for(TrustedRun::kOutputsMark, stamps_of_outputs(outputs));
    if (ended) replace_text(dir / kFinishedFile, to_hex(adopted.mark_key_.bytes), Access::kOwner);
    for (const std::string& out : outputs) {
      if (!ended &&
          (was_written_by(out, dir / "work/delivering") || was_written_by(out, dir / kFinishedFile)))
        claim_output(run.store(adopted.secret(), "", {}), out, out);
    }
    if (!ended && run.marked_finished()) remove_tree(dir / kFinishedFile);
    remove_old_drafts(dir);
    remove_tree(dir / "work/root");  // It blinded in another way, so this is of no use.
    if (file_exists(dir / kVerdictFile)) adopted.vouch_for(kVerdictFile, read_text(dir / kVerdictFile, kGiB));
    adopted.write_manifest();
  }
};

void upgrade_run(const RunView& run, const RunTraits& source, Adoption adoption, StoredSettings restated) {
  if (adoption == Adoption::kNone) throw needs_adoption(run);
  StoredSettings kept = run.manifest().settings;
  if (adoption == Adoption::kUser) {
    const fs::path seed_file = own_seed_file(run.dir(), source.makes_key);
    require_owner(seed_file);
    if (!source.makes_key && !others_can_write(seed_file)) make_private(seed_file);
    return RunUpgrade::sign(run, source, kept);
  }
  // Other commands do not restate all, such as their inputs' lengths, and their manifests were made private.
  if (!source.makes_key && others_can_write(run.dir() / kManifestFile)) throw needs_adoption(run);
  // Of the settings that could do harm, only those stay that the command gives again.
  for (const char* name : {"seal", "recheck_every", "force"}) kept.erase(name);
  restated.merge(kept);
  RunUpgrade::sign(run, source, restated);
}

Error needs_adoption(const RunView& run) {
  const Manifest& manifest = run.manifest();
  return {
      Status::kUsage,
      fmt::format("{} was made by the first release, so nothing shows that it is unaltered. It would run {} "
                  "with the parameters {}, the settings {} and the seed in {}",
                  run.dir().string(), bare_document(manifest.job).text(), manifest.params.text(),
                  bare_document(manifest.settings).text(), bare_document(manifest.seed_file).text()),
      fmt::format(
          "if that is what you asked for, run `pqrsa resume --adopt {}` once (--init-only leaves the work "
          "for later), or repeat the whole command that began it",
          run.dir().string())};
}

}  // namespace pqrsa
