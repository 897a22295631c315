// Where the forward kernel's results go. An element's place is its pixel's plus its channel's, and
// it exists unless the two share a flag.
#pragma once

#include "gpu/nvidia/kernels/element.cuh"
#include "gpu/nvidia/kernels/tile_iterator.cuh"

struct Place {
    // Bits 0 to 2 and 3 to 5 flag the first and the last position along each axis, and the phases
    // that fall outside there.
    static constexpr uint32_t NO_PIXEL = 1 << 6, NO_CHANNEL = 1 << 7;

    int64_t offset;
    uint32_t flags;

    DEVICE Place of_lane(int lane) const {
        return {__shfl_sync(ALL_LANES, offset, lane), __shfl_sync(ALL_LANES, flags, lane)};
    }
    DEVICE bool meets(const Place &other) const { return !(flags & other.flags); }
};

DEVICE Place place_of_position(const clf_tc_forward &p, const clf_tc_strides &strides, int group,
                               int position) {
    const clf_tc_pixel_order &order = p.in.order;
    Pixel pixel = pixel_of_position(order, position);
    uint32_t flags = Place::NO_CHANNEL | (lies_in_y(order, position) ? 0 : Place::NO_PIXEL);
    if (p.phases.order.length) {
        const int count[] = {int(order.depth.value), int(order.rows.value), order.out_width};
#pragma unroll
        for (int i = 0; i < 3; i++) {
            flags |= (pixel.at[i] == 0) << i | (pixel.at[i] == count[i] - 1) << (3 + i);
            pixel.at[i] = pixel.at[i] * p.phases.order.filter[i].value - p.phases.first[i];
        }
    }
    return {offset_of(strides, group, pixel), flags};
}

DEVICE Place place_of_channel(const clf_tc_forward &p, const clf_tc_strides &strides, int channel) {
    uint32_t flags = Place::NO_PIXEL | (channel < p.out_channels ? 0 : Place::NO_CHANNEL);
    if (!p.phases.order.length)
        return {channel * strides.channel, flags};
    FlatIndex at = unflatten(p.phases.order, channel);
#pragma unroll
    for (int i = 0; i < 3; i++)
        flags |= (at.tap[i] < p.phases.first[i]) << i | (at.tap[i] >= p.phases.end[i]) << (3 + i);
    return {offset_of(strides, at), flags};
}
