// A preloaded library that injects faults into the real program. Each variable counts its own calls from 1.
//
//   FAULT_KILL_AT       SIGKILL at that change to the filesystem.
//   FAULT_KILL_BEFORE   SIGKILL before publishing a file whose name contains this text.
//   FAULT_FULL_AT       That write to a file, and every later one, finds the disk full.
//   FAULT_MULTIPLY_AT   That product from GMP is wrong.
//   FAULT_READ_AT       That read from a file named a.bin has a wrong bit.
//   FAULT_ACCEPT_AT     Of the modular powers from GMP that are not 1, that one comes out as 1.
//   FAULT_MULTIPLY_FROM That product from GMP, and every later one, is wrong in a way of its own.
//   FAULT_HANG_BEFORE   The thread stands still for ever before it publishes a file whose name contains this.
//   FAULT_PAUSE_WHILE   No shard is published for as long as this file exists. With FAULT_PAUSE_ONLY, none
//                       whose name contains that text.
//   FAULT_FULL_WHILE    Shards find the disk full for as long as this file exists.
//   FAULT_HIDE          A file whose name contains this text seems missing, the first FAULT_HIDE_TIMES times.
//   FAULT_NO_LINKS      The filesystem has no hard links.
//   FAULT_NO_EXCLUSIVE  Nor can it rename a file without replacing another.
//   FAULT_UNREADABLE    A file whose name contains this text cannot be opened.
//   FAULT_MPI_MIB       Starting MPI takes this much more memory.
//   FAULT_END_BY        A library ends the process at its first product from GMP, by exit, _exit or abort.
//   FAULT_SHARED        It says that it is NFS.
//   FAULT_NEAR_LINKS    It has them only within a folder.
//   FAULT_EIO_AT        That read, write or sync of a file fails with EIO, and so do the next two.
//   FAULT_STRIPES       It is Lustre, and files have this many stripes, or one if they are made with
//                       O_APPEND.
//   FAULT_PEAK_OF       No fault: the most that the files below this folder come to is kept in the file
//                       FAULT_PEAK_TO. Each counts 4 KiB less, or in whole blocks with FAULT_PEAK_IN_BLOCKS.
//   FAULT_OTHER_DISK    No fault: a folder whose name contains this text lies on a disk of its own.
//   FAULT_LOCAL_FULL_AT That write to a file without a name, and every later one, finds the disk full.
//   FAULT_LOCAL_READ_AT That read from such a file has a wrong bit.
//   FAULT_LOCAL_HANG_AT The thread stands still at that write to such a file, and leaves its process ID in
//                       the file `hanging`.
//   FAULT_HOST          Only a rank with this PQRSA_HOST has any fault.
#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

const char* setting(const char* name) {
  const char *only = std::getenv("FAULT_HOST"), *host = std::getenv("PQRSA_HOST");
  return only == nullptr || (host != nullptr && std::strcmp(only, host) == 0) ? std::getenv(name) : nullptr;
}

bool names(const char* variable, const char* path) {
  const char* text = setting(variable);
  return text != nullptr && std::strstr(path, text) != nullptr;
}

class Trigger {
 public:
  explicit Trigger(const char* name) {
    const char* text = setting(name);
    at_ = text == nullptr ? 0 : std::atol(text);
  }
  bool is_set() const { return at_ != 0; }
  bool now() { return ++calls_ == at_; }
  bool from_now() { return at_ != 0 && ++calls_ >= at_; }
  bool for_a_while() { return from_now() && calls_ < at_ + 3; }

 private:
  long at_;
  std::atomic<long> calls_{0};
};

template <class Result, class... Args>
Result call_real(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
}

void change() {
  static Trigger kill("FAULT_KILL_AT");
  if (kill.now()) raise(SIGKILL);
}

bool disk_is_full(int fd) {
  static Trigger full("FAULT_FULL_AT");
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || !full.from_now()) return false;
  errno = ENOSPC;
  return true;
}

bool is_status_file(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored)
             .parent_path()
             .filename() == "jobs";
}

bool is_nameless(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0;
}

bool server_is_away() {
  static Trigger away("FAULT_EIO_AT");
  if (!away.for_a_while()) return false;
  errno = EIO;
  return true;
}

