// Seed files: 64 hex digits.
#pragma once

#include "base/crypto.h"
#include "store/files.h"

namespace pqrsa {

// Accepts either case, white space anywhere, and a UTF-8 byte-order mark.
Secret read_seed(const fs::path& path);

// Creates the file, private and without replacing, unless it exists. Returns whether it did.
bool create_seed(const fs::path& path);

// A public value that tells whether a seed is the right one.
std::string seed_check(const Secret& seed);

// Reads the seed from `given`, or else from the first of `defaults` that holds the right one.
// `owner` is the run or key that `check` comes from, for messages.
Secret find_seed(const fs::path& given, const std::vector<fs::path>& defaults, const std::string& check,
                 const fs::path& owner);

}  // namespace pqrsa
