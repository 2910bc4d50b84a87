// How `pqrsa doctor` measures the time for which a host's view of a name stays stale.
#pragma once

#include "campaign/doctor/diagnosis.h"

namespace pqrsa {

// Two names in a folder, of which one is made and the other removed. The calls come in this order.
class StaleProbe {
 public:
  explicit StaleProbe(fs::path folder) : folder_(std::move(folder)) {}

  void prepare() const;  // On one host.
  void look() const;     // On the others, which then have both in their caches.
  void change() const;   // On the first.
  // On the others: how long after `changed`, by the steady clock, both changes show. Zero if they do at once.
  double seconds_stale(double changed, std::optional<double> visibility_delay) const;
  // `seconds` is the longest on any other host, if there is one.
  Finding judge(std::optional<double> seconds, std::optional<double> visibility_delay) const;

 private:
  double longest_wait(std::optional<double> visibility_delay) const;

  fs::path folder_;
};

}  // namespace pqrsa
