// Shards: immutable, authenticated arrays of limbs, each with a small note. One is a file, unless the master
// has told the task that a rank holds it.
#pragma once

#include <functional>
#include <memory>

#include "base/buffer.h"
#include "base/record.h"
#include "base/types.h"
#include "storage/store/catalog.h"
#include "storage/store/hdf5.h"
#include "storage/store/parcel.h"

namespace pqrsa {

struct StoreOptions {
  bool seal = true;
  u64 block_limbs = 256 * kKiB / kLimbBytes;
  u64 segment_limbs = kGiB / kLimbBytes;
  double visibility_seconds = 0;  // How long another node's new file may stay invisible.
};

// One process's access to the shards of a run.
struct Store {
  fs::path root;
  Secret secret;    // Bound to the run.
  std::string job;  // Temporary files are kept apart by job, so that a dead job's can be removed.
  StoreOptions options;
  std::string run_id;

  fs::path path(const std::string& name) const { return root / name; }
  bool has(const std::string& name) const;
  // On the filesystem that `name` will be published on.
  fs::path new_temporary(const std::string& name) const;

  // Returns once `name` exists, or the time for it to show has passed.
  bool await(const std::string& name) const;
};

std::string temporaries_of(const std::string& job);

class ShardWriter {
 public:
  ShardWriter(const Store& store, std::string name, u64 limbs);

  void append(ConstLimbs limbs);
  // On all threads, from the start of a block. `make` returns the block that begins `at` limbs on, and may
  // put it in `room`.
  void append_blocks(u64 limbs, const std::function<ConstLimbs(Limbs room, u64 at)>& make);

  // Completes and syncs the file, after the last limb.
  void close(const Document& note);

  // The first publication of a name wins.
  void publish();
  void replace();  // For checkpoints.

 private:
  void write_blocks(ConstLimbs limbs);
  template <class Work>
  void naming_errors(Work work);

  Store store_;
  std::string name_;
  ShardHeader header_;
  Secret key_;
  std::optional<HeldShard> held_;
  std::optional<TemporaryName> temporary_;
  std::unique_ptr<File> file_;
  u64 written_limbs_ = 0;
  std::vector<u64> partial_block_;
};

// A complete shard, ready to publish.
std::unique_ptr<ShardWriter> write_shard(const Store& store, const std::string& name, ConstLimbs limbs,
                                         const Document& note = {});

// Makes a file of a shard that a rank holds.
std::unique_ptr<ShardWriter> copy_shard(const Store& store, const std::string& name);

// Every method throws BadShard if what it reads is missing or fails authentication twice. A file that cannot
// be read is neither, and gives a FileError.
class ShardReader {
 public:
  ShardReader(const Store& store, std::string name);

  u64 limbs() const { return header_.limbs; }
  u64 block_limbs() const { return header_.block_limbs; }
  const Document& note() const { return note_; }

  void read(Limbs out, u64 first) const;
  std::vector<u64> read_all() const;
  // Lets the system begin to read these limbs.
  void expect(u64 first, u64 count) const {
    if (file_) file_->expect(header_.offset_bytes + first * kLimbBytes, count * kLimbBytes);
  }

 private:
  bool open(const Store& store, bool afresh);
  bool open_note(const Store& store, const Tag& tag);
  [[noreturn]] void throw_damaged(const std::string& problem) const;
  void read_block(BlockSeal& seal, Limbs out, u64 block) const;

  std::string name_;
  double visibility_seconds_;
  const HeldShard* held_;
  std::unique_ptr<File> file_;
  ShardHeader header_;
  Secret key_;
  Document note_;
};

}  // namespace pqrsa
