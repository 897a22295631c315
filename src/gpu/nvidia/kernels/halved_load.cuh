// Turns float32 into float16 in a slab, 32 slots of 32 channels at a time, and checks it as
// halved.h says. A lane describes the slot of its own number.
//
// The loading warps are bound by their instructions. So they first try a rough form of the test, in
// pairs of float16, which takes every channel for tiny and leaves room for its own rounding.
#pragma once

#include "gpu/nvidia/kernels/halved.h"
#include "gpu/nvidia/kernels/prologue.cuh"
#include "gpu/nvidia/kernels/slab_load.cuh"

constexpr int CHECKED = CLF_HALVED_CHECKED;

// Rough floors are at most 1, so that their sums seldom overflow.
constexpr float ROUGH_SHARE = 0.125F;
constexpr float ROUGH_LEAST = 1.125F * ROUGH_SHARE * CHECKED * CLF_HALVED_TINY_INPUT_COST;

DEVICE uint16_t rough_floor(float floor) {
    return Element<CLF_TC_FLOAT16>::narrow(fminf(ROUGH_SHARE * floor, 1));
}

struct Halving {
    using Values = uint32_t[CHECKED];

    float scale;
    uint32_t floors, rough_floors; // of these channels, in shared memory
    bool present;                  // else the lane's slot becomes zeros
    int channels, slots;           // that are left from here on
    uint32_t to;                   // the first slot
    int chunk;                     // the first in each slot
    const clf_prologue &prologue;
    const float4 *lines; // its scales and shifts, from these channels on

    // The values are fours of channels, whose scales and shifts lie `Step` apart from `own` on.
    template <int Step> DEVICE void make_inputs(Values &v, const float4 *own) const {
        float inputs[CHECKED];
#pragma unroll
        for (int i = 0; i < CHECKED; i++)
            inputs[i] = __uint_as_float(v[i]);
        apply_prologue(prologue, inputs, [&](int i) {
            float4 scale = __ldg(own + i / 4 * Step), shift = __ldg(own + i / 4 * Step + 1);
            const float2 four[] = {
                {scale.x, shift.x}, {scale.y, shift.y}, {scale.z, shift.z}, {scale.w, shift.w}};
            return four[i % 4];
        });
#pragma unroll
        for (int i = 0; i < CHECKED; i++)
            v[i] = __float_as_uint(inputs[i]);
    }

    // Padding was loaded as zeros, but a prologue has changed those.
    static DEVICE uint32_t kept_if(bool is_present, uint32_t pair) {
        return !FUSED || is_present ? pair : 0;
    }

    DEVICE uint32_t pair_of(const Values &v, int i) const {
        return to_float16_pair(scale * __uint_as_float(v[i]), scale * __uint_as_float(v[i + 1]));
    }

    // An input that is not finite in float16 leaves the sum so.
    DEVICE bool is_doubtful(uint32_t rough) const {
        float sum = from_float16(rough) + from_float16(rough >> 16);
        return present && !(sum >= ROUGH_LEAST && sum < 0x1p20F);
    }

    // The test itself, for the lane's slot. It loads that again, which spares the others registers.
    // Blank pixels are its commonest case.
    DEVICE bool fails(const char *source, int64_t stride) const {
        Values v;
        gather_channels<Element<CLF_TC_TF32>>(source, stride, channels, true, v);
        if (FUSED && prologue.exists)
            make_inputs<2>(v, lines);
        uint32_t any_bits = 0;
#pragma unroll
        for (uint32_t bits : v)
            any_bits |= bits;
        if (any_bits << 1 == 0)
            return false;
        float margin = 0;
#pragma unroll
        for (int i = 0; i < CHECKED; i++) {
            float input = __uint_as_float(v[i]), size = fabsf(scale * input);
            margin += size * shared_value<float>(floors + 4 * i);
            margin -= input != 0 && size < CLF_HALVED_TINY ? CLF_HALVED_TINY_INPUT_COST : 0;
            margin = size > CLF_HALVED_LARGEST ? __uint_as_float(0x7fffffff) : margin;
        }
        return !(margin >= 0);
    }

