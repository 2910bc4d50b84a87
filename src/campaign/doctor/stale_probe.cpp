#include "campaign/doctor/stale_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/units.h"

namespace pqrsa {
namespace {

constexpr const char* kComing = "coming";
constexpr const char* kGoing = "going";

}  // namespace

void StaleProbe::prepare() const { replace_text(folder_ / kGoing, "", Access::kOwner); }

void StaleProbe::look() const {
  seems_to_exist(folder_ / kComing);
  seems_to_exist(folder_ / kGoing);
}

void StaleProbe::change() const {
  File::create(folder_ / kComing, Access::kOwner);
  remove_tree(folder_ / kGoing);
}

// Past any usual setting, so that a delay that is too short can be told what it should be.
double StaleProbe::longest_wait(std::optional<double> visibility_delay) const {
  constexpr double kLeastSeconds = 150;
  return std::max(kLeastSeconds, 1.25 * stale_seconds(folder_, visibility_delay));
}

double StaleProbe::seconds_stale(double changed, std::optional<double> visibility_delay) const {
  double seconds = 0;
  for (Retries retries(longest_wait(visibility_delay));
       (!seems_to_exist(folder_ / kComing) || seems_to_exist(folder_ / kGoing)) && retries.wait();)
    seconds = steady_seconds() - changed;
  return seconds;
}

Finding StaleProbe::judge(std::optional<double> seconds, std::optional<double> visibility_delay) const {
  const std::string dir = folder_.parent_path();
  if (!seconds) return {"stale names", true, dir + ": not measured, since that takes ranks on two hosts"};
  const double delay = stale_seconds(folder_, visibility_delay);
  const bool endless = *seconds >= longest_wait(visibility_delay);
  const std::string message =
      fmt::format("{}: a change took {}{:.1f} s to show on another host, and visibility_delay is {}", dir,
                  endless ? "over " : "", *seconds, format_duration(delay));
  if (*seconds <= delay) return {"stale names", true, message};
  return {"stale names", false, message,
          endless ? "ask the site how long its clients cache names, or put the run on another filesystem"
                  : fmt::format("set visibility_delay to {:.0f}s or more", std::ceil(2 * *seconds))};
}

}  // namespace pqrsa
