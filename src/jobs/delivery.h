// Handing a job's results to the user, on rank 0, once the graph is done.
#pragma once

#include "base/stop.h"
#include "engine/integers/stored.h"
#include "storage/files/output.h"

namespace pqrsa {

// Which files an output may replace, beside those that the run has put there itself.
enum class Replacing { kOwn, kForced, kRehearsal };

// Throws if there is a file at `out`, since a dummy key's results are worth less than any.
void refuse_rehearsal_over(const std::string& out);

class Delivery {
 public:
  // `watch` runs just before each output gets its name, and throws if an input has changed.
  Delivery(Store store, std::vector<std::string> outputs, Replacing replacing, std::function<void()> watch)
      : store_(std::move(store)),
        outputs_(std::move(outputs)),
        replacing_(replacing),
        watch_(std::move(watch)) {}

  // Throws if an output cannot be written, or a file is in its way that the run did not put there. Removes
  // what other runs have written of them, so that there is room.
  void check_outputs() const;

  // The name beside which an output's part file lies.
  static fs::path place_of_part(const std::string& out);

  // Gives `out` the part file that the shard `head` names, with `start` before its integer and whatever
  // `finish` adds after. Prints the digest, unless it is a stream.
  void complete(const std::string& head, const std::string& out, std::string_view start,
                const std::function<void(const File&)>& finish) const;

  // For an output that needs no part file. It appears only if `write` returns.
  void write(const std::string& out, Access access, const std::function<void(const File&)>& write) const;

 private:
  bool may_replace(const std::string& out) const;
  void name_part(const std::string& head, const std::string& out, std::string_view start,
                 const std::function<void(const File&)>& finish) const;
  void finish_in_place(const Source& part, const std::string& out, std::string_view start,
                       const std::function<void(const File&)>& finish) const;
  void begin(const std::string& out, const fs::path& file) const;

  Store store_;
  std::vector<std::string> outputs_;
  Replacing replacing_;
  std::function<void()> watch_;
};

}  // namespace pqrsa
