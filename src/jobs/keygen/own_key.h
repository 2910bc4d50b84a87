// Whether the key files in a run are its own. Anyone may have put them there.
#pragma once

#include "engine/integers/stored.h"
#include "jobs/keygen/key_layout.h"
#include "storage/formats/key_file.h"

namespace pqrsa {

// Notes that a job of this run is about to publish this key.pub.
void mark_public_key(const Store& store, const KeyInfo& info);

// What key.pub says, if it has that mark, or else if its N is the product of the run's primes. The second
// takes a reading of all of it. Throws BadShard otherwise.
KeyInfo own_public_key(const KeyLayout& layout, const TaskEnvironment& env, const Secret& seed);

// Throws unless key.sec is the one that this seed and these parameters give.
SecretKey own_secret_key(const KeyLayout& layout, const Secret& seed);

// Throws unless that holds, and key.pub is its other half. With `read_through`, every block of both is
// checked.
KeyInfo own_key(const KeyLayout& layout, const Secret& seed, bool read_through);

// The files of an earlier key, in a folder that is to become a new key's run.

// Throws unless there are none, or they may make way: with `force`, for a key that is surely another. Its
// seed is or will be at `seed_file`.
void check_old_key(const fs::path& dir, const KeyParams& params, const fs::path& seed_file, bool force);

// Gives them other names in the same folder, where their seed may be, and says so. Nothing is deleted.
void set_old_key_aside(const fs::path& dir);

}  // namespace pqrsa
