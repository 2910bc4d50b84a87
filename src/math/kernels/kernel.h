// The table of kernels. Every rank picks one at start-up, since nodes differ; all give the same results.
#pragma once

#include <span>
#include <string_view>

#include "math/kernels/fft.h"
#include "math/kernels/gcd.h"
#include "math/kernels/ntt.h"
#include "math/kernels/power.h"
#include "math/kernels/trial.h"

namespace pqrsa {

constexpr u64 kMostLanes = 8;

// The entry points compiled for one lane type. They take plain pointers and structs, so that no inline
// library function is compiled for an instruction set.
struct LaneFunctions {
  u64 lanes;
  void (*power)(const PowerArgs& job);  // Null where GMP does better.
  // The same for `base`, which is each lane's own times R. The result is not times R. `table` is scratch for
  // kPowerTableEntries numbers of half the digits.
  void (*windowed_power)(const PowerArgs& job, const double* base, double* table);
  void (*trial_divide)(const TrialArgs& job);
  void (*gcd)(const GcdArgs& job);
  FftFunctions fft;  // Nulls where GMP does better.
  NttFunctions ntt;
  // See lane_code.h. `sink` has a value for each lane.
  void (*spin_multiplies)(u64 rounds, double* sink);
  void (*spin_mixed)(u64 rounds, double* sink);
};

struct Kernel {
  std::string_view name;
  bool (*usable)();  // True if both the CPU and the OS support it.
  const LaneFunctions* code;
  const WordFunctions* words = nullptr;  // Integer lanes, for the powers where they win.
};

extern const WordFunctions kIfmaCode, kAvx512WordCode, kAvx2WordCode, kNeonWordCode;
extern const LaneFunctions kAvx512Code, kAvx2Code, kNeonCode, kPortableCode;

// Fastest first. The last is always usable.
std::span<const Kernel> all_kernels();

// The kernel of that name, or the fastest usable one for "auto". Throws if this CPU cannot run it.
const Kernel& find_kernel(std::string_view name);

// The kernel that this process computes with: the fastest, until another is chosen.
const Kernel& active_kernel();
void use_kernel(const Kernel& kernel);

}  // namespace pqrsa
