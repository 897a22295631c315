// Scales, shifts and activates a unit of a slab in place. A lane takes 16 bytes of one slot after
// another, so it keeps the same few channels' scales and shifts.
#pragma once

#include "gpu/nvidia/kernels/element.cuh"
#include "gpu/nvidia/kernels/fused.h"

// `line(i)` gives the two numbers of value i's channel. The loading warps are bound by their
// instructions, and this SiLU has the fewest.
template <int Count, typename Line>
DEVICE void apply_prologue(const clf_prologue &prologue, float (&v)[Count], Line line) {
    if (prologue.activation == CLF_SNAKE) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            float angle = v[i] * line(i).x,
                  sine = fabsf(angle) < 0x1p-10F ? angle : quick_sine(angle);
            v[i] += line(i).y * sine * sine;
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < Count; i++)
        v[i] = v[i] * line(i).x + line(i).y;
    if (prologue.activation == CLF_SILU) {
#pragma unroll
        for (float &x : v)
            x *= quick_reciprocal(1 + quick_power_of_2(-1.44269504F * x));
    } else if (prologue.activation == CLF_RELU) {
#pragma unroll
        for (float &x : v)
            x = x < 0 ? 0 : x;
    } else if (prologue.activation == CLF_LEAKY_RELU) {
#pragma unroll
        for (float &x : v)
            x = x < 0 ? x * prologue.negative_slope : x;
    }
}

template <typename E> struct SlabPrologue {
    using Values = float[E::per_chunk];

    const clf_fused &k;

    static DEVICE void read_table(const float *table, int first, float neutral, Values &v) {
#pragma unroll
        for (float &each : v)
            each = neutral;
        if (table)
#pragma unroll
            for (int i = 0; i < E::per_chunk; i++)
                v[i] = __ldg(table + first + i);
    }

    static DEVICE uint32_t word_of(const Values &v, int i) {
        if constexpr (E::wide)
            return E::unbiased(__float_as_uint(v[i]));
        else
            return E::narrow_pair(v[2 * i], v[2 * i + 1]);
    }

    DEVICE uint4 finished(uint4 raw, const Values &scale, const Values &shift) const {
        const uint32_t words[] = {raw.x, raw.y, raw.z, raw.w};
        Values v;
#pragma unroll
        for (int i = 0; i < E::per_chunk; i++)
            v[i] = E::widen(E::wide ? words[i % 4] : words[i / 2] >> i % 2 * 16);
        apply_prologue(k.prologue, v, [&](int i) { return float2{scale[i], shift[i]}; });
        return make_uint4(word_of(v, 0), word_of(v, 1), word_of(v, 2), word_of(v, 3));
    }

    // Bit i of `wanted` is for slot `first` + i. A last block of channels may be half empty, and
    // the lanes then take twice the slots at a time.
    DEVICE void finish_image(int image, int group, int block, uint32_t slab, int first,
                             uint32_t wanted) const {
        const clf_tc_input &in = k.forward.in;
        int lane = fresh_lane_index(), is_whole = block < in.whole_blocks;
        int chunk = is_whole ? lane % 8 : lane / 8, slot = is_whole ? lane / 8 : lane % 8;
        int channel = block * E::per_row + chunk * E::per_chunk, step = 8 >> is_whole;
        int entry = image * k.prologue.table_width + group * in.channels +
                    min(channel, in.channels - E::per_chunk);
        Values scale, shift;
        read_table(k.prologue.scales, entry, 1, scale);
        read_table(k.prologue.shifts, entry, 0, shift);
        uint32_t own = channel < in.channels ? wanted >> slot : 0;
#pragma unroll 1
        for (slot += first; wanted; wanted >>= step, own >>= step, slot += step) {
            uint32_t address = slab + swizzled(slot, chunk);
            uint4 v = own & 1 ? shared_value<uint4>(address) : make_uint4(0, 0, 0, 0);
            v = finished(v, scale, shift);
            if (own & 1)
                shared_value<uint4>(address) = v;
        }
    }

    // Lane i gives the image of slot `first` + i, or -1 if that is to stay zero.
    DEVICE void finish_unit(int own_image, int group, int block, uint32_t slab, int first) const {
#pragma unroll 1
        for (uint32_t left = __ballot_sync(ALL_LANES, own_image >= 0), wanted; left;
             left ^= wanted) {
            int image = __shfl_sync(ALL_LANES, own_image, __ffs(left) - 1);
            wanted = __ballot_sync(ALL_LANES, own_image == image);
            finish_image(image, group, block, slab, first, wanted);
        }
    }
};