    // Through any strides: a lane takes its own slot. Returns whether that is in doubt.
    template <typename Await>
    DEVICE bool gather(const char *source, int64_t stride, Await await_room) const {
        Values v;
        gather_channels<Element<CLF_TC_TF32>>(source, stride, channels, present, v);
        if (FUSED && prologue.exists)
            make_inputs<2>(v, lines);
        await_room();
        uint32_t lane = fresh_lane_index(), first = to + swizzled(lane, chunk), rough = 0;
        auto pair = [&](int i) { return kept_if(present, pair_of(v, i)); };
#pragma unroll
        for (int i = 0; i < CHECKED; i += 8) {
            uint4 floor = shared_value<uint4>(rough_floors + 2 * i);
            uint4 pairs = make_uint4(pair(i), pair(i + 2), pair(i + 4), pair(i + 6));
            rough = add_sizes_times(add_sizes_times(rough, pairs.x, floor.x), pairs.y, floor.y);
            rough = add_sizes_times(add_sizes_times(rough, pairs.z, floor.z), pairs.w, floor.w);
            if (int(lane) < slots)
                store_shared(first ^ 2 * i, pairs);
        }
        return is_doubtful(rough);
    }

    // Each of eight lanes has a part of eight sums, and ends with the whole of its own.
    template <typename Part> static DEVICE uint32_t own_sum(Part part) {
        uint32_t lane = fresh_lane_index();
        auto join = [&](int step, uint32_t low, uint32_t high) {
            return add_pairs(lane & step ? high : low,
                             __shfl_sync(ALL_LANES, lane & step ? low : high, lane ^ step));
        };
        auto four = [&](int i) {
            uint32_t low = join(1, part(i), part(i + 1));
            return join(2, low, join(1, part(i + 2), part(i + 3)));
        };
        uint32_t low = four(0);
        return join(4, low, four(4));
    }

    // With channels last, eight lanes share eight slots, so that a load reads whole lines. The
    // lane's own slot starts at quads[index], and has a negative index unless it is present.
    template <typename Await>
    DEVICE bool copy(const uint4 *quads, int index, Await await_room) const {
        uint32_t lane = fresh_lane_index(), own = lane % 8, first_slot = lane - own;
        int least = int(4 * own) < channels ? 0 : INT32_MAX;
        quads += own;
        Values v;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            int from = __shfl_sync(ALL_LANES, index, i, 8);
            uint4 four = from >= least ? __ldg(quads + from) : make_uint4(0, 0, 0, 0);
            v[4 * i] = four.x, v[4 * i + 1] = four.y, v[4 * i + 2] = four.z, v[4 * i + 3] = four.w;
        }
        if (FUSED && prologue.exists)
            make_inputs<0>(v, lines + 2 * own);
        uint32_t are_present = FUSED ? __ballot_sync(ALL_LANES, present) >> first_slot : 0;
        await_room();
        uint2 floor = shared_value<uint2>(rough_floors + 8 * own);
        uint32_t first = to + swizzled(first_slot, chunk + own / 2) + own % 2 * 8;
        auto store = [&](int i) {
            bool is_present = are_present & 1 << i;
            uint2 pairs = make_uint2(kept_if(is_present, pair_of(v, 4 * i)),
                                     kept_if(is_present, pair_of(v, 4 * i + 2)));
            if (i < slots - int(first_slot))
                shared_value<uint2>((first ^ 16 * i) + i * CLF_TC_ROW_BYTES) = pairs;
            return add_sizes_times(add_sizes_times(0, pairs.x, floor.x), pairs.y, floor.y);
        };
        return is_doubtful(own_sum(store));
    }
};
