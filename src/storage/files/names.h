// Looking up, making and removing names, on a filesystem whose clients cache them.
//
// A host may see any name, present or missing, as it was up to stale_seconds() ago. Reading a folder asks the
// server, so a name is known to be stale when its folder's listing disagrees with it, and is then waited for
// only until the two agree. Changes also go to the server, but the folders on their path may be stale.
#pragma once

#include <vector>

#include "storage/files/retry_policy.h"

namespace pqrsa {

// One look, which may be stale. It is for names that are looked at often, where a mistake only wastes work.
bool seems_to_exist(const fs::path& path);
// Waits until this host sees the name as it is. On a shared filesystem that takes a listing of its folder.
bool file_exists(const fs::path& path);

// For a name that another host has made. Returns once it shows, or the time for that has passed.
bool await_file(const fs::path& path, double seconds);
// For a file that is not what it should be: whether, within that time, its name leads to another inode.
bool await_replacement(const fs::path& path, u64 inode, double seconds);

// While one exists, those two give up as soon as a listing bears out what this host sees. Some mounts cache
// listings too, so whoever trusts them must be ready to try again without.
class TrustInListings {
 public:
  explicit TrustInListings(bool trust);
  TrustInListings(const TrustInListings&) = delete;
  ~TrustInListings();
};

// Makes a system call that needs the names in `needed` to exist, and repeats it while it fails for a fault
// that may pass, or for want of a name that does exist. Returns 0 or the errno value.
int error_of_change(const std::vector<fs::path>& needed, const std::function<i64()>& call);

fs::path folder_of(const fs::path& path);  // "." for a bare name.
// `dir`, or the nearest folder above it that exists.
fs::path nearest_folder(fs::path dir);
void make_folders(const fs::path& path);
// The entries of a folder, sorted; none if it does not exist.
std::vector<fs::path> list_folder(const fs::path& path);
// Empty if it is no symbolic link, or this host does not see it yet.
fs::path link_target(const fs::path& path);

// Removes a file, or a folder with all that it holds, as far as that can be done. It follows no link, and
// leaves a path that this host does not see yet.
void remove_tree(const fs::path& path);

// A fresh hidden name in the same folder. It starts with the prefix and its owner, such as a run's ID, and
// ends in a suffix that follows from the name of `path`.
fs::path temporary_beside(const fs::path& path, const std::string& owner = "own");
constexpr const char* kTemporaryPrefix = ".pqrsa-";
std::string temporary_suffix(const fs::path& path, const char* extension = ".tmp");
// The same for a part file, which outlasts a job.
fs::path part_beside(const fs::path& path, const std::string& owner);
constexpr const char* kPartExtension = ".part";

// The filesystem has no way to give a file a name without replacing another.
class NoHardLinks : public Error {
 public:
  explicit NoHardLinks(const fs::path& path)
      : Error(Status::kStorage, "cannot write " + path.string() + ": its filesystem has no hard links",
              "choose a folder on another filesystem, and copy the result from there") {}
};

// Gives a synced file the name `to`, durably, and takes away the name `from`. If `to` exists it stays as it
// is, this host sees it, and the result is false.
bool publish_file(const fs::path& from, const fs::path& to);
void replace_file(const fs::path& from, const fs::path& to);

// What the files below a folder take up, without following links. Nothing if that takes too long to count.
std::optional<u64> disk_used_bytes(const fs::path& folder, double most_seconds);

}  // namespace pqrsa
