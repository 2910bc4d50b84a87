#include "jobs/input_file.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/json.h"
#include "base/stop.h"
#include "engine/integers/stored.h"
#include "engine/scheduling/leases.h"
#include "storage/formats/key_file.h"
#include "storage/formats/text.h"

namespace pqrsa {
namespace {

Error changed(const std::string& path) {
  return {Status::kUsage, path + " has changed since the run began", "restore it, or start a new run"};
}

// A short file's size may be untrue, as in /proc.
std::string root_of(const HashTree& tree, const fs::path& path) {
  const File file = File::open(path);
  const u64 bytes = is_stream(path) ? 0 : file.size();
  if (bytes <= kHashBlockBytes) return to_hex(tree.of_stream(file, throw_if_stopped));
  return to_hex(tree.root("", bytes, tree.leaves_in(file, 0, bytes, throw_if_stopped)));
}

std::string digest_of(const InputFile& input) {
  if (input.role == InputFile::kKey) return read_key_info(input.path).fingerprint;
  if (input.role == InputFile::kMessage) return digest_of_message(input.path);
  return root_of(kInputTree, input.path);
}

// Returns the stamp that the file has now. A process hashes it at most once for each stamp.
std::string checked_stamp(const InputFile& input) {
  static std::mutex mutex;
  static std::set<std::array<std::string, 3>> checked;
  const std::scoped_lock lock(mutex);
  const InputFile now = InputFile::of(input.path);
  if (now.stamp != input.stamp && !checked.contains({input.path, input.digest, now.stamp})) {
    if (input.digest.empty() || digest_of(input) != input.digest) throw changed(input.path);
    now.require_untouched();
  }
  checked.insert({input.path, input.digest, now.stamp});
  return now.stamp;
}

constexpr const char* kInputStage = "input";

std::string digest_name(const InputFile& input) { return "work/inputs/" + short_digest(input.path) + ".h5"; }

struct HashInput {
  static constexpr const char* kOperation = "hash_input";
  InputFile input;
  RangeTask share;

  Cost cost() const { return {.hashed_limbs = share.count, .read_limbs = share.count}; }

  void run(const TrustedRun& /*run*/, const Store& store, const Task& task, TaskContext& context) const {
    const u64 bytes = input.unhashed_bytes.value(), first = share.first * kLimbBytes;
    std::vector<Digest> leaves;
    if (share.is_fold()) {
      leaves = {kInputTree.root("", bytes, leaves_of_ranges(store, task.name, share.ranges))};
    } else {
      leaves = kInputTree.leaves_in(File::open(input.path), first,
                                    std::min(share.count * kLimbBytes, bytes - first), throw_if_interrupted);
      input.require_untouched();
    }
    context.publish(*write_shard(store, task.name, as_limbs(leaves)));
  }
};
PQRSA_RECORD(HashInput, input, share)

void replace_within(Json& whole, const Json& part, const Json& replacement) {
  if (whole == part) whole = replacement;
  if (!whole.is_structured()) return;
  for (Json& each : whole) replace_within(each, part, replacement);
}

struct RecordDigests {
  static constexpr const char* kOperation = "record_digests";
  std::vector<InputFile> inputs;

  Cost cost() const { return {.read_files = inputs.size()}; }

  void run(const TrustedRun& run, const Store& store, const Task& task, TaskContext& context) const {
    Json params = run.manifest().params.json();
    for (const InputFile& input : inputs) {
      const Digest digest = from_limbs<Digest>(ShardReader(store, digest_name(input)).read_all()).at(0);
      replace_within(params, input, InputFile{input.path, input.stamp, to_hex(digest)});
    }
    run.replace_params(Document::of_json(params));
    context.publish(*write_shard(store, task.name, {}));
  }
};
PQRSA_RECORD(RecordDigests, inputs)

constexpr const char* kOutputLeavesName = "work/output-leaves.h5";

// A file that has gone may have been given its name by another job. There are then no leaves.
struct HashOutput {
  static constexpr const char* kOperation = "hash_output";
  std::string head;
  u64 blocks = 0;
  RangeTask share;

  Cost cost() const { return {.hashed_limbs = share.count, .read_limbs = share.count}; }

