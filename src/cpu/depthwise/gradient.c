/* Runs a depthwise layer's weight gradient: sums each part's blocks, and then adds the parts. */
#include "cpu/depthwise/depthwise.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/parts.h"

typedef struct work {
    const clf_depthwise *self;
    const void *x, *dy;
    clf_output dw;
    float *partial_sums; /* [block of channels][part] */
} work;

static void add_block(const work *w, const clf_block *block, float *scratch, float *sums) {
    const clf_depthwise *s = w->self;
    const clf_problem *p = &s->nest.problem;
    clf_depthwise_args args = clf_depthwise_begin(s, block, w->x, scratch);
    const void *dy = w->dy;
    for (int loop = 0; loop < CLF_C; loop++)
        dy = clf_element(p->dtype, dy, block->start[loop] * s->nest.y[loop].to);
    if (s->y_in_place)
        args.out = (void *)dy;
    else
        clf_depthwise_stage(s, dy, &p->y, args.channels, block->count + CLF_O,
                            clf_depthwise_buffer(s, args.out_size[0], args.out_size[1]), args.out);
    clf_depthwise_set_pitches(&args, s->size[CLF_G]);
    clf_range layers = clf_depthwise_layers(s, block);
    for (int64_t layer = layers.begin; layer < layers.end; layer++) {
        args.gradient = sums + layer * p->filter[1] * p->filter[2] * args.weight_pitch;
        clf_depthwise_apply(s, &args);
        args.x = (const float *)args.x + args.x_layer;
    }
}

static void sum_part(const void *data, int64_t index, clf_worker *worker) {
    static const int loops[] = {CLF_LAYER, CLF_COLUMN, CLF_ROW, CLF_N, CLF_G};
    const work *w = data;
    const clf_depthwise *s = w->self;
    int64_t channel_blocks = clf_depthwise_channel_blocks(s);
    int64_t blocks = s->items / channel_blocks;
    int64_t channels = index % channel_blocks;
    int64_t part = index / channel_blocks;
    float *sums = w->partial_sums + (channels * s->parts + part) * clf_depthwise_block_weights(s);
    memset(sums, 0, (size_t)clf_depthwise_block_weights(s) * sizeof(float));
    for (int64_t i = blocks * part / s->parts; i < blocks * (part + 1) / s->parts; i++) {
        clf_block block = {.count[CLF_K] = 1};
        clf_cut_block(s->nest.total, s->size, loops, CLF_COUNT(loops), channels * blocks + i,
                      &block);
        add_block(w, &block, worker->scratch, sums);
    }
}

static void finish_channels(const void *data, int64_t channels, float *totals) {
    const work *w = data;
    clf_depthwise_finish_gradient(w->self, totals, channels * w->self->size[CLF_G], w->dw);
}

void clf_depthwise_run_gradient(const clf_depthwise *s, const clf_problem *problem,
                                const clf_operands *operands) {
    work w = {s, clf_address(operands->tensor[CLF_X]), clf_address(operands->tensor[CLF_Y]),
              clf_output_of(problem, operands), NULL};
    clf_job job = {.run = sum_part,
                   .data = &w,
                   .items = clf_depthwise_channel_blocks(s) * s->parts,
                   .threads = s->threads,
                   .math = problem->math,
                   .scratch_bytes = clf_depthwise_scratch_bytes(s),
                   .workspace = clf_address(operands->workspace)};
    w.partial_sums = clf_after_scratch(&job);
    clf_run_job(s->cpu, &job);
    clf_parts parts = {w.partial_sums,  clf_depthwise_channel_blocks(s),
                       s->parts,        clf_depthwise_block_weights(s),
                       finish_channels, &w};
    clf_join_parts(s->cpu, &parts, s->threads, job.math);
}