std::atomic<ino_t> last_appended{0};

// Other ranks move and delete files during the walk. Those that are still there after it have been there
// together.
void measure_peak() {
  static long peak = 0;
  static thread_local std::map<std::string, long> sizes;
  const char *folder = setting("FAULT_PEAK_OF"), *file = setting("FAULT_PEAK_TO");
  if (folder == nullptr || file == nullptr) return;
  sizes.clear();
  const auto add = [](const char* path, const struct stat* status, int kind, FTW*) {
    if (kind == FTW_F) sizes[path] = status->st_size;
    return 0;
  };
  nftw(folder, add, 16, FTW_PHYS);
  constexpr long kBlock = 4096;
  const bool in_blocks = setting("FAULT_PEAK_IN_BLOCKS") != nullptr;
  long total = 0;
  for (const auto& [path, size] : sizes) {
    if (access(path.c_str(), F_OK) == 0)
      total += in_blocks ? (size + kBlock - 1) / kBlock * kBlock : std::max(0L, size - kBlock);
  }
  if (total > peak) std::ofstream(file) << (peak = total);
}

int publish(const char* function, const char* from, const char* to) {
  if (names("FAULT_KILL_BEFORE", to)) raise(SIGKILL);
  while (names("FAULT_HANG_BEFORE", to)) pause();
  if (std::strstr(to, ".h5") != nullptr) {
    const bool pauses = setting("FAULT_PAUSE_ONLY") == nullptr || names("FAULT_PAUSE_ONLY", to);
    for (const char* mark = setting("FAULT_PAUSE_WHILE");
         pauses && mark != nullptr && access(mark, F_OK) == 0;)
      usleep(1000);
    measure_peak();
  }
  if (std::strstr(to, "/jobs/") == nullptr) change();  // Heartbeats come by the clock.
  return call_real<int>(function, from, to);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these are GMP's names.
extern "C" {

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  if (const char* mib = setting("FAULT_MPI_MIB")) {
    static const std::string taken(std::atol(mib) << 20, 'x');
  }
  return call_real<int>("MPI_Init_thread", argc, argv, required, provided);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  if (setting("FAULT_NO_EXCLUSIVE") == nullptr)
    return call_real<int>("renameat2", from_folder, from, to_folder, to, flags);
  errno = EINVAL;
  return -1;
}

int open(const char* path, int flags, ...) {
  if (names("FAULT_UNREADABLE", path)) {
    errno = ENOENT;
    return -1;
  }
  va_list rest;
  va_start(rest, flags);
  const int fd = call_real<int>("open", path, flags, va_arg(rest, int));
  va_end(rest);
  if (struct stat status{}; fd >= 0 && (flags & O_APPEND) != 0 && fstat(fd, &status) == 0)
    last_appended = status.st_ino;
  return fd;
}

int link(const char* from, const char* to) {
  using Path = std::filesystem::path;
  if (setting("FAULT_NEAR_LINKS") != nullptr && Path(from).parent_path() != Path(to).parent_path()) {
    errno = EXDEV;
    return -1;
  }
  if (setting("FAULT_NO_LINKS") == nullptr) return publish("link", from, to);
  errno = EPERM;
  return -1;
}

int stat(const char* path, struct stat* status) {
  static Trigger shows("FAULT_HIDE_TIMES");
  const int result = call_real<int>("stat", path, status);
  if (result == 0 && names("FAULT_OTHER_DISK", path)) ++status->st_dev;
  if (result != 0 || !names("FAULT_HIDE", path) || shows.from_now()) return result;
  errno = ENOENT;
  return -1;
}

ssize_t getxattr(const char* path, const char* name, void* value, size_t size) {
  const char* stripes = setting("FAULT_STRIPES");
  if (stripes == nullptr || std::strcmp(name, "lustre.lov") != 0)
    return call_real<ssize_t>("getxattr", path, name, value, size);
  struct stat status {};
  const bool appended = stat(path, &status) == 0 && status.st_ino == last_appended;
  const unsigned layout[8] = {
      0x0bd10bd0, 1, 0, 0, 0, 0, 1 << 20, static_cast<unsigned>(appended ? 1 : std::atoi(stripes))};
  std::memcpy(value, layout, sizeof(layout));
  return sizeof(layout);
}

int rename(const char* from, const char* to) { return publish("rename", from, to); }

int fsync(int) {
  change();
  return server_is_away() ? -1 : 0;  // The tests kill processes, not machines, and run faster without it.
}

int unlinkat(int folder, const char* path, int flags) {
  if (struct stat status{}; fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0) change();
  return call_real<int>("unlinkat", folder, path, flags);
}

ssize_t write(int fd, const void* data, size_t size) {
  return disk_is_full(fd) ? -1 : call_real<ssize_t>("write", fd, data, size);
}

ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  static Trigger local_full("FAULT_LOCAL_FULL_AT"), local_hang("FAULT_LOCAL_HANG_AT");
  if (is_nameless(fd) && local_hang.now()) {
    std::ofstream("hanging") << getpid() << std::flush;
    while (true) pause();
  }
  if (is_nameless(fd) && local_full.from_now()) {
    errno = ENOSPC;
    return -1;
  }
  if (const char* mark = setting("FAULT_FULL_WHILE");
      mark != nullptr && access(mark, F_OK) == 0 && !is_status_file(fd)) {
    errno = ENOSPC;
    return -1;
  }
  return disk_is_full(fd) || server_is_away() ? -1 : call_real<ssize_t>("pwrite", fd, data, size, offset);
}

