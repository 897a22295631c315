/* NEON words for simd.h. */
#pragma once

#include "cpu/simd/four_lanes.h"

#include <arm_neon.h>

INLINE vec vec_from_half(vec_halves halves) { return (vec)vcvt_f32_f16((float16x4_t)halves); }
INLINE vec_halves vec_to_half(vec value) { return (vec_halves)vcvt_f16_f32((float32x4_t)value); }
INLINE vec vec_max(vec a, vec b) { return (vec)vmaxq_f32((float32x4_t)a, (float32x4_t)b); }
INLINE vec vec_min(vec a, vec b) { return (vec)vminq_f32((float32x4_t)a, (float32x4_t)b); }
