#include "cli/integer_commands.h"

#include "cli/launch.h"
#include "jobs/multiply.h"

namespace pqrsa {

Status multiply_command(const Invocation& invocation) {
  return launch(invocation.given, [&](bool one_node) {
    const fs::path a = invocation.argument("A"), b = invocation.argument("B"),
                   out = invocation.argument("--out");
    const fs::path dir = invocation.argument("--run");
    const Settings settings = interpret(invocation.given).settings;
    if (dir.empty() && (!one_node || settings.init_only)) {
      throw Error(Status::kUsage,
                  one_node ? "--init-only needs a run"
                           : "ranks on several nodes need a run directory that all can see",
                  "add --run DIR");
    }
    if (dir.empty() || !Run::exists(dir)) {
      Manifest manifest = multiply_manifest(a, b, out, settings, !dir.empty());
      manifest.settings = remembered(invocation.given);
      if (settings.force) manifest.settings["force"] = "true";
      if (dir.empty())
        return PreparedRun{.run = Run::create(temporary_run_dir(), manifest, {}), .temporary = true};
      Run::create(dir, manifest, {});
    }
    const Run run = Run::open(dir);
    refuse_other_operands(run, a, b, out);
    refuse_changed_operands(run);
    return PreparedRun{run};
  });
}

}  // namespace pqrsa
