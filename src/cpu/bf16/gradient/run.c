/* Runs a weight gradient's plan: each item's boxes, and then the sum of the parts. */
#include "cpu/bf16/gradient/gradient.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/parts.h"

#include <string.h>

typedef struct run {
    const clf_bf16_gradient *plan;
    clf_nest_tensors tensors; /* w is dy */
    float *parts;             /* [block][panel][part] */
} run;

static clf_gradient_block block_at(const clf_bf16_gradient *plan, int64_t number) {
    const clf_problem *p = &plan->problem;
    int64_t across = clf_ceil_div(p->in_channels, plan->channels);
    int64_t down = clf_ceil_div(plan->total[CLF_PANELS], plan->size[CLF_PANELS]);
    int64_t filters = plan->size[CLF_PANELS] * CLF_BF16_PANEL;
    clf_gradient_block b = {.group = number / across / down,
                            .first_channel = number % across * plan->channels,
                            .first_filter = number / across % down * filters};
    b.channels = clf_min(plan->channels, p->in_channels - b.first_channel);
    b.filters = clf_min(filters, p->out_channels - b.first_filter);
    return b;
}

static clf_gradient_box box_at(const clf_bf16_gradient *plan, int64_t number) {
    clf_gradient_box box = {0};
    clf_bf16_cut(plan->total, plan->size, CLF_COLUMNS, number, box.start, box.count);
    clf_bf16_lay_box(plan, &box);
    return box;
}

/* A panel's sums have a row for each channel and tap, in the order that dw has them. */
typedef struct pitches {
    int64_t channel, tap;
} pitches;

static pitches pitches_of(const clf_bf16_gradient *plan) {
    return plan->problem.w.channel == 1
               ? (pitches){CLF_BF16_PANEL, plan->channels * CLF_BF16_PANEL}
               : (pitches){clf_volume(plan->problem.filter) * CLF_BF16_PANEL, CLF_BF16_PANEL};
}

/* dy's zeros would pass on a NaN or Inf that no output reads, so each step copies what is read. */
static void multiply_masked(const clf_bf16_kernels *kernels, const clf_tile_product *whole,
                            const clf_pixel_runs *runs) {
    _Alignas(64) uint16_t x[2][CLF_TILE_LANES * CLF_TILE_CHANNELS];
    const clf_tile_operand *left = &whole->left;
    clf_tile_product step = *whole;
    step.left =
        (clf_tile_operand){{x[0], left->tile[1] ? x[1] : NULL}, &(int32_t){0}, CLF_TILE_CHANNELS};
    step.steps = 1;
    for (int64_t i = 0; i < whole->steps; i++, step.right.offsets++, step.adds = true) {
        uint16_t mask[CLF_TILE_CHANNELS] = {0};
        for (const struct clf_pixel_run *r = runs[i].run; r < runs[i].run + runs[i].count; r++)
            memset(mask + r->first, 0xff, (size_t)r->count * sizeof *mask);
        for (int tile = 0; tile < 2 && left->tile[tile]; tile++) {
            const uint16_t *from = left->tile[tile] + left->offsets[i];
            for (int row = 0; row < CLF_TILE_LANES; row++, from += left->line_pitch)
                for (int j = 0; j < CLF_TILE_CHANNELS; j++)
                    x[tile][row * CLF_TILE_CHANNELS + j] = from[j] & mask[j];
        }
        kernels->multiply(&step);
    }
}

/* Takes the tiles of channels in pairs, with the taps varying fastest. */
static void multiply_panel(const clf_bf16_gradient *plan, const clf_gradient_scratch *s,
                           int64_t channels, bool masks, float *sums, clf_tile_product product) {
    int64_t taps = clf_volume(plan->problem.filter);
    int64_t left = clf_ceil_div(channels, CLF_TILE_LANES) * taps;
    pitches pitch = pitches_of(plan);
    product.pitch = pitch.channel;
    int held = 0;
    for (int64_t channel = 0; channel < channels; channel += CLF_TILE_LANES) {
        for (int64_t tap = 0; tap < taps; tap++) {
            product.left.tile[1] = NULL;
            product.left.tile[held] =
                (const uint16_t *)s->x + channel * product.left.line_pitch + s->taps[tap];
            product.sums[held++] = sums + channel * pitch.channel + tap * pitch.tap;
            if (--left && held < 2)
                continue;
            if (masks)
                multiply_masked(plan->cpu->bf16, &product, s->dy_runs);
            else
                plan->cpu->bf16->multiply(&product);
            held = 0;
        }
    }
}

static void finish_panel(const run *r, const clf_gradient_block *b, int64_t panel,
                         const float *sums) {
    const clf_bf16_gradient *plan = r->plan;
    const int64_t *filter = plan->problem.filter;
    pitches by = pitches_of(plan);
    int64_t pitch[CLF_C] = {by.channel,
                            0,
                            1,
                            filter[1] * filter[2] * by.tap,
                            filter[2] * by.tap,
                            plan->folded_taps > 1 ? plan->own_channels * by.channel : by.tap};
    int64_t first = panel * CLF_BF16_PANEL;
    clf_block block = {.start = {b->first_channel, b->group, b->first_filter + first},
                       .count = {b->channels / plan->folded_taps, 1,
                                 clf_min(CLF_BF16_PANEL, b->filters - first), filter[0], filter[1],
                                 filter[2] * plan->folded_taps}};
    clf_output output = clf_output_of_block(plan->dw, &block, r->tensors.y);
    clf_finish_block(plan->cpu->kernels, plan->dw, &block, pitch, sums, &output);
}

