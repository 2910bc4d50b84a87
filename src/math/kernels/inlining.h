// How the lane kernels steer the compiler.
#pragma once

#define LANE_INLINE [[gnu::always_inline]] inline
#define LANE_LAMBDA __attribute__((always_inline))
#define LANE_PASS [[gnu::noinline]]  // Passes that are merged or unrolled further spill registers.
#define LANE_UNROLL _Pragma("GCC unroll 16")
