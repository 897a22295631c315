// How a warp of product.h's kernel turns its sums into rows of c.
#pragma once

#include "gpu/nvidia/kernels/epilogue.cuh"
#include "gpu/nvidia/kernels/product_places.cuh"

using E = Element<MATH>;

constexpr int WARP_ROWS = CLF_PRODUCT_WARP_ROWS;

// Eight channels of a cell. Its zeros go out with its first pixel, so memory gets whole sectors.
DEVICE void store_cell(const clf_product &p, uint16_t *to, uint32_t cell, uint4 values) {
    const clf_tc_strides &dx = p.grid.tensor;
    Corner corner(p.grid, cell);
    int side[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        side[axis] = min(p.grid.stride[axis], p.grid.pixels[axis] - corner.at[axis]);
    to += corner.offset(dx);
#pragma unroll 1
    for (int d = 0; d < side[0]; d++)
#pragma unroll 1
        for (int h = 0; h < side[1]; h++) {
            uint16_t *pixel = to + d * dx.axis[0] + h * dx.axis[1];
#pragma unroll 1
            for (int w = 0; w < side[2]; w++, pixel += dx.axis[2], values = {0, 0, 0, 0}) {
                const uint32_t words[] = {values.x, values.y, values.z, values.w};
                if (p.c.is_mapped)
                    store_global(reinterpret_cast<char *>(pixel), values);
                else
#pragma unroll
                    for (int i = 0; i < 8; i++)
                        pixel[i] = words[i / 2] >> i % 2 * 16;
            }
        }
}

template <int Count>
DEVICE void store_sums(const clf_product &p, float *c, int split, int row, int column,
                       const float (&sums)[Count]) {
    row += lane_index() / 4, column += lane_index() % 4 * 2;
    c += (int64_t(split) * p.c.lines + row) * p.columns + column;
#pragma unroll
    for (int i = 0; i < Count; i += 2)
        if (int down = i / 2 % 2 * 8, across = i / 4 * 8;
            row + down < p.c.lines && column + across < p.columns)
            store_global(reinterpret_cast<char *>(c + down * p.columns + across),
                         float2{sums[i], sums[i + 1]});
}

// A lane asks for its biases before the products, and so need not wait for them.
template <int Width> struct Biases {
    uint16_t own[2] = {}; // of its two rows, or of two columns that it fetches for the block
    uint32_t columns;

    DEVICE Biases(const clf_product &p, const uint16_t *bias, int row, int column, uint32_t room)
        : columns(room) {
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int index =
                p.bias_by_rows ? row + lane_index() / 4 + 8 * i : column + 2 * int(threadIdx.x) + i;
            if (bias && index < (p.bias_by_rows ? p.c.lines : p.c.length))
                own[i] = __ldg(bias + index);
        }
    }

    template <int Rows = PANEL> DEVICE void share_columns(const clf_product &p) const {
        if (Rows == PANEL && threadIdx.x < Width / 2)
            shared_value<uint32_t>(columns + 4 * threadIdx.x) = own[0] | uint32_t(own[1]) << 16;
        constexpr bool IS_LAST = Rows == CLF_PRODUCT_MOST_ROWS(Width);
        if (IS_LAST || p.rows == Rows)
            sync_first_threads<2 * Rows>();
        else
            share_columns<IS_LAST ? Rows : Rows + PANEL>(p);
    }

    DEVICE void add(const clf_product &p, bool has_bias, float (&v)[Width / 2]) const {
        float alpha = p.epilogue.alpha;
        if (has_bias && !p.bias_by_rows) {
#pragma unroll
            for (int i = 0; i < Width / 2; i++) {
                uint32_t pair =
                    shared_value<uint32_t>(columns + 2 * (i / 4 * 8 + lane_index() % 4 * 2));
                v[i] = alpha * v[i] + E::widen(pair >> i % 2 * 16);
            }
        } else if (has_bias || alpha != 1) {
#pragma unroll
            for (int i = 0; i < Width / 2; i++)
                v[i] = alpha * v[i] + E::widen(own[i / 2 % 2]);
        }
    }
};