typedef struct fetchers {
    clf_fetcher x, dy;
} fetchers;

static void fetch_some(void *data) {
    fetchers *f = data;
    if (f->x.pace)
        clf_fetch(&f->x);
    if (f->dy.pace)
        clf_fetch(&f->dy);
}

/* Spreads a box's fetches over products like this one. */
static void fetch_box(const run *r, const clf_gradient_block *b, int64_t number,
                      const clf_tile_product *product) {
    const clf_problem *p = &r->plan->problem;
    clf_gradient_box box = box_at(r->plan, number);
    fetchers *f = product->chore_data;
    int64_t calls =
        clf_ceil_div(b->filters, CLF_BF16_PANEL) *
        clf_ceil_div(clf_ceil_div(b->channels, CLF_TILE_LANES) * clf_volume(p->filter), 2) *
        clf_chores_in(product->steps);
    int64_t x = b->group * p->x.group + b->first_channel * p->x.channel;
    int64_t dy = b->group * p->y.group + b->first_filter * p->y.channel;
    clf_bf16_fetch_inputs(
        p, p->filter[2] * r->plan->folded_taps,
        (clf_bf16_region){box.start, box.count, x, b->channels / r->plan->folded_taps},
        r->tensors.x, calls, &f->x);
    clf_bf16_fetch_outputs(p, (clf_bf16_region){box.start, box.count, dy, b->filters}, r->tensors.w,
                           calls, &f->dy);
}

static void run_item(const void *data, int64_t item, clf_worker *worker) {
    const run *r = data;
    const clf_bf16_gradient *plan = r->plan;
    clf_gradient_scratch s = clf_bf16_carve(plan, worker->scratch);
    int64_t number = item % plan->blocks, part = item / plan->blocks;
    clf_gradient_block block = block_at(plan, number);
    int64_t floats = clf_bf16_panel_floats(plan), panel_pitch = plan->parts * floats;
    float *sums = plan->parts > 1
                      ? r->parts + number * plan->size[CLF_PANELS] * panel_pitch + part * floats
                      : s.sums;
    int64_t first = plan->boxes * part / plan->parts, end = plan->boxes * (part + 1) / plan->parts;
    fetchers next = {0};
    clf_tile_product product = {
        .left = {.offsets = s.steps, .line_pitch = clf_bf16_row_lines(plan) * CLF_TILE_CHANNELS},
        .right = {.offsets = s.dy_steps, .line_pitch = CLF_TILE_CHANNELS},
        .chore = fetch_some,
        .chore_data = &next};
    for (int64_t i = first; i < end; i++) {
        clf_gradient_box box = box_at(plan, i);
        bool is_finite = clf_bf16_stage_x(plan, &block, &box, r->tensors.x, &s);
        product.steps = clf_bf16_stage_dy(plan, &block, &box, r->tensors.w, &s);
        product.adds = i > first;
        if (i + 1 < end)
            fetch_box(r, &block, i + 1, &product);
        for (int64_t panel = 0; panel * CLF_BF16_PANEL < block.filters; panel++) {
            float *own = sums + panel * panel_pitch;
            const clf_tile_line *dy = s.dy + panel * product.steps * CLF_BF16_PANEL;
            product.right.tile[0] = dy[0].half;
            product.right.tile[1] = block.filters - panel * CLF_BF16_PANEL > CLF_TILE_LANES
                                        ? dy[CLF_TILE_LANES].half
                                        : NULL;
            multiply_panel(plan, &s, block.channels, !is_finite, own, product);
            if (plan->parts == 1 && i + 1 == end)
                finish_panel(r, &block, panel, own);
        }
    }
}

static void finish_joined(const void *data, int64_t item, float *totals) {
    const run *r = data;
    clf_gradient_block block = block_at(r->plan, item / r->plan->size[CLF_PANELS]);
    int64_t panel = item % r->plan->size[CLF_PANELS];
    if (panel * CLF_BF16_PANEL < block.filters)
        finish_panel(r, &block, panel, totals);
}

void clf_bf16_gradient_run(const clf_bf16_gradient *plan, const clf_nest_tensors *tensors,
                           void *workspace) {
    run r = {plan, *tensors, NULL};
    clf_job job = {.run = run_item,
                   .data = &r,
                   .kernel = &plan->cpu->bf16->unit,
                   .items = plan->blocks * plan->parts,
                   .threads = plan->threads,
                   .math = plan->problem.math,
                   .scratch_bytes = clf_bf16_carve(plan, NULL).bytes,
                   .workspace = workspace};
    if (plan->parts > 1)
        r.parts = clf_after_scratch(&job);
    clf_run_job(plan->cpu, &job);
    clf_parts parts = {r.parts,       plan->blocks * plan->size[CLF_PANELS],
                       plan->parts,   clf_bf16_panel_floats(plan),
                       finish_joined, &r};
    if (plan->parts > 1)
        clf_join_parts(plan->cpu, &parts, plan->threads, job.math);
}
