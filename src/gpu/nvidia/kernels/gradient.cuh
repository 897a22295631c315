// What the weight-gradient kernels share: eight warps load slabs of x and dy, whose rows are
// positions, and eight others multiply their transposes.
#pragma once

#include "gpu/nvidia/kernels/transposed_load.cuh"

#if HOPPER
#include "gpu/nvidia/kernels/hopper_bulk.cuh"
#endif

// The multiplying warps ready what they read for TF32.
using E = ExactElement<MATH>;

constexpr int POSITIONS = E::per_row;
constexpr int SLAB_BYTES = POSITIONS * CLF_TC_ROW_BYTES;
constexpr int LOADING_WARPS = CLF_TC_GRADIENT_LOADING_WARPS;

struct Work {
    int row_tile, channel_tile, group, split, first_step, steps;
};

DEVICE Work work_of_block(const clf_tc_gradient &p) {
    uint32_t index = blockIdx.x;
    Work work;
    work.row_tile = take_digit(index, p.row_tiles);
    work.channel_tile = take_digit(index, p.channel_tiles);
    work.group = take_digit(index, p.groups);
    work.split = index;
    work.first_step = index * p.split_steps;
    work.steps = min(p.split_steps, p.steps - work.first_step);
    return work;
}

// A stage holds a tile's slabs of x, then of dy. Slabs past the end are never loaded: only sums
// that nobody stores read them.
struct Stages {
    const clf_tc_gradient &p;
    uint32_t shared;
    Ring ring;

    DEVICE uint32_t x() const {
        return shared + ring.stage * (p.x_slabs + p.dy_slabs) * SLAB_BYTES;
    }
    DEVICE uint32_t dy() const { return x() + p.x_slabs * SLAB_BYTES; }
    DEVICE void advance() { ring.advance(p.stages); }
};

DEVICE bool is_mapped(const clf_tc_input &in) { return HOPPER && clf_tc_is_mapped(&in); }

// One warp serves a tensor that TMA loads.
DEVICE int warps_for_x(const clf_tc_gradient &p) {
    if (is_mapped(p.x) || is_mapped(p.dy))
        return is_mapped(p.x) ? 1 : LOADING_WARPS - 1;
    return p.x_warps;
}

DEVICE Stages set_up_stages(const clf_tc_gradient &p) {
    uint32_t shared = computed_once(shared_memory());
    Ring ring = {shared + p.stages * (p.x_slabs + p.dy_slabs) * SLAB_BYTES};
    if (threadIdx.x < p.stages) {
        int x = is_mapped(p.x) ? 1 : 32 * warps_for_x(p);
        int dy = is_mapped(p.dy) ? 1 : 32 * (LOADING_WARPS - warps_for_x(p));
        barrier_init(ring.barriers + 16 * threadIdx.x, x + dy);
        barrier_init(ring.barriers + 16 * threadIdx.x + 8, 32 * CLF_TC_CONSUMER_WARPS);
    }
#if HOPPER
    fence_async_proxy();
#endif
    __syncthreads();
    return {p, shared, ring};
}

#if HOPPER
DEVICE void map_windows(const clf_tc_gradient &p, const Work &work, Stages stages) {
    int slabs = min(p.x_slabs, p.x.slabs - work.row_tile * p.x_slabs);
    Slab first = slab_at(p.x, work.row_tile * p.x_slabs);
#pragma unroll 1
    for (int step = 0; step < work.steps; step++, stages.advance()) {
        uint32_t image = work.first_step + step;
        int pixel = take_digit(image, p.image_steps) * POSITIONS;
        Pixel start = input_pixel(p.x, Slab{}, image * p.image_positions + pixel);
        stages.ring.await_empty();
        barrier_expect(stages.ring.full(), slabs * SLAB_BYTES);
        Slab slab = first;
#pragma unroll 1
        for (int i = 0; i < slabs; i++, advance(p.x, slab)) {
            auto along = [&](int axis) {
                return uint16_t(slab.first_tap[axis] * p.x.axis[axis].dilation);
            };
            uint32_t to = stages.x() + i * SLAB_BYTES;
            if (p.windows_are_deep)
                copy_deep_windows(to, p.x_map, stages.ring.full(), slab.block * E::per_row,
                                  start.at, start.image, {along(0), along(1), along(2)});
            else
                copy_windows(to, p.x_map, stages.ring.full(), slab.block * E::per_row, start.at[2],
                             start.at[1], start.image, along(2), along(1));
        }
    }
}

DEVICE void map_slabs(const clf_tc_gradient &p, const Work &work, bool is_x, Stages stages) {
    if (is_x && p.x.load == CLF_TC_TMA_WINDOWS)
        return map_windows(p, work, stages);
    bool planes = (is_x ? p.x.load : p.dy.load) == CLF_TC_PLANES;
    int slabs = is_x ? p.x_slabs : p.dy_slabs;
    int first_slab = (is_x ? work.row_tile : work.channel_tile) * slabs;
    int first_channel = first_slab * E::per_row;
    slabs = min(slabs, (is_x ? p.x.slabs : p.dy.slabs) - first_slab);
#pragma unroll 1
    for (int step = 0; step < work.steps; step++, stages.advance()) {
        uint32_t image = work.first_step + step, to = is_x ? stages.x() : stages.dy();
        int pixel = take_digit(image, p.image_steps) * POSITIONS;
        stages.ring.await_empty();
        barrier_expect(stages.ring.full(), slabs * SLAB_BYTES);
#pragma unroll 1
        for (int i = 0, channel = first_channel; i < slabs; i++, channel += E::per_row)
            copy_box(to + i * SLAB_BYTES, is_x ? p.x_map : p.dy_map, stages.ring.full(),
                     planes ? pixel : channel, planes ? channel : image * p.image_positions + pixel,
                     planes ? image : 0, work.group);
    }
}
#endif

