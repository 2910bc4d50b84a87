#include "storage/files/local_disk.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <utility>

#include "base/machine.h"
#include "storage/files/names.h"

namespace pqrsa {

namespace {

bool is_on_ram_disk(const fs::path& folder) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) return false;
  const std::string device = link_target("/sys/dev/block/" + std::to_string(major(status.st_dev)) + ":" +
                                         std::to_string(minor(status.st_dev)))
                                 .filename();
  return device.starts_with("ram") || device.starts_with("zram");
}

}  // namespace

NamelessFile::NamelessFile(fs::path folder)
    : folder_(std::move(folder)), fd_(open(folder_.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600)) {
  if (fd_ < 0) throw FileError("make a file in", folder_, errno, true);
}

NamelessFile::~NamelessFile() { close(fd_); }

u64 NamelessFile::append(ConstBytes data) {
  const u64 offset = end_.fetch_add(data.size());
  for (u64 done = 0; done < data.size();) {
    const ssize_t count =
        pwrite(fd_, data.data() + done, data.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) throw FileError("write in", folder_, errno, true);
    done += std::max<ssize_t>(0, count);
  }
  return offset;
}

void NamelessFile::read(Bytes out, u64 offset) const {
  for (u64 done = 0; done < out.size();) {
    const ssize_t count = pread(fd_, out.data() + done, out.size() - done, static_cast<off_t>(offset + done));
    if (count == 0 || (count < 0 && errno != EINTR))
      throw FileError("read in", folder_, count == 0 ? EIO : errno, true);
    done += std::max<ssize_t>(0, count);
  }
}

bool NamelessFile::has_extents() const {
  fiemap question{.fm_length = FIEMAP_MAX_OFFSET};
  return ioctl(fd_, FS_IOC_FIEMAP, &question) == 0;
}

void NamelessFile::evict() const {
  fdatasync(fd_);
  posix_fadvise(fd_, 0, 0, POSIX_FADV_DONTNEED);
}

// A block is freed only by a hole that covers it whole, so each new one reaches into its neighbours.
void NamelessFile::discard(u64 offset, u64 bytes) {
  constexpr u64 kMostBlockBytes = 64 * kKiB;
  std::unique_lock lock(mutex_);
  auto hole = holes_.emplace(offset, offset + bytes).first;
  if (const auto next = holes_.extract(hole->second)) hole->second = next.mapped();
  if (hole != holes_.begin() && std::prev(hole)->second == offset) {
    std::prev(hole)->second = hole->second;
    hole = std::prev(holes_.erase(hole));
  }
  const u64 from = std::max(hole->first, offset - std::min(offset, kMostBlockBytes)),
            to = std::min(hole->second, offset + bytes + kMostBlockBytes);
  lock.unlock();
  fallocate(fd_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(from),
            static_cast<off_t>(to - from));
}

LocalDisk LocalDisk::of(const fs::path& named) {
  const std::string usual = environment("TMPDIR").value_or("");
  LocalDisk disk{!named.empty() ? named : fs::path(usual.empty() ? "/tmp" : usual)};
  try {
    struct statfs status {};
    if (statfs(disk.folder.c_str(), &status) != 0) throw FileError("use", disk.folder, errno, true);
    if (status.f_type == TMPFS_MAGIC || status.f_type == RAMFS_MAGIC || is_on_ram_disk(disk.folder)) {
      disk.shortcoming = "is held in memory";
    } else if (named.empty() && !is_local_filesystem(disk.folder)) {
      disk.shortcoming = "may be shared with other nodes";
    } else if (const NamelessFile trial(disk.folder);
               status.f_type == OVERLAYFS_SUPER_MAGIC && !trial.has_extents()) {
      disk.shortcoming = "is an overlay that seems to be held in memory";  // As a diskless node's root is.
    } else {
      disk.free_bytes = status.f_bavail * static_cast<u64>(status.f_bsize);
    }
  } catch (const FileError& error) {
    if (!named.empty())
      throw Error(Status::kUsage, error.what(), "give --local a folder on each node's own disk");
    disk.shortcoming = "cannot be written in";
  }
  return disk;
}

bool LocalDisk::is_that_of(const fs::path& path) const {
  struct stat own {
  }, other{};
  return stat(folder.c_str(), &own) == 0 && stat(path.c_str(), &other) == 0 && own.st_dev == other.st_dev;
}

}  // namespace pqrsa
