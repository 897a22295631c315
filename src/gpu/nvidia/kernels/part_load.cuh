// Loads a unit of a slab from an input that may have several parts, and other padding than zeros.
#pragma once

#include "gpu/nvidia/kernels/fused.h"
#include "gpu/nvidia/kernels/slab_load.cuh"

// Slots that no output reads may lie too far out for one reflection.
DEVICE Pixel padded(const clf_fused &k, Pixel pixel) {
    if (k.padding != CLF_ZEROS)
#pragma unroll
        for (int i = 0; i < 3; i++) {
            int last = k.forward.in.axis[i].in - 1, at = pixel.at[i];
            if (k.padding == CLF_REFLECT)
                at = at < 0 ? -at : at > last ? last - (at - last) : at;
            pixel.at[i] = min(max(at, 0), last);
        }
    return pixel;
}

DEVICE const clf_fused_part &part_with(const clf_fused &k, const Pixel &pixel, int channel) {
    int along = k.joins_channels * channel, part = 0;
#pragma unroll
    for (int i = 0; i < 3; i++)
        along += k.joins_axis[i] * pixel.at[i];
#pragma unroll 1
    for (int i = 1; i < k.part_count; i++)
        part += along >= k.part[i].start;
    return k.part[part];
}

// Returns once the unit is in the slab, with the lane's image, or -1 if its slot has zeros.
template <typename E, typename Await>
DEVICE int load_unit(const clf_fused &k, int group, const Slab &slab, int base_slot, int slots,
                     uint32_t to, int first_slot, Await await_room) {
    const clf_tc_input &in = k.forward.in;
    int slot = first_slot + fresh_lane_index(), channel = slab.block * E::per_row;
    Pixel pixel = padded(k, input_pixel(in, slab, base_slot + slot));
    bool present = slot < slots && pixel.image < in.batch && is_inside(in, pixel);
    auto source_in = [&](const clf_fused_part &part) {
        return part.x + (part.origin + offset_of(part.strides, group, pixel) +
                         channel * part.strides.channel) *
                            E::bytes;
    };
    if (in.load == CLF_TC_COPY) {
        const char *source = source_in(part_with(k, pixel, channel));
        await_room();
        copy_chunks(to + first_slot * CLF_TC_ROW_BYTES, slots - first_slot,
                    present ? source : nullptr, min(in.channels - channel, E::per_row) * E::bytes);
        await_copies();
    } else {
#pragma unroll 1
        do {
            const clf_fused_part &part = part_with(k, pixel, channel);
            uint32_t values[GATHERED_CHANNELS];
            gather_channels<E>(source_in(part), part.strides.channel * E::bytes,
                               in.channels - channel, present, values);
            await_room();
            if (int own = first_slot + fresh_lane_index(); own < slots)
                store_gathered<E>(to, own, channel % E::per_row, values);
            channel += GATHERED_CHANNELS;
        } while (channel % E::per_row && channel < in.channels);
    }
    __syncwarp();
    return present ? pixel.image : -1;
}
