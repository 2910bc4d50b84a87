#include "cli/run_access.h"

#include "jobs/kinds/kinds.h"
#include "run/durable.h"

namespace pqrsa {

bool find_run(const fs::path& dir, const Settings& settings) {
  set_visibility_delay(settings.visibility_seconds);
  return restore_run(dir, settings.durable_dir);
}

TrustedRun take_run(const RunView& run, const Choices& choices, Voucher voucher) {
  TrustedRun trusted = trust_run(run, choices.settings, remembered(choices.given), voucher);
  if (settings_for(trusted, choices).seal == false && !trusted.finished() && has_secret_shards(trusted)) {
    say("warning: with seal = false, whoever can read this run's shards has its secrets\n"
        "hint: keep that for dummy keys and for `multiply`");
  }
  return trusted;
}

}  // namespace pqrsa
