/* Makes tiles whose terms are channels. */
#include "cpu/bf16/kernels/contracts.h"

#ifdef CLF_ISA_avx512

#include "cpu/bf16/kernels/loads.h"

enum { LINE = CLF_TILE_CHANNELS, HELD_LANES = 128, HELD_PITCH = 2 * HELD_LANES + LINE };

INLINE void load_lines(const uint16_t *from, int64_t stride, int lanes, int halves, vec *line) {
    UNROLLED for (int i = 0; i < LANES; i++) {
        line[i] = i < lanes ? (vec)load_pairs(from, halves) : (vec){0};
        from += stride;
        OPAQUE(from);
    }
}

INLINE void store_lines(uint16_t *to, int64_t pitch, const vec *line, int lanes) {
    UNROLLED for (int i = 0; i < LANES; i++) {
        store_pairs(to, (vec_bits)line[i], lanes);
        to += pitch;
        OPAQUE(to);
    }
}

void clf_clear_tiles(const clf_tiling *given) {
    const clf_tiling t = *given;
    const vec zeros[LANES] = {0};
    for (int64_t block = 0; block * LINE < t.channels; block++) {
        for (int64_t row = 0; row < t.rows; row++) {
            uint16_t *to = t.to + block * t.block_pitch + row * t.row_pitch;
            for (int64_t i = 0; t.turns && i < t.lanes; i += LANES)
                store_lines(to + 2 * i, t.line_pitch, zeros, (int)clf_min(LANES, t.lanes - i));
            for (int64_t i = 0; !t.turns && i < t.lanes; i++, to += LINE) {
                store_pairs(to, (vec_bits){0}, LANES);
                OPAQUE(to);
            }
        }
    }
}

/* ---- From dense channels --------------------------------------------------------------------- */

APART void copy_lines(const clf_tiling *given) {
    const clf_tiling t = *given;
    int64_t whole = t.channels & -LINE;
    for (int64_t row = 0; row < t.rows; row++) {
        for (int64_t lane = 0; lane < t.lanes; lane++) {
            const uint16_t *from = t.from + row * t.row_stride + lane * t.lane_stride;
            uint16_t *to = t.to + row * t.row_pitch + lane * LINE;
            for (int64_t i = 0; i < whole; i += LINE, to += t.block_pitch)
                store_pairs(to, load_pairs(from + i, LINE), LANES);
            if (whole < t.channels)
                store_pairs(to, load_pairs(from + whole, (int)(t.channels - whole)), LANES);
        }
    }
}

INLINE void turn_square(const clf_tiling *t, const uint16_t *from, uint16_t *to, int lanes,
                        int channels) {
    vec line[LANES];
    load_lines(from, t->lane_stride, lanes, channels, line);
    vec_transpose(line);
    store_lines(to, t->line_pitch, line, lanes);
}

APART void turn_lines(const clf_tiling *given) {
    const clf_tiling t = *given;
    for (int64_t row = 0; row < t.rows; row++) {
        for (int64_t lane = 0; lane < t.lanes; lane += LANES) {
            const uint16_t *from = t.from + row * t.row_stride + lane * t.lane_stride;
            uint16_t *to = t.to + row * t.row_pitch + 2 * lane;
            int lanes = (int)clf_min(LANES, t.lanes - lane);
            for (int64_t i = 0; i < t.channels; i += LINE, to += t.block_pitch) {
                if (lanes == LANES && i + LINE <= t.channels)
                    turn_square(&t, from + i, to, LANES, LINE);
                else
                    turn_square(&t, from + i, to, lanes, (int)clf_min(LINE, t.channels - i));
            }
        }
    }
}

/* ---- From channels that lie apart ------------------------------------------------------------ */

INLINE void zip_lanes(const uint16_t *low, const uint16_t *high, int64_t stride, uint32_t kept,
                      uint16_t *to, int lanes) {
    vec_bits pairs = load_lanes(low, stride, lanes) | load_lanes(high, stride, lanes) << 16;
    store_pairs(to, pairs & kept, lanes);
}

INLINE const uint16_t *channel_at(const clf_tiling *t, int64_t channel) {
    channel = clf_min(channel, t->channels - 1);
    return t->from +
           (t->channel_offsets ? t->channel_offsets[channel] : channel * t->channel_stride);
}

/* Two channels at a time, so that few rows of the tensor are read at once. */
INLINE void zip_by(const clf_tiling *given, int64_t first, int64_t stride) {
    const clf_tiling t = *given;
    int64_t whole = t.lanes & -LANES;
    int rest = (int)(t.lanes - whole);
    for (int line = 0; line < LANES; line++) {
        int64_t channel = first + 2 * line, left = t.channels - channel;
        uint32_t kept = left > 1 ? ~0U : left == 1 ? 0xffff : 0;
        const uint16_t *low = channel_at(&t, channel), *high = channel_at(&t, channel + 1);
        uint16_t *to = t.to + line * t.line_pitch;
        for (int64_t row = 0; row < t.rows; row++) {
            for (int64_t i = 0; i < whole; i += LANES)
                zip_lanes(low + i * stride, high + i * stride, stride, kept, to + 2 * i, LANES);
            if (rest)
                zip_lanes(low + whole * stride, high + whole * stride, stride, kept, to + 2 * whole,
                          rest);
            low += t.row_stride;
            high += t.row_stride;
            to += t.row_pitch;
        }
    }
}

