// The flat files that pass between people: a text header, then a body that is hashed in blocks.
// docs/formats.md specifies them.
#pragma once

#include "base/crypto.h"
#include "base/record.h"
#include "storage/files/files.h"

namespace pqrsa {

constexpr u64 kFlatFormat = 1;
constexpr u64 kHeaderUnitBytes = 512;
constexpr u64 kHashBlockBytes = kMiB;

// "pqrsa KIND 1\n", then the fields as one line of JSON, padded with spaces to a multiple of
// kHeaderUnitBytes.
std::string format_header(const std::string& kind, const Json& fields);

struct FlatHeader {
  std::string kind;
  Document fields;
  u64 bytes = 0;
};

// Reads from the file's current position, so a pipe will do. Accepts only what format_header writes, and
// otherwise throws an Error with `status`.
FlatHeader read_header(const File& file, Status status);

// A two-level SHA-256 tree. Each use has its own label.
struct HashTree {
  std::string label;

  Digest leaf(u64 index, ConstBytes block) const;

  // The leaves of `bytes`, which starts at block `first`.
  std::vector<Digest> leaves(u64 first, ConstBytes bytes) const;

  // The same for bytes of a file, which all threads read. `poll` may throw, to stop it.
  std::vector<Digest> leaves_in(const File& file, u64 offset, u64 bytes,
                                const std::function<void()>& poll) const;

  Digest root(std::string_view context, u64 body_bytes, std::span<const Digest> leaves) const;

  // The root for all that is left of a file or pipe, with no context.
  Digest of_stream(const File& file, const std::function<void()>& poll) const;
};

// A body that follows its header and the table of its leaves, so that any part can be checked alone.
class HashedBody {
 public:
  // Checks the file's length, and the table against `root_hex`.
  HashedBody(File file, u64 header_bytes, u64 body_bytes, HashTree tree, std::string_view context,
             const std::string& root_hex);

  static u64 table_bytes(u64 body_bytes) { return ceil_div(body_bytes, kHashBlockBytes) * sizeof(Digest); }

  u64 bytes() const { return body_bytes_; }
  const fs::path& path() const { return file_.path(); }

  // Bytes past the end read as zero. Throws if a block is damaged. Safe from many threads.
  void read(Bytes out, u64 first) const;

  // Writes the first `bytes` of it.
  void copy_to(const File& out, u64 bytes) const;

  std::vector<u64> damaged_blocks() const;
  u64 offset_of(u64 block) const { return offset_bytes_ + block * kHashBlockBytes; }
  u64 block_bytes(u64 block) const {
    return std::min(kHashBlockBytes, body_bytes_ - block * kHashBlockBytes);
  }

 private:
  bool read_block(Bytes out, u64 block) const;

  File file_;
  u64 offset_bytes_;
  u64 body_bytes_;
  HashTree tree_;
  std::vector<Digest> table_;
};

// A key file that is not as it was written.
class DamagedFile : public Error {
 public:
  DamagedFile(const fs::path& path, const std::string& problem)
      : Error(Status::kUsage, path.string() + " is damaged: " + problem,
              "copy it again, or run `pqrsa repair` on its run") {}
};

}  // namespace pqrsa
