// The kinds of job. Whatever differs from one kind to another is in its row.
#pragma once

#include <optional>
#include <string_view>

#include "jobs/input_file.h"
#include "jobs/job_setup.h"

namespace pqrsa {

struct KeyJob;

// What a kind of job that uses a key adds to its row.
struct KeyCommand {
  enum class Message { kNone, kEncrypted, kDecrypted, kHashed };

  std::string_view usage;       // That the key must have; empty for any.
  std::string_view input_kind;  // The kind of file whose integer comes in; empty for none.
  Message message;
  KeyJob (*own_format)();
  KeyJob (*nist_format)();

  bool reads_input() const { return !input_kind.empty() || message != Message::kNone; }
  bool verifies() const { return !input_kind.empty() && message == Message::kHashed; }
};

// The user's files that a run's parameters name.
struct JobFiles {
  std::vector<InputFile> inputs;
  std::vector<std::string> outputs;
  std::string read_in_order;  // By rank 0, from start to end, so it may be a pipe.
};

struct JobKind {
  // What --seed-file names: nothing, the run's own seed, or that of the secret key that it uses.
  enum class Seed { kNone, kOwn, kOfKey };
  enum class Result {
    kOutputs,   // The run leaves only those, and a mark of its end.
    kUserKeys,  // The same, but they are the folders of kUsersFolder.
    kKey,       // The run is kept for good, with its seed and hints.
    kReport,    // It is printed, and the run goes.
  };

  std::string_view name;
  Job (*open)(const JobSetup&);  // Its graph, its operations and its delivery.
  Seed seed = Seed::kNone;
  Result result = Result::kOutputs;
  bool seals = true;    // Unless the user says otherwise.
  bool submits = true;  // `submit` takes its name as a command.
  // Each of the rest may be left out.
  JobFiles (*files)(const Document& params) = nullptr;
  std::string (*describe)(const Document& params) = nullptr;
  void (*on_resume)(const TrustedRun&) = nullptr;
  Document (*params_once_finished)(const Document& params) = nullptr;
  std::optional<KeyCommand> key = std::nullopt;

  bool makes_key() const { return result == Result::kKey; }
  bool needs_secret_key() const { return seed == Seed::kOfKey; }
};

// For any other name, a kind that refuses to open.
const JobKind& kind_named(std::string_view name);
inline const JobKind& kind_of(const RunView& run) { return kind_named(run.manifest().job); }

// The kind's own job, after the digests of its inputs.
Job open_job(const JobSetup& setup);

// One line on what the run computes.
std::string describe_run(const RunView& run);
JobFiles files_of(const Manifest& manifest);
inline std::vector<InputFile> inputs_of(const RunView& run) { return files_of(run.manifest()).inputs; }
RunTraits traits_of(const Manifest& manifest, const fs::path& seed_file);
// Whether its shards would give away a real key, or what is encrypted or blinded under one.
bool has_secret_shards(const RunView& run);

}  // namespace pqrsa
