// A user's file that a run reads in place, and how the run knows that it is still the same.
#pragma once

#include <vector>

#include "base/record.h"
#include "engine/scheduling/job.h"
#include "storage/files/files.h"
#include "storage/formats/flat_file.h"
#include "storage/run/trusted.h"

namespace pqrsa {

// As every node sees it, whatever its working directory.
std::string absolute_path(const fs::path& path);

// What is signed in place of a message, which may be a pipe.
std::string digest_of_message(const fs::path& path);

inline const HashTree kInputTree{"pqrsa input 1"};

struct InputFile {
  // Tasks read any other input in place, and unchecked. But a key's blocks are checked as they are read, and
  // a message is read once, before the job.
  static constexpr const char *kKey = "key", *kMessage = "message";

  std::string path;
  std::string stamp;   // Its size, inode and times. While they stand, the content is not hashed again.
  std::string digest;  // Of its content, or empty. A key's is its fingerprint.
  std::string role;
  std::optional<u64> unhashed_bytes;  // Its length, while the job has yet to add its digest.

  // Throws unless it is a regular file that can be read.
  static InputFile of(const fs::path& path, const std::string& role = {});

  // It leaves a file that is longer than `most_bytes` to the job, as described below.
  void add_digest(u64 most_bytes = UINT64_MAX);
  void require_untouched() const;
  void require_same_content() const;
};
PQRSA_RECORD(InputFile, path, stamp, digest, role, unhashed_bytes)

// Every file that is named within a run's parameters.
template <class T>
std::vector<InputFile> inputs_in([[maybe_unused]] const T& params) {
  std::vector<InputFile> inputs;
  [[maybe_unused]] const auto add = [&](const auto& part) {
    for (const InputFile& input : inputs_in(part)) inputs.push_back(input);
  };
  if constexpr (std::is_same_v<T, InputFile>) {
    if (!params.path.empty()) inputs.push_back(params);
  } else if constexpr (Record<T>) {
    visit_fields(std::type_identity<T>(), params, [&](const char*, const auto& field) { add(field); });
  } else if constexpr (requires { requires Record<typename T::value_type>; }) {
    for (const auto& each : params) add(each);
  }
  return inputs;
}

// Those that tasks read in place, with the stamps that they have now. Throws if the content of one has
// changed.
std::vector<InputFile> current_inputs(std::vector<InputFile> inputs);

// A check that throws once one of those has been touched. A residue check would catch that, but not name the
// cause.
std::function<void()> watch_inputs(const std::vector<InputFile>& inputs);

// Throws unless each has the content that it had.
void refuse_changed_inputs(const std::vector<InputFile>& inputs);

// The digests of a job's files. The receiver of an output can check a copy by its digest.
//
// An input may be too long for one rank to hash before the job. The job's first tasks then hash it by ranges,
// and add the digest to the run's manifest. Until then, such a file is known by its stamp.

// The goal, which does not begin before those of the inputs that await a digest have theirs.
Node after_digests(const std::vector<InputFile>& inputs, u64 segment_bytes, Node goal);

// Those in the receipts of such a pass, in order.
std::vector<Digest> leaves_of_ranges(const Store& store, const std::string& fold, u64 ranges);

void add_digest_operations(Operations& operations, const TrustedRun& run, const Store& store);

// On all threads. `leaves` are of its first whole blocks, as they were before it got its header.
std::string file_digest(const fs::path& path, std::vector<Digest> leaves = {});

// The node `written`, which fills the first `bytes` of the part file that the shard `head` names. If they are
// more than a segment, all ranks then hash them.
Node with_output_leaves(const Node& written, const std::string& head, u64 bytes, u64 segment_bytes);
// What they made, if anything.
std::vector<Digest> output_leaves(const Store& store);

void add_output_digest_operations(Operations& operations, const Store& store);

}  // namespace pqrsa