  void run(const Store& store, const Task& task, TaskContext& context) const {
    std::vector<Digest> leaves = leaves_of_ranges(store, task.name, share.is_fold() ? share.ranges : 0);
    if (leaves.size() != blocks) leaves.clear();
    const std::string part = ShardReader(store, head).note().as<SourceNote>().source.value().file;
    if (!share.is_fold() && file_exists(part))
      leaves = kInputTree.leaves_in(File::open(part), share.first * kLimbBytes, share.count * kLimbBytes,
                                    throw_if_interrupted);
    context.publish(*write_shard(store, task.name, as_limbs(leaves)));
  }
};
PQRSA_RECORD(HashOutput, head, blocks, share)

}  // namespace

std::string absolute_path(const fs::path& path) {
  const fs::path whole = fs::absolute(path);
  std::string text = fs::weakly_canonical(whole.parent_path()) / whole.filename();
  if (!is_utf8(text)) {
    throw Error(Status::kUsage, "the path " + text + " is not valid UTF-8", "rename it");
  }
  return text;
}

std::string digest_of_message(const fs::path& path) { return root_of({"pqrsa message 1"}, path); }

InputFile InputFile::of(const fs::path& path, const std::string& role) {
  if (!file_exists(path)) throw FileError("read", path, ENOENT);
  if (is_stream(path) || fs::is_directory(path)) {
    throw Error(Status::kUsage, path.string() + " is not a regular file",
                "it is read in place, so a pipe or folder will not do");
  }
  return {.path = absolute_path(path), .stamp = File::open(path).stamp(), .role = role};
}

void InputFile::add_digest(u64 most_bytes) {
  if (const u64 bytes = File::open(path).size(); bytes > most_bytes && role.empty()) {
    unhashed_bytes = bytes;
  } else {
    digest = digest_of(*this);
  }
  require_untouched();
}

void InputFile::require_untouched() const {
  if (File::open_as_seen(path).stamp() != stamp) throw changed(path);
}

// A submitted job's nodes need not mount the folder of a message, since no task reads it.
void InputFile::require_same_content() const {
  if (role != kMessage || file_exists(folder_of(path))) checked_stamp(*this);
}

std::vector<InputFile> current_inputs(std::vector<InputFile> inputs) {
  std::erase_if(inputs, [](const InputFile& input) { return !input.role.empty(); });
  for (InputFile& input : inputs) input.stamp = checked_stamp(input);
  return inputs;
}

std::function<void()> watch_inputs(const std::vector<InputFile>& inputs) {
  return [files = current_inputs(inputs)] { std::ranges::for_each(files, &InputFile::require_untouched); };
}

void refuse_changed_inputs(const std::vector<InputFile>& inputs) {
  std::ranges::for_each(inputs, &InputFile::require_same_content);
}

Node after_digests(const std::vector<InputFile>& inputs, u64 segment_bytes, Node goal) {
  RecordDigests recording;
  Nodes digests;
  for (const InputFile& input : inputs) {
    if (!input.unhashed_bytes) continue;
    recording.inputs.push_back(input);
    digests = digests + Nodes{over_ranges({.name = digest_name(input), .stage = kInputStage},
                                          HashInput{input}, ceil_div(*input.unhashed_bytes, kLimbBytes),
                                          round_up(segment_bytes, kHashBlockBytes) / kLimbBytes)};
  }
  if (recording.inputs.empty()) return goal;
  const Task record{.name = "work/inputs/recorded.h5", .stage = kInputStage, .place = Placement::kAnywhere};
  const Node recorded = task_node(record.doing(recording), digests);
  const auto then = [goal] { return Recipe{.inputs = {goal}}; };
  return {.name = "after the digests",
          .recipe = [=] { return Recipe{.inputs = {recorded}, .then = then}; },
          .stored = false};
}

std::vector<Digest> leaves_of_ranges(const Store& store, const std::string& fold, u64 ranges) {
  std::vector<Digest> leaves;
  for (u64 range = 0; range < ranges; ++range) {
    const ShardReader receipt(store, receipt_name(fold, range));
    std::ranges::copy(from_limbs<Digest>(receipt.read_all()), std::back_inserter(leaves));
  }
  return leaves;
}

void add_digest_operations(Operations& operations, const TrustedRun& run, const Store& store) {
  add_steps<HashInput, RecordDigests>(operations, run, store);
}

std::string file_digest(const fs::path& path, std::vector<Digest> leaves) {
  if (is_stream(path))
    throw Error(Status::kUsage, path.string() + " is not a regular file", "save it in one first");
  const File file = File::open(path);
  const u64 bytes = file.size();
  leaves.resize(std::min<u64>(leaves.size(), bytes / kHashBlockBytes));
  const u64 known_bytes = leaves.size() * kHashBlockBytes;
  if (!leaves.empty()) leaves[0] = kInputTree.leaves_in(file, 0, kHashBlockBytes, throw_if_stopped)[0];
  std::ranges::copy(kInputTree.leaves_in(file, known_bytes, bytes - known_bytes, throw_if_stopped),
                    std::back_inserter(leaves));
  return to_hex(kInputTree.root("", bytes, leaves));
}

Node with_output_leaves(const Node& written, const std::string& head, u64 bytes, u64 segment_bytes) {
  const u64 blocks = bytes / kHashBlockBytes, range_bytes = round_up(segment_bytes, kHashBlockBytes);
  if (blocks * kHashBlockBytes <= range_bytes) return written;
  const Node leaves = over_ranges({.name = kOutputLeavesName, .stage = "write"}, HashOutput{head, blocks},
                                  blocks * kHashBlockBytes / kLimbBytes, range_bytes / kLimbBytes);
  const auto then = [leaves] { return Recipe{.inputs = {leaves}}; };
  return {.name = "the output and its leaves",
          .recipe = [=] { return Recipe{.inputs = {written}, .then = then}; },
          .stored = false};
}

std::vector<Digest> output_leaves(const Store& store) {
  try {
    if (!file_exists(store.path(kOutputLeavesName))) return {};
    return from_limbs<Digest>(ShardReader(store, kOutputLeavesName).read_all());
  } catch (const BadShard&) {  // One rank can do without them.
    return {};
  }
}

void add_output_digest_operations(Operations& operations, const Store& store) {
  add_steps<HashOutput>(operations, store);
}

}  // namespace pqrsa