ssize_t pread(int fd, void* data, size_t size, off_t offset) {
  static Trigger wrong("FAULT_READ_AT");
  if (server_is_away()) return -1;
  const auto done = call_real<ssize_t>("pread", fd, data, size, offset);
  struct stat status {
  }, operand{};
  const bool is_operand =
      fstat(fd, &status) == 0 && stat("a.bin", &operand) == 0 && status.st_ino == operand.st_ino;
  static Trigger local_wrong("FAULT_LOCAL_READ_AT");
  if (done > 0 && (is_operand ? wrong.now() : is_nameless(fd) && local_wrong.now()))
    *static_cast<char*>(data) ^= 1;
  return done;
}

int statfs(const char* path, struct statfs* status) {
  const int result = call_real<int>("statfs", path, status);
  if (result == 0 && setting("FAULT_SHARED") != nullptr) status->f_type = NFS_SUPER_MAGIC;
  return result;
}

ssize_t pwrite64(int fd, const void* data, size_t size, off64_t offset) {
  return pwrite(fd, data, size, offset);
}

unsigned long __gmpn_mul(unsigned long* out, const unsigned long* a, long a_size, const unsigned long* b,
                         long b_size) {
  static Trigger wrong("FAULT_MULTIPLY_AT"), faulty("FAULT_MULTIPLY_FROM");
  static const auto real = reinterpret_cast<decltype(&__gmpn_mul)>(dlsym(RTLD_NEXT, "__gmpn_mul"));
  if (const char* how = setting("FAULT_END_BY")) {
    if (std::strcmp(how, "abort") == 0) std::abort();
    std::strcmp(how, "exit") == 0 ? std::exit(1) : _exit(1);
  }
  const auto top = real(out, a, a_size, b, b_size);
  if (!wrong.is_set() && !faulty.is_set()) return top;  // Finding the caller is slow.
  Dl_info caller{};
  if (dladdr(__builtin_return_address(0), &caller) != 0 && std::strstr(caller.dli_fname, "libgmp") != nullptr)
    return top;
  static std::atomic<unsigned long> mistake{0};
  if (wrong.now()) out[a_size / 2] ^= 16;
  if (faulty.from_now()) out[a_size / 2] ^= ++mistake;
  return top;
}

void __gmpz_powm(void* out, const void* base, const void* exponent, const void* modulus) {
  static Trigger accept("FAULT_ACCEPT_AT");
  call_real<void>("__gmpz_powm", out, base, exponent, modulus);
  if (call_real<int>("__gmpz_cmp_ui", out, 1UL) != 0 && accept.now())
    call_real<void>("__gmpz_set_ui", out, 1UL);
}
}
// NOLINTEND(bugprone-reserved-identifier)
