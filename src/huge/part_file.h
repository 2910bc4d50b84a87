// A flat file that many tasks write by ranges, before it gets its real name.
//
// A shard records the file's random name, and each task publishes a receipt that repeats it. So if the file
// is lost and made again, the old receipts cannot vouch for ranges that are now empty.
#pragma once

#include "engine/job.h"

namespace pqrsa {

// Makes the shard `name`, and a file of zeros in `folder`, which is absolute or below the run.
Node part_file_node(const std::string& name, const std::string& stage, const fs::path& folder, u64 bytes);

void add_part_file_operations(Operations& operations, const Store& store);

class PartFile {
 public:
  // Throws BadShard if the file is gone.
  PartFile(const Store& store, const std::string& name);

  const File& file() const { return file_; }

  // Syncs and closes the file, and returns `note` marked as this file's receipt.
  Document close(const Document& note = {});

  // Reads the receipts that name(0), name(1) and so on give. Throws BadShard, after removing them, if some
  // are for an earlier file.
  void read_receipts(u64 count, const std::function<std::string(u64)>& name,
                     const std::function<void(u64, const ShardReader&)>& visit) const;

 private:
  PartFile(const Store& store, const std::string& name, const Document& note);

  const Store& store_;
  std::string part_;
  File file_;
};

}  // namespace pqrsa
