// The one table of settings. Each is a config key and, with dashes for underscores, a flag.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "campaign/slurm/cluster_config.h"
#include "math/primes/key_params.h"
#include "storage/run/manifest.h"
#include "storage/run/settings.h"

namespace pqrsa {

enum class Scope {
  kKey,     // Part of the key.
  kLayout,  // Fixed when the run is created.
  kRun,     // The run remembers it, as a default for later jobs.
  kJob,
  kCluster,  // For plan and submit.
};

// A value as the user wrote it, and where: for messages.
struct GivenValue {
  std::string text, origin;
};
using Given = std::map<std::string, GivenValue>;

// The settings of one command, parsed.
struct Choices {
  Given given;
  KeyParams key;
  std::optional<u64> key_bytes;
  bool rebalanced = false;
  u64 users = 0;
  Settings settings;
  Cluster cluster;  // Without its classes of nodes.
};

enum class PathKind { kFile, kOutput, kFolder };

// What a flag or an argument takes. A path is checked before any work begins.
struct ValueType {
  std::string name;  // For the help, such as SIZE. Empty for a switch.
  std::optional<PathKind> path;
};
inline const ValueType kFileType{"FILE", PathKind::kFile}, kOutputType{"FILE", PathKind::kOutput},
    kFolderType{"DIR", PathKind::kFolder}, kRunType{"RUN", PathKind::kFolder};

// A setting's type, bound to its field.
struct OptionValue : ValueType {
  std::string usual;  // The field's default as a user would write it. Empty if that is to leave it out.
  std::function<void(Choices&, const std::string&)> parse;
  std::vector<std::string> choices;  // Empty unless it is one of a few words.
};

struct Option {
  std::string name;
  Scope scope;
  bool rare;
  OptionValue value;
  std::string summary;

  std::string help() const { return value.usual.empty() ? summary : summary + " [" + value.usual + "]"; }

  std::string flag() const;
};

std::span<const Option> all_options();
const Option* find_option(const std::string& name);

// `over` wins. A size given there in any form, or by `from`, hides any that it would clash with in `under`.
Given merge(const Given& over, Given under);

// Throws an Error that names the origin of a bad value.
Choices interpret(const Given& given);

// As the user gave it, for the waits on other ranks.
inline std::optional<double> given_hang_seconds(const Choices& choices) {
  return choices.given.contains("hang_time") ? std::optional(choices.settings.hang_seconds) : std::nullopt;
}

// What a run remembers, in its manifest.
StoredSettings remembered(const Given& given);
// Those of a job that bear on its speed, for its report.
StoredSettings reported(const Given& given);
// What is given, over what the run remembers.
Settings settings_for(const RunView& run, const Choices& choices);

// A key's count of primes and their length, from whichever of its sizes the user gave.

// Whether the settings say how large the key is.
bool is_sized(const Given& given);

// Fills in what follows from the given settings. KeyParams::validate judges the result.
void complete_shape(Choices& choices, const Given& given);

// For a setting, such as 65537 or 0x10001.
mpz_class exponent_in(const std::string& text);

// A single power K stands for K,1, and a list of ones for none.
std::vector<u64> powers_in(const std::string& text);

}  // namespace pqrsa
