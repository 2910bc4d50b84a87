// A run that has passed the MAC of its manifest, and the checks of owner and mode. Only this reaches a task.
#pragma once

#include <optional>

#include "storage/run/secret.h"

namespace pqrsa {

class TrustedRun : public RunView {
 public:
  // Makes the run, and its seed unless that exists. A refusal leaves nothing behind. The result is empty if
  // another job creates the run first.
  static std::optional<TrustedRun> create(const fs::path& dir, Manifest manifest, const RunTraits& source,
                                          const fs::path& durable_dir = {});

  // Changes nothing. Throws for a run of the first release that nobody has adopted.
  static TrustedRun open(const RunView& run, const RunTraits& source);

  const std::vector<std::string>& outputs() const { return outputs_; }
  bool makes_key() const { return makes_key_; }

  // For a key's run, its seed. Throws once any other run is finished.
  const Secret& secret() const;
  // Where its own seed is now. Empty once it is finished.
  const fs::path& seed_file() const { return seed_file_; }

  // A key's seed that lies in any run is copied to this one's durable directory, if it has one.
  void keep_seed_in_durable() const;
  // For key.sec: that copy; or where the run began with its seed; or, if it is no longer there, where it is
  // now.
  std::string lasting_seed_path() const;

  // A mark says that a job of this run wrote `text` to the file `name`. It holds after the run's end.
  void vouch_for(const std::string& name, std::string_view text) const;
  bool vouches_for(const std::string& name, std::string_view text) const;

  // Throws if the mark of its end is not this run's own.
  bool finished() const;
  void mark_finished() const;
  // For a finished run, which needs them no more.
  void replace_params(const Document& params) const;
  // Whether a finished run's outputs are as it left them.
  bool has_its_outputs() const;

  // Writes a key's seed again if it has gone since it was read. Throws if that cannot be done.
  void secure_seed() const;

 private:
  friend class RunUpgrade;

  static constexpr const char* kOutputsMark = "outputs";

  TrustedRun(const RunView& run, const RunSecret& secret, const RunTraits& source);
  TrustedRun(const RunView& run, const Secret& mark_key, std::vector<std::string> outputs)
      : RunView(run), mark_key_(mark_key), outputs_(std::move(outputs)) {}
  void sign();
  void write_manifest() const;
  Access manifest_access() const { return makes_key_ ? Access::kUmask : Access::kOwner; }

  std::optional<Secret> secret_;
  fs::path seed_file_;
  Secret mark_key_;
  bool makes_key_ = false;
  std::vector<std::string> outputs_;
};

// Throws if the folder holds what a run would take for its own, and delete from. False if it is another job's
// new run.
bool is_free_for_run(const fs::path& dir);

// How long a run lasts, and what is left of it when a job ends.

enum class Lifetime {
  kKept,
  kDisposable,  // Removed once it has reached its verdict.
  kTemporary,   // Removed however the job ends.
};

// For a run that gets no more jobs. The variables of `submit` may hold tokens and passwords.
void forget_submit_environment(const fs::path& run_dir);

// After a job that ended with `status`, and has or has not `completed` the run.
void clean_up(const TrustedRun& run, Lifetime lifetime, Status status, bool completed);

}  // namespace pqrsa