// Warps take 32 slots at a time, in turns that carry over from stage to stage.
template <bool IsX>
DEVICE void fill_slabs(const clf_tc_gradient &p, const Work &work, const char *tensor, int part,
                       int warps, Stages stages) {
    constexpr int PARTS = POSITIONS / 32;
    constexpr bool TURNS = HOPPER && E::wide && !IsX;
    const clf_tc_input &in = IsX ? p.x : p.dy;
    int slabs = IsX ? p.x_slabs : p.dy_slabs;
    int first_slab = (IsX ? work.row_tile : work.channel_tile) * slabs;
    int parts = min(slabs, in.slabs - first_slab) * PARTS;
#pragma unroll 1
    for (int step = 0; step < work.steps; step++, part -= parts, stages.advance()) {
        uint32_t image = work.first_step + step, to = IsX ? stages.x() : stages.dy();
        int pixel = take_digit(image, p.image_steps) * POSITIONS;
        auto await_room = [&] { stages.ring.await_empty(); };
        if (part >= parts || (HOPPER && in.load == CLF_TC_PLANES))
            await_room();
#pragma unroll 1
        for (; part < parts; part += warps) {
            uint32_t start = to + part * 32 * CLF_TC_ROW_BYTES;
            int position = image * p.image_positions + pixel + part % PARTS * 32, unit = 0;
            if (TURNS)
                turn_slab(in, tensor, work.group, first_slab + part, position,
                          p.last_positions ? p.image_positions - pixel : POSITIONS, start,
                          await_room);
            else if (HOPPER && in.load == CLF_TC_PLANES)
                copy_plane_unit<E>(in, tensor, work.group, image, pixel,
                                   first_slab * E::per_row + part * 32, start);
            else
                fill_slab<E, 1>(in, tensor, work.group, slab_at(in, first_slab + part / PARTS),
                                position, 32, start, unit, await_room);
        }
        barrier_arrive(stages.ring.full(), !TURNS && leaves_copies_running(in));
    }
    await_copies();
}

DEVICE void produce(const clf_tc_gradient &p, const Work &work, const char *x, const char *dy,
                    const Stages &stages) {
    int warp = warp_index() - CLF_TC_CONSUMER_WARPS, x_warps = warps_for_x(p);
    bool is_x = warp < x_warps;
#if HOPPER
    if (is_x ? is_mapped(p.x) : is_mapped(p.dy)) {
        if ((warp == 0 || warp == x_warps) && is_chosen_lane())
            map_slabs(p, work, is_x, stages);
        return;
    }
#endif
    if (is_x)
        fill_slabs<true>(p, work, x, warp, x_warps, stages);
    else
        fill_slabs<false>(p, work, dy, warp - x_warps, LOADING_WARPS - x_warps, stages);
}

// The zeros that end an image's planes would turn an infinity in the next image into NaN. So the
// slots that face them are cleared.
struct ImageEnds {
    const clf_tc_gradient &p;
    int steps_left;

    DEVICE ImageEnds(const clf_tc_gradient &p, uint32_t first_step)
        : p(p),
          steps_left(p.last_positions ? p.image_steps.value - take_digit(first_step, p.image_steps)
                                      : 0) {}

    // Call it once for each step.
    DEVICE bool is_at_one() {
        if (--steps_left != 0)
            return false;
        steps_left = p.image_steps.value;
        return true;
    }

    // The block's first threads share the work, or else the lanes of one warp.
    template <int Threads> DEVICE void clear_slots(uint32_t slab, int slabs) const {
        uint32_t first = p.last_positions * CLF_TC_ROW_BYTES + threadIdx.x % Threads * 16;
#pragma unroll 1
        for (int i = 0; i < slabs; i++)
#pragma unroll 1
            for (uint32_t at = first; at < SLAB_BYTES; at += Threads * 16)
                store_shared(slab + i * SLAB_BYTES + at, uint4{});
#if HOPPER
        fence_async_proxy();
#endif
        if constexpr (Threads == 32)
            __syncwarp();
        else
            sync_first_threads<Threads>();
    }
};

// A warp's sums for 16 output channels, as the matrix instructions leave them.
template <int Count>
DEVICE void write_sums(const clf_tc_gradient &p, const Work &work, float *partial,
                       const float (&sums)[Count], int first_channel, int first_row) {
    int channel = first_channel + lane_index() / 4, row = first_row + lane_index() % 4 * 2;
    partial += int64_t(work.split) * p.sums + row +
               int64_t(work.group * p.out_channels + channel) * p.rows;
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
        int down = i / 2 % 2 * 8, across = i / 4 * 8;
        if (channel + down < p.out_channels && first_row + across / 32 * 32 < p.rows)
            *reinterpret_cast<float2 *>(partial + down * p.rows + across) = {sums[i], sums[i + 1]};
    }
}

#define CLF_WGMMA_GRADIENT_KERNEL(slabs)                                                           \
    extern "C" __global__ __launch_bounds__(CLF_TC_GRADIENT_THREADS, 1) void sum_products_##slabs( \
        const char *x, const char *dy, float *partial,                                             \
        const __grid_constant__ clf_tc_gradient p) {                                               \
        sum_products<slabs>(x, dy, partial, p);                                                    \
    }

#define CLF_WGMMA_GRADIENT_KERNELS                                                                 \
    CLF_WGMMA_GRADIENT_KERNEL(1)                                                                   \
    CLF_WGMMA_GRADIENT_KERNEL(2) CLF_WGMMA_GRADIENT_KERNEL(3) CLF_WGMMA_GRADIENT_KERNEL(4)
