#include "storage/run/cleanup.h"

#include "storage/run/outputs.h"

#include <cerrno>
#include <cstdlib>

#include "storage/store/catalog.h"

namespace pqrsa {

void forget_submit_environment(const fs::path& run_dir) {
  const fs::path path = run_dir / kDurableLink / kSubmitEnvironmentFile;
  if (file_exists(path)) remove_tree(path);
}

void clean_up(const TrustedRun& run, Lifetime lifetime, Status status, bool completed) {
  const fs::path& dir = run.dir();
  if (completed || lifetime == Lifetime::kTemporary)
    remove_unfinished_outputs(run.manifest().id, run.outputs());
  const bool decided = completed || status == Status::kRejected;
  if (lifetime == Lifetime::kTemporary || (lifetime == Lifetime::kDisposable && decided))
    return remove_tree(dir);
  if (completed) forget_submit_environment(dir);
  for (const char* name : {kManifestFile, kFinishedFile, kRunSeedFile}) {  // A kill may have left a draft.
    if (completed) remove_temporaries_beside(dir / name);
  }
  if (run.makes_key()) {
    // This process may hold the last copy of it. A job that completes the key has seen to that.
    if (!completed && RunView::exists(dir)) run.secure_seed();
    return;
  }
  if (!completed) return;
  for (const fs::path& path :
       {own_seed_file(dir, false), dir / kRunSeedFile, dir / kSpoolFile, dir / kWorkFolder}) {
    if (file_exists(path)) remove_tree(path);
  }
}

}  // namespace pqrsa
