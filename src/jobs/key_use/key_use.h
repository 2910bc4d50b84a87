// Puts a job that uses a key together, from one command's pieces.
#pragma once

#include "jobs/delivery.h"
#include "jobs/job_setup.h"
#include "jobs/key_use/key_math.h"
#include "jobs/kinds/kinds.h"
#include "jobs/scratch.h"
#include "storage/formats/message_file.h"

namespace pqrsa {

// What a rank has open for such a job.
struct KeyContext {
  KeyUse use;
  KeyInfo info;
  TaskEnvironment env;
  Secret randomness;  // The run's. Each use derives its own from it.
  Delivery delivery;
  std::shared_ptr<const File> pipe;  // On rank 0, the rest of a ciphertext that is not a file.
  mutable std::optional<std::optional<Digest>> piped_confirmation;  // Once it has been taken from there.

  // Gives the output its name, with `start` before what write_out wrote, and what `finish` adds after.
  void deliver(
      std::string_view start, const std::function<void(const File&)>& finish = [](const File&) {}) const;

  // The integer file, at the first byte after its integer.
  std::shared_ptr<const File> after_integer() const;

  // A ciphertext's confirmation, unless it is cut short, and the integer file at the first byte after that.
  std::pair<std::optional<Digest>, std::shared_ptr<const File>> after_confirmation() const;

  // For every fault that shows only after the private-key operation, so that none can be told from another.
  Rejected inauthentic() const;
};

// One command. `open` runs first on every rank, and may add keystreams to the task environment.
struct KeyJob {
  std::function<void(KeyContext&)> open;
  std::function<void(KeyMath&)> plan;
  std::function<void(const KeyContext&)> finish;
  std::function<void(const KeyContext&, const Task&, TaskContext&)> own_task;
  bool confirms = false;  // Its plan needs the ciphertext's confirmation.
};

// Has a worker call the job's own_task, which makes an integer of this length.
struct SingleTask {
  static constexpr const char* kOperation = "own";
  u64 limbs = 0;

  Cost cost() const { return {.hashed_limbs = limbs, .written_limbs = limbs}; }
  void run(const KeyJob& job, const std::shared_ptr<KeyContext>& key, const Task& task,
           TaskContext& context) const {
    job.own_task(*key, task, context);
  }
};
PQRSA_PARTIAL_RECORD(SingleTask, (limbs))

struct JobKind;
ScratchNeed scratch_need(const JobKind& kind, const KeyParams& params, bool nist);

Job key_use_job(const JobSetup& setup);

// How a run is made for a command that uses a key.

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