/* Makes the turned tiles of the block of channels from `first`, at `to` itself. */
APART void zip_block(const clf_tiling *t, int64_t first) {
    if (t->lane_stride == 1)
        zip_by(t, first, 1);
    else if (t->lane_stride == 2)
        zip_by(t, first, 2);
    else
        zip_by(t, first, t->lane_stride);
}

/* Writes a line for each of `count` turned lanes, going on by `row_pitch` after each `width`. */
APART void unturn_lanes(const uint16_t *turned, int64_t count, int64_t width, int64_t row_pitch,
                        uint16_t *to) {
    int64_t left = width, leap = row_pitch - width * LINE;
    for (int64_t first = 0; first < count; first += LANES) {
        vec line[LANES];
        load_lines(turned + 2 * first, HELD_PITCH, LANES, LINE, line);
        vec_transpose(line);
        if (left > LANES) {
            store_lines(to, LINE, line, LANES);
            to += LANES * LINE;
            left -= LANES;
            continue;
        }
        UNROLLED for (int i = 0; i < LANES; i++) {
            if (first + i < count)
                store_pairs(to, (vec_bits)line[i], LANES);
            bool ends = --left == 0;
            to += LINE + (ends ? leap : 0);
            left = ends ? width : left;
        }
    }
}

/* Short rows share their squares. */
static void zip_and_unturn(const clf_tiling *t, int64_t first, uint16_t *to) {
    _Alignas(64) uint16_t held[LANES * HELD_PITCH];
    clf_tiling part = *t;
    part.to = held;
    part.line_pitch = HELD_PITCH;
    int most_rows = t->lanes < HELD_LANES ? HELD_LANES / (int)t->lanes : 1;
    for (int64_t row = 0; row < t->rows; row += most_rows) {
        for (int64_t lane = 0; lane < t->lanes; lane += HELD_LANES) {
            int64_t rows = clf_min(most_rows, t->rows - row);
            int64_t width = clf_min(HELD_LANES, t->lanes - lane);
            bool runs_on = t->row_stride == width * t->lane_stride;
            part.from = t->from + row * t->row_stride + lane * t->lane_stride;
            part.rows = runs_on ? 1 : rows;
            part.lanes = runs_on ? rows * width : width;
            part.row_pitch = 2 * width;
            zip_block(&part, first);
            unturn_lanes(held, rows * width, width, t->row_pitch,
                         to + row * t->row_pitch + lane * LINE);
        }
    }
}

void clf_tile_channels(const clf_tiling *t) {
    if (t->channel_stride == 1 && !t->channel_offsets) {
        (t->turns ? turn_lines : copy_lines)(t);
        return;
    }
    clf_tiling block = *t;
    for (int64_t first = 0; first < t->channels; first += LINE, block.to += t->block_pitch) {
        if (t->turns)
            zip_block(&block, first);
        else
            zip_and_unturn(t, first, block.to);
    }
}

/* ---- From dense filters ---------------------------------------------------------------------- */

/* Transposing the filters as they lie gives a vector for each two neighbouring elements. */
void clf_tile_filters(const clf_tiling *t) {
    int taps = (int)t->channel_stride;
    vec both[CLF_MOST_DENSE_TAPS * LANES];
    for (int i = 0; i < taps; i++) {
        int halves = (int)clf_min(t->channels * taps - LINE * i, LINE);
        vec line[LANES];
        if (halves == LINE && t->lanes == LANES)
            load_lines(t->from + LINE * i, t->lane_stride, LANES, LINE, line);
        else
            load_lines(t->from + LINE * i, t->lane_stride, halves > 0 ? (int)t->lanes : 0,
                       halves > 0 ? halves : 0, line);
        vec_transpose(line);
        store_lines((uint16_t *)(both + i * LANES), LINE, line, LANES);
    }
    for (int tap = 0; tap < taps; tap++) {
        const vec *first = both + tap / 2, *second = both + (tap + taps) / 2;
        int down = tap % 2 * 16, up = 16 - (tap + taps) % 2 * 16;
        vec line[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) {
            line[i] = (vec)(((vec_bits)first[i * taps] >> down & 0xffff) |
                            ((vec_bits)second[i * taps] << up & 0xffff0000));
        }
        if (!t->turns)
            vec_transpose(line);
        store_lines(t->to + tap * t->row_pitch, t->turns ? t->line_pitch : LINE, line, LANES);
    }
}

#endif
