// How a run is made for a command that uses a key.
#pragma once

#include "jobs/key_use/key_use.h"
#include "jobs/kinds/kinds.h"

namespace pqrsa {

// A command's arguments. Those that it does not take are empty.
struct KeyArguments {
  std::string command;
  bool nist = false, dummy = false;
  std::string key, in, out, secret, signature, state;
  u64 exponent = 0;
  std::vector<std::pair<std::string, std::string>>
      others;  // The rest of a batch: each ciphertext and its output.
};

struct KeyRequest {
  KeyUse use;
  std::shared_ptr<const File> pipe;
  KeyInfo info;
};

// Where the start of a ciphertext in a pipe is kept. `precheck` sees the copy first, and may throw.
struct Spool {
  std::function<fs::path()> path;
  std::function<void(const fs::path&)> precheck;
};

// Checks the key and all that the files' headers and lengths show, and hashes a message that is signed or
// verified.
KeyRequest examine(const KeyArguments& arguments, const Settings& settings, const Spool& spool);

// Throws unless the run was made for the same key, files and message.
void refuse_other_use(const RunView& run, const KeyUse& use);

// What a finished run of `blind` keeps of its parameters: the digest would link its message to the request.
Document without_message_digest(const Document& params);

// Throws unless this rank has the memory for the NIST format.
void require_memory_to_pad(const KeyCommand& command, const KeyInfo& info, const RankMemory& memory);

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
