// The kernel for any CPU. Without vector FMA, modular powers are faster on GMP.
#include "math/kernels/lane_code.h"
#include "math/kernels/lanes_plain.h"

namespace pqrsa {
namespace {

#ifdef __FP_FAST_FMA
using PortableLanes = PlainLanes<4, true>;
#else
using PortableLanes = PlainLanes<4, false>;
#endif

}  // namespace

// On one thread GMP wins at every size measured. The transform takes over well before GMP's own limits.
constinit const LaneFunctions kPortableCode{.lanes = 1,
                                            .power = nullptr,
                                            .windowed_power = nullptr,
                                            .trial_divide = trial_divide<PortableLanes>,
                                            .gcd = GcdLanes<PortableLanes>::run,
                                            .ntt = ntt_code<PortableLanes>(u64{1} << 27)};

}  // namespace pqrsa
