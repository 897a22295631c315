// Which sums a block of band_gradient.cu has, and how they leave it.
#pragma once

#include "gpu/nvidia/kernels/band.cuh"
#include "gpu/nvidia/kernels/element.cuh"

// A share is what a warp takes: half a panel at one tap across.
DEVICE int panel_of(const clf_band_gradient &p, int share) { return share / TAPS >> p.is_whole; }
DEVICE int channel_of(const clf_band_gradient &p, int share) {
    return (share / TAPS & p.is_whole) * 16;
}

struct Tile {
    int first_panel, panels, shares, first_filter, bundle, split;
};

struct Panel {
    int depth_tap, channel;
};

DEVICE Panel panel_at(const clf_band_gradient &p, uint32_t index) {
    int depth_tap = take_digit(index, p.depth_taps);
    return {depth_tap, int(index) * PANEL};
}

template <int Filters> DEVICE Tile tile_of_block(const clf_band_gradient &p) {
    uint32_t index = blockIdx.x;
    Tile t;
    t.first_panel = take_digit(index, p.panel_tiles) * p.tile_panels;
    t.first_filter = take_digit(index, p.filter_tiles) * Filters;
    t.bundle = take_digit(index, p.bundles);
    t.split = index;
    t.panels = min(p.tile_panels, p.panels - t.first_panel);
    int channels = p.x.tensor.bundle_channels - panel_at(p, t.first_panel + t.panels - 1).channel;
    t.shares = TAPS * (((t.panels - 1) << p.is_whole) + 1 + (channels > PANEL / 2));
    return t;
}

// A lane's sum i of a row of taps belongs to this filter, and to this channel of the panel.
DEVICE int filter_of_sum(int i) { return i / 4 * 8 + lane_index() % 4 * 2 + i % 2; }
DEVICE int channel_of_sum(int i) { return i / 2 % 2 * 8 + lane_index() / 4; }

template <int Filters>
DEVICE void write_sums(const clf_band_gradient &p, const Tile &tile, int share, float *partial,
                       const float (&sums)[TAPS * Filters / 2]) {
    const clf_band_tensor &dy = p.dy.tensor;
    Panel panel = panel_at(p, tile.first_panel + panel_of(p, share));
    int filters = channels_in(dy, tile.bundle), members = p.x.tensor.members.value;
    partial += int64_t(tile.split) * p.sums + tile.bundle * dy.bundle_channels * p.filter_sums +
               (panel.depth_tap * TAPS * TAPS + share % TAPS) * members;
#pragma unroll
    for (int i = 0; i < Filters / 2; i++) {
        int filter = tile.first_filter + filter_of_sum(i);
        uint32_t channel = panel.channel + channel_of(p, share) + channel_of_sum(i) -
                           quotient(filter, dy.members) * members;
        if (filter >= filters || channel >= members)
            continue;
#pragma unroll
        for (int down = 0; down < TAPS; down++)
            partial[filter * p.filter_sums + down * TAPS * members + channel] =
                sums[(TAPS - 1 - down) * Filters / 2 + i];
    }
}

// Finished weights take the place of the stages, by filter and panel, and then in dw's own order.
constexpr int PANEL_WEIGHTS = TAPS * TAPS * PANEL;

DEVICE int filter_bytes(const clf_band_gradient &p) {
    return 2 * PANEL_WEIGHTS * p.tile_panels + 16;
}

template <int Filters>
DEVICE void stage_weights(const clf_band_gradient &p, int share, uint32_t shared,
                          const float (&sums)[TAPS * Filters / 2]) {
    int channel_bytes = p.taps_are_nearer ? 2 * TAPS * TAPS : 2,
        tap_bytes = p.taps_are_nearer ? 2 : 2 * PANEL;
    shared += panel_of(p, share) * 2 * PANEL_WEIGHTS + share % TAPS * tap_bytes;
#pragma unroll
    for (int i = 0; i < TAPS * Filters / 2; i++) {
        int down = TAPS - 1 - i / (Filters / 2), own = i % (Filters / 2);
        shared_value<uint16_t>(shared + filter_of_sum(own) * filter_bytes(p) +
                               (channel_of(p, share) + channel_of_sum(own)) * channel_bytes +
                               down * TAPS * tap_bytes) = Element<MATH>::narrow(p.alpha * sums[i]);
    }
}

template <int Filters>
DEVICE void write_weights(const clf_band_gradient &p, const Tile &tile, uint32_t shared,
                          uint16_t *dw) {
    constexpr int PART = 16; // of the filters, which a thread takes at a time
    int filters = p.dy.tensor.bundle_channels - tile.first_filter;
#pragma unroll 1
    for (int i = threadIdx.x; i < tile.panels * PANEL_WEIGHTS * (Filters / PART);
         i += 32 * CLF_BAND_WARPS) {
        int own = i % PANEL_WEIGHTS, first = i / PANEL_WEIGHTS % (Filters / PART) * PART;
        int index = i / (PANEL_WEIGHTS * (Filters / PART));
        Panel panel = panel_at(p, tile.first_panel + index);
        int channel = panel.channel + (p.taps_are_nearer ? own / (TAPS * TAPS) : own % PANEL);
        int tap = p.taps_are_nearer ? own % (TAPS * TAPS) : own / PANEL;
        uint32_t from = shared + first * filter_bytes(p) + 2 * (index * PANEL_WEIGHTS + own);
        uint16_t *to = dw + tile.bundle * p.w.group + (tile.first_filter + first) * p.w.outer +
                       offset_of(p.w, {channel, {panel.depth_tap, tap / TAPS, tap % TAPS}});
        int count = channel < p.x.tensor.bundle_channels ? filters - first : 0;
        uint16_t weights[PART];
#pragma unroll
        for (int f = 0; f < PART; f++)
            weights[f] = shared_value<uint16_t>(from + f * filter_bytes(p));
#pragma unroll
        for (int f = 0; f < PART; f++, to += p.w.outer)
            if (f < count)
                store_global(reinterpret_cast<char *>(to), weights[f]);
    }
}