// A warp's rooms. A chunk lies in a slot of one, swizzled as TMA takes it, and takes the place of
// its residual. A run lies across all the slots, exactly as in c.
template <int Width> struct Staging {
    static constexpr int CHUNK = CLF_PRODUCT_CHUNK(Width), CHUNKS = Width / CHUNK;
    static constexpr int SLOT_BYTES = WARP_ROWS * 2 * CHUNK;

    uint32_t room, other_room, barrier; // the last is the residual's
    uint32_t parity = 0;

    DEVICE Staging(const clf_product &p, uint32_t shared, int warp, uint32_t barrier)
        : room(shared + p.staging_offset + warp * p.rooms * p.batch * SLOT_BYTES),
          other_room(room + (p.rooms - 1) * p.batch * SLOT_BYTES), barrier(barrier) {}

    static DEVICE void await_room(const clf_product &p) {
        if (p.rooms == 1)
            await_stores<0>();
        else
            await_stores<1>();
        __syncwarp();
    }

    static DEVICE uint32_t in_slot(int row, int column) {
        uint32_t offset = 2 * (row * CHUNK + column);
        return offset ^ (offset >> 3 & (2 * CHUNK - 16));
    }

    // Where TMA cannot: pairs a chunk of a tensor that is laid out as c with its places in a slot.
    template <typename Bits, typename Move>
    static DEVICE void for_elements(const clf_product &p, Bits *data, const Box &box,
                                    uint32_t start, Move move) {
#pragma unroll 1
        for (int i = lane_index(); i < WARP_ROWS * CHUNK; i += 32)
            if (Bits *element = element_at(p.c, data, box, i % CHUNK, i / CHUNK))
                move(*element, shared_value<uint16_t>(start + in_slot(i / CHUNK, i % CHUNK)));
    }

    DEVICE void fetch_residual(const clf_product &p, const uint16_t *residual, int row,
                               int column) const {
        await_room(p);
        if (p.residual.is_mapped && is_chosen_lane())
            barrier_expect(barrier, CHUNKS * SLOT_BYTES);
#pragma unroll 1
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            Box box = box_of_c(p, row, column + chunk * CHUNK);
            uint32_t to = room + chunk * SLOT_BYTES;
            if (!p.residual.is_mapped)
                for_elements(p, residual, box, to, [](uint16_t from, uint16_t &to) { to = from; });
            else if (is_chosen_lane())
                load_box(to, p.residual.map, barrier, box.along, box.line, box.image, 0, 0);
        }
        __syncwarp();
    }

    // Of the lane's row of the four 8x8 matrices that start `column` into a chunk.
    template <bool Runs> DEVICE uint32_t place(const clf_product &p, int slot, int column) const {
        int lane = lane_index();
        if (!Runs)
            return (room + slot * SLOT_BYTES + in_slot(lane % 16, lane / 16 * 8)) ^ 2 * column;
        // Columns past the end of a run go to the spare room after it.
        column += slot * CHUNK + lane / 16 * 8;
        return room + (column < p.c.length ? 2 * (lane % 16 * p.c.length + column)
                                           : CHUNKS * SLOT_BYTES - 16 * (32 - lane));
    }

    static DEVICE void store_by_lanes(const clf_product &p, uint16_t *c, const Box &box,
                                      uint32_t start) {
        if (!p.stores_cells)
            return for_elements(p, c, box, start, [](uint16_t &to, uint16_t from) { to = from; });
#pragma unroll 1
        for (int i = 8 * lane_index(); i < WARP_ROWS * CHUNK; i += 8 * 32)
            if (int cell = box.line + i / CHUNK, column = box.along + i % CHUNK;
                cell < p.c.lines && column < p.c.length)
                store_cell(p, c + column, cell,
                           shared_value<uint4>(start + in_slot(i / CHUNK, i % CHUNK)));
    }

    DEVICE void change_rooms() {
        __syncwarp();
        uint32_t next = other_room;
        other_room = room, room = next;
    }

    DEVICE void send_boxes(const clf_product &p, int row, int column, int slots) {
        fence_async_proxy();
        __syncwarp();
        if (is_chosen_lane()) {
#pragma unroll 1
            for (int slot = 0; slot < slots; slot++) {
                Box box = box_of_c(p, row, column + slot * CHUNK);
                store_box(p.c.map, room + slot * SLOT_BYTES, box.along, box.line, box.image, 0, 0);
            }
            commit_stores();
        }
        change_rooms();
    }

    DEVICE void send(const clf_product &p, uint16_t *c, int row, int column, int slots) {
        if (p.stores_runs) {
            fence_async_proxy();
            __syncwarp();
            if (is_chosen_lane()) {
                if (int rows = min(p.c.lines - row, WARP_ROWS); rows > 0)
                    store_run(c + row * p.c.line_stride, room, 2 * rows * p.c.length);
                commit_stores();
            }
        } else if (p.stores_cells || !p.c.is_mapped) {
            __syncwarp();
#pragma unroll 1
            for (int slot = 0; slot < slots; slot++)
                store_by_lanes(p, c, box_of_c(p, row, column + slot * CHUNK),
                               room + slot * SLOT_BYTES);
        } else {
            return send_boxes(p, row, column, slots);
        }
        change_rooms();
    }

    DEVICE void add_residual(const clf_product &p, int slot, float (&v)[CHUNK / 2]) const {
#pragma unroll
        for (int column = 0; column < CHUNK; column += 16) {
            uint32_t pairs[4];
            load_matrices(place<false>(p, slot, column), pairs);
#pragma unroll
            for (int i = 0; i < 8; i++)
                v[column / 2 + i] +=
                    p.epilogue.residual_scale * E::widen(pairs[i / 2] >> i % 2 * 16);
        }
    }

    template <bool Runs> DEVICE void put(const clf_product &p, int slot, const float *v) const {
#pragma unroll
        for (int at = 0; at < CHUNK / 2; at += 8) {
            uint32_t pairs[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                pairs[i] = E::narrow_pair(v[at + 2 * i], v[at + 2 * i + 1]);
            store_matrices<false>(place<Runs>(p, slot, 2 * at), pairs);
        }
    }

    // Registers cannot be indexed. The first chunk's are not spare, so later calls leave it out.
    template <int Chunk>
    static DEVICE void pick(const float (&sums)[Width / 2], int chunk, float (&v)[CHUNK / 2]) {
        if (Chunk + 1 < CHUNKS && chunk != Chunk)
            return pick<(Chunk + 1 < CHUNKS ? Chunk + 1 : Chunk)>(sums, chunk, v);
#pragma unroll
        for (int i = 0; i < CHUNK / 2; i++) {
            v[i] = sums[Chunk * CHUNK / 2 + i];
            wgmma_pin(v[i]);
        }
    }

    // Without branches, the usual case takes half the time.
    template <int Batch>
    DEVICE void finish_plainly(const clf_product &p, int row, int column,
                               const float (&sums)[Width / 2]) {
#pragma unroll
        for (int first = 0; first < CHUNKS; first += Batch) {
            await_room(p);
#pragma unroll
            for (int slot = 0; slot < Batch; slot++)
                put<false>(p, slot, sums + (first + slot) * CHUNK / 2);
            send_boxes(p, row, column + first * CHUNK, Batch);
        }
    }

    DEVICE void finish(const clf_product &p, uint16_t *c, bool has_residual, int row, int column,
                       const float (&sums)[Width / 2]) {
        if (p.stores_plainly && p.batch == CHUNKS)
            return finish_plainly<CHUNKS>(p, row, column, sums);
        if (p.stores_plainly && CHUNKS > 1)
            return finish_plainly<1>(p, row, column, sums);
        if (has_residual && p.residual.is_mapped) {
            barrier_wait(barrier, parity);
            parity ^= 1;
        }
        float v[CHUNK / 2];
        pick<0>(sums, 0, v);
#pragma unroll 1
        for (int chunk = 0, slot = 0;; pick<(CHUNKS > 1)>(sums, chunk, v)) {
            if (p.epilogue.reads_or_activates) {
                if (has_residual)
                    add_residual(p, slot, v);
                activate_briefly(p.epilogue, v);
            }
            if (slot == 0)
                await_room(p);
            p.stores_runs ? put<true>(p, slot, v) : put<false>(p, slot, v);
            if (++slot == p.batch) {
                send(p, c, row, column + (chunk + 1 - slot) * CHUNK, slot);
                slot = 0;
            }
            if (++chunk == CHUNKS)
                return;
        }
    }
};
