#include "gpu/nvidia/fused/statistics.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/fused/costs.h"

enum { MOMENT_BYTES = 2 * sizeof(float), TOTAL_BYTES = 2 * sizeof(double), SHORTEST_RUN = 128 };

static bool has_whole_parts(const clf_forward_work *work, int64_t part) {
    const clf_problem *p = &work->pass->forward;
    const clf_tc_tiling *t = &work->tiling;
    if (p->out[2] % t->strip_width == 0)
        return t->positions / p->batch % part == 0;
    return p->out[2] % part == 0 && t->strip_width % part == 0;
}

static int64_t take_room(double *workspace_bytes, int64_t bytes) {
    int64_t start = clf_round_up((int64_t)*workspace_bytes, CLF_WORKSPACE_ALIGNMENT);
    *workspace_bytes = (double)(start + bytes);
    return start;
}

bool clf_merger_of(const clf_problem *problem, const clf_forward_work *work, int positions,
                   double *workspace_bytes, clf_merger *self) {
    *self = (clf_merger){0};
    if (problem->kind != CLF_KIND_FUSED || !problem->fused.statistics_groups)
        return true;
    const clf_conv_desc *conv = &problem->fused;
    const clf_problem *p = &work->pass->forward;
    int64_t members = conv->out_channels / conv->statistics_groups;
    int64_t cell = clf_gcd(clf_gcd(members, p->out_channels), CLF_WIDEST_CELL);
    int64_t part = positions / CLF_TC_CONSUMER_WARPS;
    int64_t cells = conv->out_channels / cell, parts = work->tiling.positions / part;
    if (conv->activation || cell == 1 || work->pass->phases.order.length ||
        !has_whole_parts(work, part) || (double)parts * (double)cells > CLF_TC_LARGEST_COUNT)
        return false;
    int64_t image_parts = parts / p->batch, cell_tiles = clf_ceil_div(cells, CLF_MERGED_CELLS);
    int64_t run_parts =
        clf_max(clf_ceil_div(parts * cell_tiles, 2 * work->gpu->device.threads), SHORTEST_RUN);
    int64_t image_runs = clf_ceil_div(image_parts, run_parts);
    self->parameters = (clf_merging){.partials = {.share = 1 / (float)(part * cell),
                                                  .cells = (int32_t)cells,
                                                  .cell_log2 = __builtin_ctz((unsigned)cell),
                                                  .cell_starts = 4 - (uint32_t)cell / 2},
                                     .order = clf_input_of(p, &work->tiling).order,
                                     .population = (double)(members * clf_volume(p->out)),
                                     .cell_tiles = clf_tc_divisor_of(cell_tiles),
                                     .image_runs = clf_tc_divisor_of(image_runs),
                                     .groups = clf_tc_divisor_of(conv->statistics_groups),
                                     .group_cells = clf_tc_divisor_of(members / cell),
                                     .image_parts = (int32_t)image_parts,
                                     .run_parts = (int32_t)run_parts,
                                     .part_positions = (int32_t)part,
                                     .epsilon = conv->epsilon};
    self->part_blocks = (uint32_t)(p->batch * image_runs * cell_tiles);
    self->group_blocks = (uint32_t)(p->batch * conv->statistics_groups);
    self->moments_offset = take_room(workspace_bytes, parts * cells * MOMENT_BYTES);
    self->runs_offset = take_room(workspace_bytes, p->batch * image_runs * cells * TOTAL_BYTES);
    return true;
}

double clf_merger_seconds(const clf_gpu *gpu, const clf_merger *self) {
    if (!self->group_blocks)
        return 0;
    const clf_fused_costs *c = clf_fused_costs_of(&gpu->device);
    double bytes = (double)(self->runs_offset - self->moments_offset);
    return c->merging * clf_cycle_seconds(gpu) + c->moment_traffic * clf_moving_seconds(gpu, bytes);
}

clf_status clf_merger_build(clf_gpu *gpu, clf_merger *self) {
    if (!self->group_blocks)
        return CLF_OK;
    CLF_TRY(clf_tc_kernel(gpu, "statistics", "merge", "merge_parts", &self->merge_parts));
    return clf_tc_kernel(gpu, "statistics", "merge", "merge_groups", &self->merge_groups);
}

clf_partials clf_merger_partials(const clf_merger *self, clf_buffer workspace) {
    clf_partials partials = self->parameters.partials;
    if (self->group_blocks)
        partials.moments = clf_address(clf_buffer_at(workspace, self->moments_offset));
    return partials;
}

clf_status clf_merger_run(clf_gpu *gpu, const clf_merger *self, const clf_operands *operands) {
    if (!self->group_blocks)
        return CLF_OK;
    clf_merging k = self->parameters;
    k.partials = clf_merger_partials(self, operands->workspace);
    k.runs = clf_address(clf_buffer_at(operands->workspace, self->runs_offset));
    clf_gpu_launch launch = {
        .blocks = {self->part_blocks, 1, 1},
        .threads = 32 * CLF_MERGING_WARPS,
        .shared_bytes = 32 * CLF_MERGING_WARPS * TOTAL_BYTES,
        .starts_early = true,
        .buffer_count = 2,
        .buffers = {operands->tensor[CLF_MEAN], operands->tensor[CLF_INVERSE_DEVIATION]},
        .parameters = &k,
        .parameter_bytes = sizeof k};
    CLF_TRY(gpu->ops->launch(gpu, self->merge_parts, &launch, operands->stream));
    launch.blocks[0] = self->group_blocks;
    return gpu->ops->launch(gpu, self->merge_groups, &launch, operands->stream);
}
