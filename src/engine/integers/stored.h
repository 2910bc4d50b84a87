// Integers that lie in the store: as the master plans with them, and as a worker reads them.
#pragma once

#include "engine/scheduling/job.h"
#include "math/arith/natural.h"
#include "math/arith/residue.h"
#include "storage/store/integer.h"

namespace pqrsa {

struct Stored {
  Node node;
  u64 limbs = 0;      // Enough to hold it. Any more that it was stored with are zero.
  bool keep = false;  // The step that it is given to does not delete it.
};

// The folder for the intermediate values of a stored integer, and one of them.
inline std::string steps_of(const std::string& name) { return name + ".steps"; }
inline std::string step_name(const std::string& name, const std::string& step) {
  return steps_of(name) + "/" + step + ".h5";
}

// An integer that is read where it lies, as raw little-endian bytes in a file, or made as it is read, from a
// keystream.
struct Source {
  u64 bits = 0;
  std::string file;
  u64 offset_bytes = 0;
  bool is_key = false;  // The file is a key.pub.
  std::string stream;   // The name of a keystream's key, in the task environment.

  static Source in_file(const fs::path& path, u64 offset_bytes, u64 bytes) {
    return {8 * bytes, fs::absolute(path), offset_bytes};
  }
  u64 limbs() const { return ceil_div(bits, kLimbBits); }
};
PQRSA_RECORD(Source, bits, file, offset_bytes, is_key, stream)

// What a head says about its integer. Both parts are carried up from the leaves, never recomputed.
struct ExpectedResidue {
  Residue residue = ResidueRing::kOne;
  u64 origin = 0;  // The sum of a checksum of each leaf's hint.
};
PQRSA_RECORD(ExpectedResidue, residue, origin)

ExpectedResidue expected_residue_of(const Store& store, const std::string& name);

// The note of a shard that holds a part of an integer, or stands for one.
struct ResidueNote {
  Residue residue = ResidueRing::kZero;
};
PQRSA_RECORD(ResidueNote, residue)

// The part of a head's note that names its source, if its integer is one.
struct SourceNote {
  std::optional<Source> source;
};
PQRSA_RECORD(SourceNote, source)

inline BadShard failed_check(const std::string& name) {
  return BadShard::missing(name, "failed its residue check");
}

// What every task on stored integers works with.
struct TaskEnvironment {
  Store store;
  ResidueRing ring;
  std::map<std::string, Secret> streams;  // Tasks name these keys, so that none travels in a message.

  explicit TaskEnvironment(Store run_store) : store(std::move(run_store)), ring(store.secret) {}

  ExpectedResidue of_product(const ExpectedResidue& a, const ExpectedResidue& b) const {
    return {ring.multiply(a.residue, b.residue), a.origin + b.origin};
  }

  // Adds the residue that a part's note gives.
  Residue plus(const Residue& sum, const ShardReader& part) const {
    return ring.add(sum, part.note().as<ResidueNote>().residue);
  }

  // For a value that has no expected residue but its own residue.
  void publish(const Task& task, TaskContext& context, ConstLimbs value, const Details& details = {}) const {
    context.publish(*write_integer(store, task.name, value, ExpectedResidue{ring.of(value)}), details);
  }

  // Throws WrongResult unless `value` has the residue that its expected residue gives.
  void check(const std::string& name, ConstLimbs value, const ExpectedResidue& expected_residue) const;

  // After a product has failed its check: throws BadShard if this operand is not what its own head says.
  void suspect(const std::string& name, u64 limbs) const;

  // The residue of limbs [first, first + count) of a number, in their place. `read` fetches whole MiB at a
  // time, but for the last.
  Residue residue_of_range(u64 first, u64 count, const std::function<void(Limbs, u64)>& read) const;
};

Document source_note(const ExpectedResidue& expected_residue, const Source& source);

class SourceReader {
 public:
  SourceReader(const TaskEnvironment& env, Source source);

  // Limbs past the end read as zero.
  void read(Limbs out, u64 first) const;

 private:
  Source source_;
  std::optional<File> file_;
  Secret key_;
};

// Reads a stored integer, from its shards or from the source that its head names. Threads may share one.
class Operand {
 public:
  // As a task is told of one.
  struct Name {
    std::string name;
    u64 limbs = 0;
  };

  Operand(const TaskEnvironment& env, const std::string& name);

  ExpectedResidue expected_residue() const { return shards_.note().as<ExpectedResidue>(); }

  // Limbs past the end read as zero.
  void read(Limbs out, u64 first) { source_ ? source_->read(out, first) : shards_.read(out, first); }
  Natural read(u64 first, u64 count);

 private:
  IntegerReader shards_;
  std::optional<SourceReader> source_;
};
PQRSA_RECORD(Operand::Name, name, limbs)

inline Operand::Name name_of(const Stored& x) { return {x.node.name, x.limbs}; }

// A pass over an integer that workers share by ranges. Each range leaves a receipt, and a last task folds
// them.

// One task's part in such a pass: a range of limbs, or else the fold of that many ranges.
struct RangeTask {
  u64 ranges = 0, first = 0, count = 0;

  bool is_fold() const { return count == 0; }
};
PQRSA_RECORD(RangeTask, ranges, first, count)

Node over_range_tasks(const Task& model, const std::function<Task(const Task&, const RangeTask&)>& doing,
                      u64 limbs, u64 range_limbs, const Nodes& inputs);

// `fold` has the name and stage. Each task does `step`, with its own `share`.
template <class Step>
Node over_ranges(const Task& fold, const Step& step, u64 limbs, u64 range_limbs, const Nodes& inputs = {}) {
  const auto doing = [step](const Task& task, const RangeTask& share) {
    Step own = step;
    own.share = share;
    return task.doing(own);
  };
  return over_range_tasks(fold, doing, limbs, range_limbs, inputs);
}

std::string receipts_of(const std::string& fold);  // Their folder.
std::string receipt_name(const std::string& fold, u64 range);

// How many limbs such a pass has been through.
u64 ranges_progress(const fs::path& run_dir, const std::string& fold, u64 limbs, u64 range_limbs);

}  // namespace pqrsa
