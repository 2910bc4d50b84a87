// The one table of settings. Each is a config key and, with dashes for underscores, a flag.
#pragma once

#include <map>
#include <span>

#include "cluster/description.h"
#include "primes/key_params.h"
#include "run/settings.h"

namespace pqrsa {

enum class Scope {
  kKey,     // Part of the key.
  kLayout,  // Fixed when the run is created.
  kRun,     // The run remembers it, as a default for later jobs.
  kJob,
  kCluster,  // For plan and submit.
};

struct Choices {
  KeyParams key;
  std::optional<u64> key_bytes;
  bool rebalanced = false;
  u64 users = 0;
  Settings settings;
  Cluster cluster;  // Without its classes of nodes.
};

struct Option {
  std::string name;
  std::string value_name;  // Empty for a switch.
  Scope scope;
  bool rare;
  std::string help;
  std::function<void(Choices&, const std::string&)> apply;

  std::string flag() const;
};

std::span<const Option> all_options();
const Option* find_option(const std::string& name);

// A value as the user wrote it, and where: for messages.
struct GivenValue {
  std::string text, origin;
};
using Given = std::map<std::string, GivenValue>;

// `over` wins. A size given there in any form, or by `from`, hides any that it would clash with in `under`.
Given merge(const Given& over, Given under);

// Throws an Error that names the origin of a bad value.
Choices interpret(const Given& given);

// What a run remembers, in its manifest, and the way back.
Json remembered(const Given& given);
Given recall(const Json& settings, const fs::path& run_dir);

}  // namespace pqrsa
