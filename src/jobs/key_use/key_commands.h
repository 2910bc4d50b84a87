// The table of commands that use a key, and how a run is made for one.
#pragma once

#include "jobs/key_use/key_use.h"

namespace pqrsa {

// A command's arguments. Those that it does not take are empty.
struct KeyArguments {
  std::string command;
  bool nist = false;
  std::string key, in, out, secret, signature, state;
  u64 exponent = 0;
  std::vector<std::pair<std::string, std::string>>
      others;  // The rest of a batch: each ciphertext and its output.
};

struct KeyCommand {
  std::string_view name;
  bool needs_secret;
  std::string_view usage;    // That the key must have; empty for any.
  std::string_view carrier;  // The kind of file whose integer comes in; empty for none.
  KeyJob (*own_format)();
  KeyJob (*nist_format)();

  KeyJob job(bool nist) const { return nist ? nist_format() : own_format(); }
};

std::span<const KeyCommand> all_key_commands();
const KeyCommand& key_command(std::string_view name);

struct KeyRequest {
  KeyUse use;
  std::shared_ptr<const File> pipe;
};

// Where the start of a ciphertext in a pipe is kept. `vet` sees the copy first, and may throw.
struct Spool {
  std::function<fs::path()> path;
  std::function<void(const fs::path&)> vet;
};

// Checks the key and all that the files' headers and lengths show, and hashes a message that is signed or
// verified.
KeyRequest examine(const KeyArguments& arguments, const Settings& settings, const Spool& spool);

// Throws unless the run was made for the same key, files and message.
void refuse_other_use(const RunView& run, const std::string& command, const KeyUse& use);

KeyJob encap_job();
KeyJob decap_job();
KeyJob encrypt_job();
KeyJob decrypt_job();
KeyJob sign_job();
KeyJob verify_job();
KeyJob blind_job();
KeyJob blind_sign_job();
KeyJob unblind_job();

KeyJob nist_encap_job();
KeyJob nist_decap_job();
KeyJob nist_encrypt_job();
KeyJob nist_decrypt_job();
KeyJob nist_sign_job();
KeyJob nist_verify_job();

}  // namespace pqrsa
