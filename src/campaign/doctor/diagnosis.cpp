#include "campaign/doctor/diagnosis.h"

#include <fmt/format.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/clock.h"
#include "base/units.h"
#include "math/arith/multiply.h"
#include "math/kernels/kernel.h"
#include "math/primes/primality.h"
#include "storage/files/local_disk.h"
#include "storage/store/shard.h"

namespace pqrsa {
namespace {

std::string speed_text(double bytes_per_second) {
  return format_size(static_cast<u64>(bytes_per_second)) + "/s";
}

constexpr const char* kComing = "coming";
constexpr const char* kGoing = "going";

}  // namespace

Finding probe_filesystem(const fs::path& folder) {
  std::string feature;
  const auto require = [](bool works) {
    if (!works) throw Error(Status::kStorage, "it seems to work, and does not");
  };
  try {
    feature = "hard links that do not replace, by which shards are published";
    require(publish_text(folder / "a", "1", Access::kOwner) &&
            !publish_text(folder / "a", "2", Access::kOwner) && read_text(folder / "a", 1) == "1");
    feature = "renaming over a file, by which checkpoints are kept";
    replace_text(folder / "a", "3", Access::kOwner);
    require(read_text(folder / "a", 1) == "3");
    feature = "private files, which the seed and the secret key need";
    require((fs::status(folder / "a").permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
            fs::perms::none);
    feature = "symbolic links, which leases and the durable directory need";
    fs::create_symlink("a", folder / "b");
    feature = "files past 4 GiB, written at an offset";
    File large = File::create(folder / "c", Access::kOwner);
    large.write_at(std::array<u8, 1>{1}, 4 * kGiB);
    require(large.size() == 4 * kGiB + 1);
    feature = "HDF5 shards, synced and read back";
    const Store store{.root = folder, .job = "doctor"};
    const std::vector<u64> limbs(kMiB / kLimbBytes, 7);
    write_shard(store, "d.h5", limbs)->publish();
    require(ShardReader(store, "d.h5").read_all() == limbs);
  } catch (...) {
    return {"filesystem", false, fmt::format("it lacks {}: {}", feature, current_error().what()),
            "put the run on another filesystem"};
  }
  return {
      "filesystem", true,
      fmt::format("it has all that the store needs, and {} free", format_size(fs::space(folder).available))};
}

// Lustre gives a file's layout as an extended attribute. A plain one has its stripe count at byte 28; a
// progressive one widens by itself as the file grows.
Finding probe_striping(const fs::path& folder) {
  constexpr u32 kPlain = 0x0bd10bd0, kPlainInPool = 0x0bd30bd0;
  constexpr u64 kCountOffset = 28;
  const fs::path path = folder / "striped";
  File::create(path, Access::kOwner);  // As a shard is: with O_APPEND it would get one stripe in any case.
  std::vector<u8> layout(64 * kKiB);
  if (getxattr(path.c_str(), "lustre.lov", layout.data(), layout.size()) <
      static_cast<ssize_t>(kCountOffset + sizeof(u16)))
    return {"striping", true, "this is not Lustre, so there is none to set"};
  u32 magic = 0;
  u16 count = 0;
  std::memcpy(&magic, layout.data(), sizeof(magic));
  std::memcpy(&count, &layout[kCountOffset], sizeof(count));
  if (magic != kPlain && magic != kPlainInPool) return {"striping", true, "files have a composite layout"};
  if (count > 1) return {"striping", true, fmt::format("each file has {} stripes", count)};
  return {"striping", false, "each file lies on one storage target, which would have to carry the whole key",
          "run `lfs setstripe --stripe-count 8` on the directory, before the run is created"};
}

Finding probe_memory(u64 rank_bytes, u64 ranks, u64 limit_bytes) {
  const std::string message =
      fmt::format("{} rank{} of {} on a node, where the job may use {}", ranks, ranks == 1 ? "" : "s",
                  format_size(rank_bytes), format_size(limit_bytes));
  if (rank_bytes <= limit_bytes / ranks) return {"memory", true, message};
  return {"memory", false, message,
          "lower --memory or leave it out, or ask Slurm for more with --mem; the job would be killed"};
}

Finding probe_local_disk(fs::path& usable, const fs::path& named, const std::vector<NodeClass>& classes) {
  try {
    const LocalDisk disk = LocalDisk::of(named);
    if (disk.free_bytes != 0) usable = disk.folder;
    const std::string folder = disk.folder.string(), lack = disk.shortcoming;
    for (const NodeClass& nodes : classes) {
      if (nodes.local_bytes <= disk.free_bytes) continue;
      return {"local disk", false,
              fmt::format("[nodes.{}] counts on {}, and {} {}", nodes.name, format_size(nodes.local_bytes),
                          folder, lack.empty() ? "has less free" : lack),
              "lower its local_size, or set local to a folder on each node's own disk"};
    }
    return {"local disk", true,
            lack.empty() ? folder + " can take tiles"
                         : fmt::format("{} {}, so tiles stay within --memory", folder, lack)};
  } catch (const Error& error) {
    return {"local disk", false, error.what(), error.hint()};
  }
}

Finding judge_rate(const NodeClass& nodes, const std::string& key, u64 described_bytes,
                   double measured_bytes) {
  const bool near = 2 * measured_bytes >= real(described_bytes);
  return {
      key == "network" ? "network" : "local disk", near,
      fmt::format("{}/s on the slowest node, and [nodes.{}] says {}/s",
                  format_size(static_cast<u64>(measured_bytes)), nodes.name, format_size(described_bytes)),
      near ? "" : fmt::format("lower its {}, or the forecast is too hopeful", key)};
}

// A few nodes cannot show all that a filesystem moves. But they bound what the described nodes can get of it.
std::vector<Finding> judge_filesystem(const FilesystemRate& rate, const Cluster& cluster,
                                      const std::vector<NodeClass>& classes) {
  if (rate.hosts.empty()) return {};
  u64 described = 0;
  for (const NodeClass& nodes : classes) described += nodes.count;
  const double timed = real(rate.hosts.size()), each = rate.bytes_per_second() / timed,
               most = each * std::max(timed, real(described));
  const double whole = real(cluster.bandwidth_bytes), of_node = real(cluster.node_bandwidth_bytes);
  const auto finding = [](const char* check, bool ok, const std::string& message, const std::string& hint) {
    return Finding{check, ok, message, ok ? "" : hint};
  };
  std::string speed = fmt::format("{} from {:g} node{} at once", speed_text(rate.bytes_per_second()), timed,
                                  timed == 1 ? "" : "s");
  if (described > rate.hosts.size())
    speed += fmt::format(", so at most {} from all {}", speed_text(most), described);
  if (whole != 0) speed += ", and bandwidth says " + speed_text(whole);
  std::vector findings{
      finding("bandwidth", 2 * most >= whole, speed, "lower bandwidth, or the forecast may be too hopeful")};
  if (of_node != 0) {
    findings.push_back(finding(
        "bandwidth", 2 * each >= std::min(of_node, whole != 0 ? whole / timed : of_node),
        fmt::format("{} for each node, and node_bandwidth says {}", speed_text(each), speed_text(of_node)),
        "lower node_bandwidth, or the forecast is too hopeful"));
  }
  if (cluster.quota_bytes != 0) {
    findings.push_back(finding("quota", rate.free_bytes >= cluster.quota_bytes,
                               fmt::format("the filesystem has {} free, and quota says {}",
                                           format_size(rate.free_bytes), format_size(cluster.quota_bytes)),
                               "lower quota to what is free, unless your own runs hold the rest"));
  }
  return findings;
}

Finding probe_kernel(const std::string& kernel) {
  try {
    use_kernel(find_kernel(kernel));
    check_kernel();
    check_multiplier();
    return {"kernel", true, std::string(active_kernel().name) + " passes its self-tests"};
  } catch (const Error& error) {
    return {"kernel", false, error.what(), error.hint()};
  }
}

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
