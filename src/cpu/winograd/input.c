/* Takes a block's tiles out of x, and transforms them. */
#include "base/float_state.h"
#include "core/winograd.h"
#include "cpu/staging/kernels/contracts.h"
#include "cpu/winograd/strips.h"

typedef struct reader {
    const clf_winograd *plan;
    const clf_block *block;
    clf_strip_kernel *kernel;
    float *staged;
    run_of_tiles run;
    bool lacks_rows; /* the chunks at hand do */
} reader;

static int64_t position_of(const clf_winograd *plan, int axis, int64_t tile, int64_t chunk) {
    const clf_problem *p = &plan->nest.problem;
    return clf_comb_start(&plan->axis[axis].tiles, tile) * p->stride[axis] +
           clf_comb_start(&plan->axis[axis].chunks, chunk) * p->dilation[axis] - p->pad[axis];
}

/* The first tap from which a chunk would reach past the filter. */
static int64_t first_short_start(const clf_combs *chunks) {
    return chunks->extent - (chunks->teeth - 1) * chunks->phases;
}

static bool is_short(const clf_combs *chunks, int64_t chunk) {
    return clf_comb_start(chunks, chunk) >= first_short_start(chunks);
}

/* Transforms the run for each of the block's innermost chunks. The spatial side starts at `origin`.
 */
static void transform_chunks(const reader *r, clf_strip *strip, int64_t origin, float *to) {
    const clf_winograd *plan = r->plan;
    const clf_problem *p = &plan->nest.problem;
    int64_t first = r->block->start[CLF_T + 2];
    int64_t chunks = r->block->count[CLF_T + 2];
    int64_t channels = r->block->count[CLF_C];
    strip->tile_pitch = plan->input_pitch * (plan->vectors_of_batch ? channels : 1);
    if (plan->vectors_of_batch)
        follow_combs(strip, &plan->axis[2].chunks, first, chunks, p->dilation[2]);
    else
        follow_combs(strip, &plan->axis[2].tiles, r->run.tile[2], r->run.count, p->stride[2]);
    for (int64_t i = 0; i < (plan->vectors_of_batch ? 1 : chunks); i++) {
        strip->position = position_of(plan, 2, r->run.tile[2], first + i) - origin;
        strip->transformed = to + i * channels;
        strip->window_end = plan->vectors_of_batch ? INT64_MAX
                                                   : position_of(plan, 2, 0, first + i) +
                                                         p->out[2] * p->stride[2] - origin;
        if (r->lacks_rows)
            strip->short_from = INT64_MIN;
        else if (plan->vectors_of_batch)
            strip->short_from = position_of(plan, 2, r->run.tile[2], 0) - origin +
                                first_short_start(&plan->axis[2].chunks) * p->dilation[2];
        else
            strip->short_from = is_short(&plan->axis[2].chunks, first + i) ? INT64_MIN : INT64_MAX;
        r->kernel(strip);
    }
}

/* Of staged channels from the block's `lane` on. The kernel reads its tables in whole vectors. */
static void apply_prologue(const reader *r, int64_t lane, int64_t channels, int64_t pixels) {
    const clf_winograd *plan = r->plan;
    const clf_conv_desc *conv = plan->choice.fused;
    int64_t entry = r->run.image * conv->in_channels + r->block->start[CLF_G] * plan->total[CLF_C] +
                    r->block->start[CLF_C] + lane;
    float scale[STAGED_LANES] = {0}, shift[STAGED_LANES] = {0};
    if (plan->scale)
        memcpy(scale, plan->scale + entry, (size_t)channels * sizeof *scale);
    if (plan->shift)
        memcpy(shift, plan->shift + entry, (size_t)channels * sizeof *shift);
    clf_epilogue how = {.activation = conv->input_activation,
                        .negative_slope = conv->input_negative_slope};
    /* The check would not see a subnormal that was flushed before it was scaled. */
    clf_float_state flushing = clf_float_state_enter(false);
    plan->cpu->kernels->prologue(&(clf_prologue){r->staged, pixels, channels, STAGED_LANES, true,
                                                 plan->scale ? scale : NULL,
                                                 plan->shift ? shift : NULL, .activation = &how});
    clf_float_state_restore(flushing);
}

static void read_staged(const reader *r, clf_strip strip, int64_t lane_stride, float *to) {
    const clf_winograd *plan = r->plan;
    const clf_block *block = r->block;
    int64_t first_chunk = block->start[CLF_T + 2];
    int64_t begin = clf_max(0, position_of(plan, 2, r->run.tile[2], first_chunk));
    int64_t last = position_of(plan, 2, r->run.tile[2] + r->run.count - 1,
                               first_chunk + block->count[CLF_T + 2] - 1) +
                   (strip.points[1] - 1) * strip.spacing;
    int64_t width = clf_max(0, clf_min(last + 1, strip.width) - begin);
    int64_t rows = strip.end_row - strip.first_row;
    clf_strip staged = strip;
    staged.dtype = CLF_FLOAT32;
    staged.spatial = r->staged;
    staged.width = width;
    staged.pixel_pitch = STAGED_LANES;
    staged.row_pitch = width * STAGED_LANES;
    /* Last first: a last vector spills over the start of the next chunk, which is written later. */
    for (int64_t lane = (strip.channels - 1) / STAGED_LANES * STAGED_LANES; lane >= 0;
         lane -= STAGED_LANES) {
        staged.channels = clf_min(STAGED_LANES, strip.channels - lane);
        if (rows > 0 && width > 0) {
            clf_copy copy = {0};
            clf_copy_add(&copy, (clf_dim){staged.channels, lane_stride, 1, 0, 0});
            clf_copy_add(&copy, (clf_dim){width, strip.pixel_pitch, STAGED_LANES, 0, 0});
            clf_copy_add(&copy, (clf_dim){rows, strip.row_pitch, staged.row_pitch, 0, 0});
            clf_copy_stage(plan->cpu->kernels, &copy, strip.dtype,
                           clf_element(strip.dtype, strip.spatial,
                                       lane * lane_stride + begin * strip.pixel_pitch),
                           r->staged);
            if (clf_winograd_has_prologue(plan))
                apply_prologue(r, lane, staged.channels, rows * width);
        }
        transform_chunks(r, &staged, begin, to + lane);
    }
}

