// Integers that lie on the shared filesystem: as the master plans with them, and as a worker reads them.
#pragma once

#include "arith/natural.h"
#include "arith/residue.h"
#include "engine/job.h"
#include "store/integer.h"

namespace pqrsa {

struct Stored {
  Node node;
  u64 limbs = 0;
};

// What a head says about its integer. Both parts are carried up from the leaves, never recomputed.
struct Pedigree {
  Residue residue = ResidueRing::kOne;
  u64 origin = 0;  // The sum of a checksum of each leaf's hint.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pedigree, residue, origin)

// What every task on stored integers works with.
struct Workshop {
  Store store;
  ResidueRing ring;

  explicit Workshop(Store run_store) : store(std::move(run_store)), ring(store.secret) {}

  Pedigree of_product(const Pedigree& a, const Pedigree& b) const {
    return {ring.multiply(a.residue, b.residue), a.origin + b.origin};
  }

  // Throws WrongResult unless `value` has the residue that its pedigree gives.
  void check(const std::string& name, ConstLimbs value, const Pedigree& pedigree) const;

  // After a product has failed its check: throws BadShard if this operand is not what its own head says.
  void suspect(const std::string& name, u64 limbs) const;

  // The residue of limbs [first, first + count) of a number, in their place. `read` fetches whole MiB at a
  // time, but for the last.
  Residue residue_of_range(u64 first, u64 count, const std::function<void(Limbs, u64)>& read) const;
};

// The note of a head whose integer lies in a flat file, as raw little-endian bytes.
Json file_note(const Pedigree& pedigree, const fs::path& path, u64 bytes);

// Reads a stored integer, from its shards or from the file that its head names. One object serves one thread.
class Operand {
 public:
  Operand(const Store& store, const std::string& name);

  u64 limbs() const { return file_ ? ceil_div(file_bytes_, kLimbBytes) : shards_.limbs(); }
  Pedigree pedigree() const { return shards_.note(); }

  // Limbs past the end read as zero.
  void read(Limbs out, u64 first);
  Natural read(u64 first, u64 count);

 private:
  IntegerReader shards_;
  std::optional<File> file_;
  u64 file_bytes_ = 0;
};

// Limbs of the first `bytes` bytes of a file.
void read_limbs(Limbs out, const File& file, u64 bytes, u64 first);

}  // namespace pqrsa
