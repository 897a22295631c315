/* The sizes of what a weight gradient's plan stages. */
#include "cpu/bf16/gradient/gradient.h"
#include "cpu/shared/parallel.h"

void clf_bf16_lay_box(const clf_bf16_gradient *plan, clf_gradient_box *box) {
    const clf_bf16_axis *a = plan->planes.axis;
    box->row_pitch = box->count[CLF_COLUMNS] + a[2].halo;
    box->slice_pitch = (box->count[CLF_ROWS] + a[1].halo) * box->row_pitch;
    /* After a halo a step may start anywhere, and the last reach past the end. */
    box->lines = clf_ceil_div(box->count[CLF_SLICES] * box->slice_pitch, CLF_TILE_CHANNELS) +
                 (a[1].halo || a[2].halo);
}

static int64_t block_floats(const clf_bf16_gradient *plan) {
    return plan->size[CLF_PANELS] * clf_bf16_panel_floats(plan);
}

/* Without memory, it only counts the bytes. */
clf_gradient_scratch clf_bf16_carve(const clf_bf16_gradient *plan, void *memory) {
    clf_gradient_scratch s = {0};
    /* Each folded tap writes whole tiles, over which the next then writes. */
    int64_t rows = plan->channels + (plan->folded_taps > 1) * CLF_TILE_LANES;
    int64_t dy_lines = plan->size[CLF_PANELS] * plan->most_steps * CLF_BF16_PANEL;
    s.x = clf_bf16_take(memory, &s.bytes, rows * clf_bf16_row_lines(plan), sizeof *s.x);
    s.dy = clf_bf16_take(memory, &s.bytes, dy_lines, sizeof *s.dy);
    s.sums =
        clf_bf16_take(memory, &s.bytes, plan->parts > 1 ? 0 : block_floats(plan), sizeof *s.sums);
    s.x_runs = clf_bf16_take(memory, &s.bytes, plan->plane_lines, sizeof *s.x_runs);
    s.dy_runs = clf_bf16_take(memory, &s.bytes, plan->most_steps, sizeof *s.dy_runs);
    s.taps = clf_bf16_take(memory, &s.bytes, clf_volume(plan->problem.filter), sizeof *s.taps);
    s.steps = clf_bf16_take(memory, &s.bytes, plan->most_steps, sizeof *s.steps);
    s.dy_steps = clf_bf16_take(memory, &s.bytes, plan->most_steps, sizeof *s.dy_steps);
    return s;
}

/* The threads' scratch, and then the parts. */
size_t clf_bf16_gradient_workspace(const clf_bf16_gradient *plan) {
    int64_t floats = plan->parts > 1 ? plan->blocks * plan->parts * block_floats(plan) : 0;
    return clf_scratch_workspace(plan->threads, clf_bf16_carve(plan, NULL).bytes) +
           (size_t)floats * sizeof(float);
}
