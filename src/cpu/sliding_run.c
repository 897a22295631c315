/* Runs a depthwise layer's blocks through a sliding kernel. */
#include "base/arithmetic.h"
#include "cpu/parallel.h"
#include "cpu/sliding.h"

typedef struct work {
    const clf_sliding *self;
    clf_nest_tensors tensors;
} work;

static void fetch_weights(const work *w, int64_t first, clf_worker *worker, clf_slide *slide) {
    const clf_problem *p = &w->self->nest.problem;
    if (!p->packed && worker->memo != first)
        clf_sliding_stage_weights(w->self, w->tensors.w, first, slide->channels, worker->scratch);
    worker->memo = first;
    slide->weights = p->packed ? (const float *)w->tensors.w + first : worker->scratch;
    clf_sliding_set_pitches(slide, p->packed ? p->groups : slide->channels);
}

static void run_item(const void *data, int64_t item, clf_worker *worker) {
    static const int item_loops[2][5] = {{CLF_LAYER, CLF_COLUMN, CLF_ROW, CLF_G, CLF_N},
                                         {CLF_LAYER, CLF_G, CLF_COLUMN, CLF_ROW, CLF_N}};
    const work *w = data;
    const clf_sliding *s = w->self;
    const clf_problem *p = &s->nest.problem;
    clf_block block = {.count[CLF_K] = 1};
    clf_cut_block(s->nest.total, s->size, item_loops[p->x.group == 1 && s->members == 1], 5, item,
                  &block);
    clf_output output = clf_output_of_block(s->nest.y, &block, w->tensors.y);
    clf_slide slide =
        clf_sliding_begin(s, &block, w->tensors.x, worker->scratch + s->weight_floats);
    fetch_weights(w, block.start[CLF_G], worker, &slide);
    slide.weights +=
        clf_sliding_layers(s, &block).begin * p->filter[1] * p->filter[2] * slide.weight_pitch;
    if (s->y_in_place) {
        slide.out = output.out;
        slide.dtype = p->dtype;
        slide.bias = output.bias;
        slide.clamps = p->epilogue.activation != CLF_ACTIVATION_NONE;
        slide.bounds = clf_bounds_of(&p->epilogue);
    }
    clf_sliding_apply(s, &slide);
    int64_t pitch[CLF_C] = {[CLF_G] = slide.out_plane,
                            [CLF_ROW] = slide.out_pitch[0],
                            [CLF_COLUMN] = slide.out_pitch[1]};
    if (!s->y_in_place)
        clf_finish_block(s->cpu->kernels, s->nest.y, &block, pitch, slide.out, &output);
}

void clf_sliding_run(const clf_sliding *s, const clf_nest_tensors *tensors, void *workspace) {
    work w = {s, *tensors};
    clf_run_job(s->cpu, &(clf_job){.run = run_item,
                                   .data = &w,
                                   .items = s->items,
                                   .threads = s->threads,
                                   .math = s->nest.problem.math,
                                   .scratch_floats = clf_sliding_scratch_floats(s),
                                   .workspace = workspace});
}
