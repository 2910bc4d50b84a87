// A flat file that many tasks write by ranges, before it gets its real name.
//
// A shard records the file's random name, and each task publishes a receipt that repeats it. So if the file
// is lost and made again, the old receipts cannot vouch for ranges that are now empty. Nothing seals the file
// itself, so each job that would give it its name reads it back first.
#pragma once

#include "engine/integers/stored.h"

namespace pqrsa {

// Makes the shard `name`, and a file of zeros beside `out`, which is absolute or below the run.
Node part_file_node(const std::string& name, const std::string& stage, const fs::path& out, u64 bytes);

// Reads back the part file that holds the integer `written`, which is made again if the file has changed.
Node reading_back(const Stored& written, const std::string& stage, u64 range_limbs);
// A new folder for the receipts of such a reading, since those of an earlier job show nothing.
std::string new_reading_folder();

// Throws BadShard if this shard is a part file's receipt or head, and the file no longer bears it out.
void check_part_file(const TaskEnvironment& env, const std::string& name, const Document& note);

void add_part_file_operations(Operations& operations, const TaskEnvironment& env);

struct ByteRange {
  u64 offset = 0, bytes = 0;
};
PQRSA_RECORD(ByteRange, offset, bytes)

class PartFile {
 public:
  // Throws BadShard if the file is gone.
  PartFile(const TaskEnvironment& env, const std::string& name);

  const File& file() const { return file_; }
  // The first `bytes` of these limbs, of which any others are zero. The offset is that of a limb. For any
  // thread.
  void write(ConstLimbs limbs, u64 offset, u64 bytes);
  void write(ConstLimbs limbs, u64 offset) { write(limbs, offset, limbs.size_bytes()); }

  // Syncs and closes the file, and returns `note` marked as the receipt for what was written.
  Document close(const Document& note = {});

  // Reads the receipts that name(0), name(1) and so on give. Throws BadShard, after removing them, if some
  // are for an earlier file.
  void read_receipts(u64 count, const std::function<std::string(u64)>& name,
                     const std::function<void(u64, const ShardReader&)>& visit) const;

 private:
  PartFile(const TaskEnvironment& env, const std::string& name, const Document& note);

  const TaskEnvironment& env_;
  std::string part_;
  File file_;
  std::mutex mutex_;
  std::vector<ByteRange> written_;
  Residue written_residue_ = ResidueRing::kZero;
};

}  // namespace pqrsa
