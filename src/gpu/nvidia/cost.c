#include "gpu/nvidia/cost.h"

#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/nvidia/im2col.h"

const clf_tc_costs *clf_hopper_costs(const clf_device *device) { return clf_tc_costs_of(device); }

double clf_cycle_seconds(const clf_gpu *gpu) {
    return 2.0 * gpu->architecture->float_lanes * gpu->device.threads / gpu->device.peak_flops;
}

double clf_matrix_lanes(const clf_gpu *gpu, const clf_tc_engine *engine) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    double lanes = gpu->architecture->matrix_lanes;
    return clf_uses(engine, CLF_WGMMA) ? lanes : clf_fmin(lanes, c->most_mma_lanes);
}

double clf_multiplying_seconds(const clf_gpu *gpu, const clf_tc_engine *engine,
                               const clf_problem *p) {
    double products = clf_problem_flops(p) / 2 * (double)clf_dtype_size(p->dtype) / 2;
    return products / clf_matrix_lanes(gpu, engine) / gpu->device.threads * clf_cycle_seconds(gpu);
}

double clf_lines_touched(const clf_problem *p, const clf_tc_tiling *t) {
    double element = (double)clf_dtype_size(p->dtype);
    double step = (double)(clf_abs(p->x.axis[2]) * p->stride[2]) * element;
    double width = (double)(t->strip_width + t->halo[2]);
    double row_step = (double)(clf_abs(p->x.axis[1]) * p->stride[1]) * element;
    bool rows_follow = t->strips == 1 && row_step < step * width + CLF_TC_ROW_BYTES / 2.0;
    double run = rows_follow ? width * (double)p->out[1] : width;
    return clf_fmin(32 * step / CLF_TC_ROW_BYTES + 32 / run, 32);
}

bool clf_pixels_split_sectors(const clf_problem *p) {
    return p->x.axis[2] * clf_dtype_size(p->dtype) % CLF_SECTOR_BYTES != 0;
}

bool clf_maps_split_sectors(const clf_problem *p, const clf_tc_tiling *t) {
    return t->load >= CLF_TC_TMA_PIXELS && t->load != CLF_TC_PLANES && clf_pixels_split_sectors(p);
}

double clf_slab_cycles(const clf_tc_costs *c, const clf_problem *p, const clf_tc_tiling *t,
                       int64_t slots) {
    double units = (double)clf_ceil_div(slots, 32);
    if (t->copies_words)
        return units * (c->word_copy_cycles + t->mends_rows * c->mending_cycles);
    if (t->load == CLF_TC_TMA_ROWS)
        return c->row_box_cycles * (double)slots / (double)(t->strip_width + t->halo[2]) +
               units * c->row_slot_cycles;
    if (!clf_gathers(t))
        return t->load == CLF_TC_COPY ? units * c->copy_cycles : 0;
    double halves = (double)clf_ceil_div(t->channels, 32) / (double)t->channel_blocks;
    double filled = (double)t->channels / (double)clf_round_up(t->channels, 32);
    bool shares_lines = clf_abs(p->x.channel) <= 1 || t->load == CLF_TC_FLAT;
    double lines =
        clf_lines_touched(p, t) * filled * (shares_lines ? c->shared_line_cycles : c->line_cycles);
    if (t->load == CLF_TC_FLAT)
        return units * halves * (c->flat_cycles + lines);
    return units * (c->locating_cycles + halves * (c->gather_cycles + lines));
}

double clf_fetching_cycles(const clf_gpu *gpu, double bytes, int64_t blocks) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    double busy = clf_fmin((double)blocks / gpu->device.threads, 1);
    return bytes * clf_fmax(1 / c->own_bytes_a_cycle, busy / c->shared_bytes_a_cycle);
}

double clf_crowding(int64_t blocks, int64_t room) {
    return clf_fmin(clf_fmax(2.0 * (double)blocks / (double)room - 1, 0) * 4, 1);
}

double clf_cold_share(const clf_gpu *gpu, double bytes) {
    double ratio = bytes / clf_tc_costs_on(gpu)->cached_bytes;
    return ratio * ratio * ratio / (1 + ratio * ratio * ratio);
}

double clf_moving_seconds(const clf_gpu *gpu, double bytes) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    double share = c->cached_moving + (1 - c->cached_moving) * clf_cold_share(gpu, bytes);
    return bytes * share / gpu->device.bytes_per_second / c->memory_efficiency;
}

double clf_im2col_seconds(const clf_gpu *gpu, const clf_problem *p, const clf_tc_tiling *t) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    double cycles = clf_slab_cycles(c, p, t, t->positions) * (double)(p->groups * t->slabs);
    double slowdown = t->load == CLF_TC_FLAT ? c->flat_slowdown : c->im2col_slowdown;
    double gathering = slowdown * cycles / gpu->device.threads * clf_cycle_seconds(gpu);
    return c->im2col_seconds +
           clf_overlapped(gathering,
                          c->im2col_traffic * clf_moving_seconds(gpu, clf_im2col_bytes(p, t)));
}
