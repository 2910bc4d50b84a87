#include "math/kernels/kernel.h"

#include <array>
#include <atomic>
#include <string>

#include "base/error.h"

namespace pqrsa {
namespace {

#ifdef __x86_64__
// __builtin_cpu_supports also checks that the OS saves the vector registers.
bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}
bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
}
#endif

constexpr std::array kAllKernels{
#ifdef __x86_64__
    Kernel{"ifma", [] { return has_avx512() && __builtin_cpu_supports("avx512ifma"); }, &kAvx512Code,
           &kIfmaCode},
    Kernel{"avx512", has_avx512, &kAvx512Code, &kAvx512WordCode},
    Kernel{"avx2", has_avx2, &kAvx2Code, &kAvx2WordCode},
#else
    Kernel{"ifma", [] { return false; }, nullptr},
    Kernel{"avx512", [] { return false; }, nullptr},
    Kernel{"avx2", [] { return false; }, nullptr},
#endif
#ifdef __aarch64__
    Kernel{"neon", [] { return true; }, &kNeonCode, &kNeonWordCode},
#endif
    Kernel{"portable", [] { return true; }, &kPortableCode},
};

std::atomic<const Kernel*>& active() {
  static std::atomic<const Kernel*> kernel{&find_kernel("auto")};
  return kernel;
}

}  // namespace

std::span<const Kernel> all_kernels() { return kAllKernels; }

const Kernel& find_kernel(std::string_view name) {
  for (const Kernel& kernel : kAllKernels) {
    if ((name == "auto" || name == kernel.name) && kernel.usable()) return kernel;
  }
  throw Error(Status::kUsage, "this CPU cannot run the kernel " + std::string(name),
              "use --kernel auto, which lets each rank pick its own");
}

const Kernel& active_kernel() { return *active(); }

void use_kernel(const Kernel& kernel) { active() = &kernel; }

}  // namespace pqrsa
