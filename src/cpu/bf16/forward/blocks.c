/* Lists where each step finds its tiles, and where the lanes of a box's tiles belong in y. */
#include "cpu/bf16/forward/forward.h"

void clf_bf16_list_steps(const clf_bf16 *plan, const clf_bf16_scratch *s) {
    int64_t block_pitch = clf_bf16_stages_pixels(plan) ? plan->block_pitch : CLF_TILE_CHANNELS;
    for (const clf_bf16_phase *p = plan->phases; p < plan->phases + plan->phase_count; p++) {
        int32_t *pixels = s->pixel_offsets + p->taps_before * plan->channel_blocks;
        clf_bf16_list_taps(&plan->planes, p->first, p->filter, plan->row_pitch, plan->plane_pitch,
                           pixels);
        for (int64_t tap = 0; tap < p->taps; tap++)
            pixels[tap] *= (int32_t)clf_lane_pitch(plan->choice.turns_pixels);
        for (int64_t step = p->taps; step < plan->channel_blocks * p->taps; step++)
            pixels[step] = pixels[step - p->taps] + (int32_t)block_pitch;
    }
    int64_t filters = plan->weights_ready || clf_bf16_stages_weights(plan) ? CLF_BF16_PANEL : 1;
    for (int64_t step = 0; step < plan->chunk_blocks * plan->most_taps; step++)
        s->weight_offsets[step] = (int32_t)(step * filters * CLF_TILE_CHANNELS);
}

static void add_run(const clf_problem *p, clf_bf16_block *block, clf_output_run run) {
    block->lanes |= ((1U << run.count) - 1) << run.first;
    if (block->run_count) {
        clf_output_run *last = &block->runs[block->run_count - 1];
        if (last->first + last->count == run.first &&
            last->to + last->count * p->y.axis[2] == run.to &&
            last->residual + last->count * p->residual.axis[2] == run.residual) {
            last->count += run.count;
            return;
        }
    }
    block->runs[block->run_count++] = run;
}

typedef struct listing {
    const clf_bf16 *plan;
    const clf_bf16_item *item;
    const clf_bf16_scratch *s;
    const uint16_t *x;  /* at the box's first image */
    int64_t tiles, end; /* the second is the position after the last tile */
} listing;

/* A tile that is read in place ends with the tensor's row at the latest. */
static void add_tile(listing *l, int64_t slice, int64_t column, int64_t position) {
    const clf_bf16 *plan = l->plan;
    const clf_problem *p = &plan->problem;
    clf_bf16_block *block = &l->s->blocks[l->tiles / 2];
    if (l->tiles % 2 == 0)
        *block =
            (clf_bf16_block){.runs = l->tiles ? block[-1].runs + block[-1].run_count : l->s->runs};
    if (clf_bf16_stages_pixels(plan)) {
        block->tile[l->tiles % 2] =
            l->s->box + position * clf_lane_pitch(plan->choice.turns_pixels);
    } else {
        column += l->item->start[CLF_COLUMNS];
        int64_t back = clf_max(0, column + CLF_TILE_LANES - p->out[2]);
        block->tile[l->tiles % 2] =
            l->x + slice * p->x.outer + (column - back) * p->stride[2] * p->x.axis[2];
        position -= back;
    }
    l->tiles++;
    l->end = position + CLF_TILE_LANES;
}

/* Each tile starts at the first output that those before it leave. */
void clf_bf16_list_blocks(const clf_bf16 *plan, const clf_bf16_item *item, const uint16_t *x,
                          const clf_bf16_scratch *s) {
    const clf_problem *p = &plan->problem;
    const clf_strides *y = &p->y, *r = &p->residual;
    int64_t first = item->start[CLF_SLICES];
    listing l = {plan, item, s, x + item->group * p->x.group + first / p->out[0] * p->x.outer,
                 0,    0};
    for (int64_t i = 0; i < item->count[CLF_SLICES]; i++) {
        int64_t to = clf_bf16_slice_offset(p, y, first + i) - clf_bf16_slice_offset(p, y, first);
        int64_t residual =
            clf_bf16_slice_offset(p, r, first + i) - clf_bf16_slice_offset(p, r, first);
        for (int64_t row = 0; row < item->count[CLF_ROWS]; row++) {
            for (int64_t done = 0, taken; done < item->count[CLF_COLUMNS]; done += taken) {
                int64_t position = i * plan->slice_pitch + row * plan->row_pitch + done;
                if (position >= l.end)
                    add_tile(&l, i, done, position);
                taken = clf_min(item->count[CLF_COLUMNS] - done, l.end - position);
                int64_t lane = (2 - l.tiles % 2) * CLF_TILE_LANES - (l.end - position);
                add_run(p, &s->blocks[(l.tiles - 1) / 2],
                        (clf_output_run){to + row * y->axis[1] + done * y->axis[2],
                                         residual + row * r->axis[1] + done * r->axis[2],
                                         (int32_t)lane, (int32_t)taken});
            }
        }
    }
    *s->block_count = clf_ceil_div(l.tiles, 2);
}
