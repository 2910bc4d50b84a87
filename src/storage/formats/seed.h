// Seed files: 64 hex digits.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "base/crypto.h"
#include "storage/files/files.h"

namespace pqrsa {

constexpr const char* kKeySeedFile = "key.seed";

// True for a pipe, and for "-", which is stdin. Such a seed is read once, and this process remembers it. Also
// true for a name that set_unstored_seed was given.
bool is_piped(const fs::path& seed_file);
// The seeds that this process has, and no file does, by the names that stand for them.
std::map<fs::path, Secret> unstored_seeds();
void set_unstored_seed(const fs::path& name, const Secret& seed);

// Accepts either case, white space anywhere, and a UTF-8 byte-order mark.
Secret read_seed(const fs::path& path);
// Whether this is a regular file with that seed.
bool holds_seed(const fs::path& path, const Secret& seed);

// Creates the file, private and without replacing, unless it exists. Returns whether it did.
bool create_seed(const fs::path& path);
// For a hidden name that nobody else knows yet, so that a kill leaves no other.
void draft_seed(const fs::path& path, const Secret& seed);
// Writes the seed, unless the file holds it already. Another seed is never replaced.
void keep_seed(const fs::path& path, const Secret& seed);

// How a run or a key.sec notes where its seed is: by an absolute path, or by none for a pipe.
std::string recorded_seed_path(const fs::path& path);

// A public value that tells whether a seed is the right one.
std::string seed_check(const Secret& seed);

struct FoundSeed {
  Secret seed;
  fs::path path;
};

// Reads the seed from `given`, or else from the first of `defaults` that holds the right one. It names any
// that holds another. `owner` is the run or key that `check` comes from, for messages.
FoundSeed find_seed(const fs::path& given, const std::vector<fs::path>& defaults, const std::string& check,
                    const fs::path& owner);

// For a new key: throws if the file exists, and others can read or write it.
void require_private_seed(const fs::path& seed_file);
// For a key that exists. Warns, once, if others can read the file. Ranks other than the first keep quiet.
void warn_if_exposed(const fs::path& seed_file);
void silence_seed_warnings();

}  // namespace pqrsa
