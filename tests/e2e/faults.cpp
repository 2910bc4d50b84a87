// A preloaded library that injects faults into the real program. Each variable counts its own calls from 1.
//
//   FAULT_KILL_AT       SIGKILL at that change to the filesystem.
//   FAULT_KILL_BEFORE   SIGKILL before publishing a file whose name contains this text.
//   FAULT_FULL_AT       That write to a file, and every later one, finds the disk full.
//   FAULT_MULTIPLY_AT   That product from GMP is wrong.
//   FAULT_READ_AT       That read from a file named a.bin has a wrong bit.
//   FAULT_ACCEPT_AT     That modular power from GMP comes out as 1.
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

namespace {

class Trigger {
 public:
  explicit Trigger(const char* name) {
    const char* text = std::getenv(name);
    at_ = text == nullptr ? 0 : std::atol(text);
  }
  bool now() { return ++calls_ == at_; }
  bool from_now() { return at_ != 0 && ++calls_ >= at_; }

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

int publish(const char* function, const char* from, const char* to) {
  const char* text = std::getenv("FAULT_KILL_BEFORE");
  if (text != nullptr && std::strstr(to, text) != nullptr) raise(SIGKILL);
  if (std::strstr(to, "/jobs/") == nullptr) change();  // Heartbeats come by the clock.
  return call_real<int>(function, from, to);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): these are GMP's names.
extern "C" {

int link(const char* from, const char* to) { return publish("link", from, to); }
int rename(const char* from, const char* to) { return publish("rename", from, to); }

int fsync(int) {
  change();
  return 0;  // The tests kill processes, not machines, and run faster without it.
}

int unlinkat(int folder, const char* path, int flags) {
  change();
  return call_real<int>("unlinkat", folder, path, flags);
}

ssize_t write(int fd, const void* data, size_t size) {
  return disk_is_full(fd) ? -1 : call_real<ssize_t>("write", fd, data, size);
}

ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  return disk_is_full(fd) ? -1 : call_real<ssize_t>("pwrite", fd, data, size, offset);
}

ssize_t pread(int fd, void* data, size_t size, off_t offset) {
  static Trigger wrong("FAULT_READ_AT");
  const auto done = call_real<ssize_t>("pread", fd, data, size, offset);
  struct stat status {
  }, operand{};
  const bool is_operand =
      fstat(fd, &status) == 0 && stat("a.bin", &operand) == 0 && status.st_ino == operand.st_ino;
  if (done > 0 && is_operand && wrong.now()) *static_cast<char*>(data) ^= 1;
  return done;
}

ssize_t pwrite64(int fd, const void* data, size_t size, off64_t offset) {
  return pwrite(fd, data, size, offset);
}

unsigned long __gmpn_mul(unsigned long* out, const unsigned long* a, long a_size, const unsigned long* b,
                         long b_size) {
  static Trigger wrong("FAULT_MULTIPLY_AT");
  const auto top = call_real<unsigned long>("__gmpn_mul", out, a, a_size, b, b_size);
  Dl_info caller{};
  const bool from_gmp =
      dladdr(__builtin_return_address(0), &caller) != 0 && std::strstr(caller.dli_fname, "libgmp") != nullptr;
  if (!from_gmp && wrong.now()) out[a_size / 2] ^= 16;
  return top;
}

void __gmpz_powm(void* out, const void* base, const void* exponent, const void* modulus) {
  static Trigger accept("FAULT_ACCEPT_AT");
  call_real<void>("__gmpz_powm", out, base, exponent, modulus);
  if (accept.now()) call_real<void>("__gmpz_set_ui", out, 1UL);
}
}
// NOLINTEND(bugprone-reserved-identifier)