/* One run, for each of the block's chunks along the two outer axes. */
static void read_run(reader *r, const void *x, float *to) {
    const clf_winograd *plan = r->plan;
    const clf_problem *p = &plan->nest.problem;
    const int64_t *start = r->block->start + CLF_T;
    const int64_t *count = r->block->count + CLF_T;
    int lane_loop = plan->vectors_of_batch ? CLF_N : CLF_C;
    int64_t line_pitch =
        count[2] * r->block->count[CLF_C] * (plan->vectors_of_batch ? plan->input_pitch : 1);
    clf_strip strip = {.points = {plan->axis[1].points, plan->axis[2].points},
                       .size = {(int)plan->axis[1].chunks.teeth, (int)plan->axis[2].chunks.teeth},
                       .outputs = {outputs_in_tile(plan, 1, r->run.tile[1]),
                                   plan->vectors_of_batch ? outputs_in_tile(plan, 2, r->run.tile[2])
                                                          : (int)plan->axis[2].tiles.teeth},
                       .peak_penalty = clf_winograd_peak_penalty(p),
                       .channels = r->block->count[lane_loop],
                       .dtype = p->dtype,
                       .row_pitch = plan->axis[1].spacing * p->x.axis[1],
                       .pixel_pitch = p->x.axis[2],
                       .spacing = plan->axis[2].spacing,
                       .width = p->in[2],
                       .point_pitch = plan->input_point_pitch};
    for (int64_t line = 0; line < count[0] * count[1]; line++, to += line_pitch) {
        int64_t plane = position_of(plan, 0, r->run.tile[0], start[0] + line / count[1]);
        int64_t row = position_of(plan, 1, r->run.tile[1], start[1] + line % count[1]);
        clf_range rows = clf_range_inside(row, plan->axis[1].spacing, strip.points[0], p->in[1]);
        bool exists = plane >= 0 && plane < p->in[0] && rows.end > rows.begin;
        int64_t offset = plane * p->x.axis[0] + row * p->x.axis[1] + rows.begin * strip.row_pitch;
        r->lacks_rows = is_short(&plan->axis[1].chunks, start[1] + line % count[1]);
        strip.first_row = exists ? (int)rows.begin : 0;
        strip.end_row = exists ? (int)rows.end : 0;
        strip.spatial = (void *)clf_element(p->dtype, x, exists ? offset : 0);
        if (plan->reads_in_place)
            transform_chunks(r, &strip, 0, to);
        else
            read_staged(r, strip, plan->nest.x[lane_loop], to);
    }
}

void clf_winograd_read(const clf_winograd *plan, const clf_block *block, const void *x,
                       clf_strip_kernel *kernel, float *staged, float *inputs) {
    const int64_t *stride = plan->nest.x;
    clf_dtype dtype = plan->nest.problem.dtype;
    reader r = {.plan = plan, .block = block, .kernel = kernel};
    r.staged = staged;
    x = clf_element(dtype, x,
                    block->start[CLF_G] * stride[CLF_G] + block->start[CLF_C] * stride[CLF_C]);
    int64_t lines = block->count[plan->vectors_of_batch ? CLF_C : CLF_N];
    for (int64_t line = 0; line < lines; line += r.run.count) {
        r.run = run_at(plan, block, plan->vectors_of_batch ? 0 : line);
        int64_t offset =
            r.run.image * stride[CLF_N] + (plan->vectors_of_batch ? line * stride[CLF_C] : 0);
        read_run(&r, clf_element(dtype, x, offset), inputs + line * plan->input_pitch);
    }
}

/* What the block's first run reads. */
clf_prefetch clf_winograd_input_prefetch(const clf_winograd *plan, const clf_block *block,
                                         const void *x) {
    run_of_tiles run = run_at(plan, block, 0);
    clf_block box = *block;
    box.start[CLF_N] = run.image;
    box.count[CLF_N] = 1;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        box.start[CLF_O + axis] = run.tile[axis];
        box.count[CLF_O + axis] = axis == 2 ? run.count : 1;
        clf_combs_to_indices(&plan->axis[axis].tiles, CLF_O + axis, &box);
        clf_combs_to_indices(&plan->axis[axis].chunks, CLF_T + axis, &box);
    }
    const clf_problem *p = &plan->nest.problem;
    return clf_prefetch_block(p->dtype, x, clf_padding_offset(p), plan->nest.x, &box);
}
