/* Lays the weights out as tiles. A panel is [phase][block of channels][tap][two tiles]. */
#include "cpu/bf16/forward/forward.h"
#include "cpu/shared/parallel.h"

#include <string.h>

static int64_t filters_of(const clf_bf16 *plan, const clf_bf16_chunk *c) {
    return clf_min(CLF_BF16_PANEL, plan->problem.out_channels - c->panel * CLF_BF16_PANEL);
}

static int64_t channels_of(const clf_bf16 *plan, const clf_bf16_chunk *c) {
    return clf_min(c->blocks * CLF_TILE_CHANNELS,
                   plan->problem.in_channels - c->first_block * CLF_TILE_CHANNELS);
}

/* With folded taps, that of the panel. */
static int64_t raw_offset(const clf_bf16 *plan, const clf_bf16_chunk *c) {
    const clf_strides *w = &plan->problem.w;
    return c->phase->w + c->group * w->group + c->panel * CLF_BF16_PANEL * w->outer +
           (plan->choice.folds ? 0 : c->first_block * CLF_TILE_CHANNELS * w->channel);
}

static int64_t tiled_offset(const clf_bf16 *plan, const clf_bf16_chunk *c) {
    int64_t panel = c->group * plan->total[CLF_PANELS] + c->panel;
    return panel * clf_bf16_panel_halves(plan) +
           clf_bf16_first_step(plan, c) * CLF_BF16_STEP_HALVES;
}

static void stage_dense_filters(const clf_bf16 *plan, const clf_tiling *whole) {
    clf_tiling t = *whole;
    t.row_pitch = CLF_BF16_STEP_HALVES;
    for (int64_t lane = 0; lane < whole->lanes; lane += CLF_TILE_LANES) {
        t.lanes = clf_min(CLF_TILE_LANES, whole->lanes - lane);
        t.to = whole->to + lane * clf_lane_pitch(t.turns);
        for (int64_t c = 0; c < whole->channels; c += CLF_TILE_CHANNELS, t.to += t.block_pitch) {
            t.from = whole->from + lane * t.lane_stride + c * t.channel_stride;
            t.channels = clf_min(CLF_TILE_CHANNELS, whole->channels - c);
            plan->cpu->bf16->tile_filters(&t);
        }
    }
}

static void stage_taps(const clf_bf16 *plan, const int64_t *filter, const int64_t *stride,
                       clf_tiling t) {
    const uint16_t *from = t.from;
    t.rows = filter[2];
    t.row_stride = stride[2];
    t.row_pitch = CLF_BF16_STEP_HALVES;
    for (int64_t i = 0; i < filter[0]; i++) {
        for (int64_t j = 0; j < filter[1]; j++, t.to += t.rows * CLF_BF16_STEP_HALVES) {
            t.from = from + i * stride[0] + j * stride[1];
            plan->cpu->bf16->tile(&t);
        }
    }
}

/* Backward-data's filters lie with their taps between them. Each element gets a line, and each tap
 * then takes its own. */
static void stage_interleaved_filters(const clf_bf16 *plan, const int64_t *filter,
                                      const clf_tiling *whole) {
    _Alignas(64) clf_tile_line lines[CLF_TILE_LANES * CLF_MOST_DENSE_TAPS];
    const int64_t *axis = plan->problem.w.axis;
    int64_t stride[CLF_AXES], lowest = 0, span = 1;
    for (int i = 0; i < CLF_AXES; i++) {
        stride[i] = axis[i] * CLF_TILE_CHANNELS;
        lowest += clf_min(0, (filter[i] - 1) * axis[i]);
        span += (filter[i] - 1) * clf_abs(axis[i]);
    }
    clf_tiling all = {
        .rows = 1, .lane_stride = 1, .channel_stride = whole->channel_stride, .to = lines->half};
    clf_tiling t = *whole;
    t.from = lines[-lowest].half;
    t.lane_stride = whole->lane_stride * CLF_TILE_CHANNELS;
    t.channel_stride = 1;
    t.channels = CLF_TILE_CHANNELS;
    for (int64_t c = 0; c < whole->channels; c += CLF_TILE_CHANNELS) {
        for (int64_t lane = 0; lane < whole->lanes; lane += CLF_TILE_LANES) {
            t.lanes = clf_min(CLF_TILE_LANES, whole->lanes - lane);
            t.to =
                whole->to + c / CLF_TILE_CHANNELS * t.block_pitch + lane * clf_lane_pitch(t.turns);
            all.from = whole->from + c * all.channel_stride + lane * whole->lane_stride + lowest;
            all.lanes = (t.lanes - 1) * whole->lane_stride + span;
            all.channels = clf_min(CLF_TILE_CHANNELS, whole->channels - c);
            plan->cpu->bf16->tile(&all);
            stage_taps(plan, filter, stride, t);
        }
    }
}

static void stage_chunk(const clf_bf16 *plan, const clf_bf16_chunk *c, const uint16_t *w,
                        uint16_t *to) {
    const clf_problem *p = &plan->problem;
    if (!c->phase->taps)
        return;
    clf_tiling t = {.from = w + raw_offset(plan, c),
                    .lanes = filters_of(plan, c),
                    .channels = channels_of(plan, c),
                    .lane_stride = p->w.outer,
                    .channel_stride = p->w.channel,
                    .turns = !plan->choice.turns_pixels,
                    .block_pitch = c->phase->taps * CLF_BF16_STEP_HALVES,
                    .line_pitch = 2 * CLF_BF16_PANEL};
    t.to = to;
    if (t.lanes < CLF_BF16_PANEL)
        memset(to, 0, (size_t)(c->blocks * t.block_pitch) * sizeof *to);
    int64_t offsets[CLF_BF16_MOST_FOLDED], first = c->first_block * CLF_TILE_CHANNELS;
    if (plan->choice.folds && p->w.channel == 1 && p->w.axis[2] == plan->channels) {
        t.from += first;
    } else if (plan->choice.folds) {
        for (int64_t tap = 0; tap < plan->folded_taps; tap++)
            for (int64_t i = 0; i < plan->channels; i++)
                offsets[tap * plan->channels + i] = i * p->w.channel + tap * p->w.axis[2];
        t.channel_offsets = offsets + first;
    }
    if (plan->has_dense_filters)
        stage_dense_filters(plan, &t);
    else if (plan->has_interleaved_filters)
        stage_interleaved_filters(plan, c->phase->filter, &t);
    else
        stage_taps(plan, c->phase->filter, p->w.axis, t);
}

clf_tile_operand clf_bf16_take_chunk(const clf_bf16 *plan, const clf_bf16_chunk *c,
                                     const uint16_t *w, uint16_t *room) {
    bool turns = !plan->choice.turns_pixels;
    clf_tile_operand o = {.line_pitch = turns ? 2 * CLF_BF16_PANEL : CLF_TILE_CHANNELS};
    if (plan->weights_ready) {
        o.tile[0] = w + tiled_offset(plan, c);
    } else if (clf_bf16_stages_weights(plan)) {
        stage_chunk(plan, c, w, room);
        o.tile[0] = room;
    } else {
        o.tile[0] = w + raw_offset(plan, c);
        o.line_pitch = plan->problem.w.outer;
    }
    if (filters_of(plan, c) > CLF_TILE_LANES)
        o.tile[1] = o.tile[0] + CLF_TILE_LANES * (turns ? 2 : o.line_pitch);
    return o;
}

void clf_bf16_fetch_chunk(const clf_bf16 *plan, const clf_bf16_chunk *c, const uint16_t *w,
                          int64_t calls, clf_fetcher *fetcher) {
    const clf_problem *p = &plan->problem;
    if (plan->weights_ready) {
        clf_extent all = {c->blocks * c->phase->taps * CLF_BF16_STEP_HALVES, 1};
        clf_fetcher_start(fetcher, w, tiled_offset(plan, c), &all, 1, calls);
        return;
    }
    clf_extent dim[] = {{filters_of(plan, c), p->w.outer},
                        {plan->choice.folds ? plan->channels : channels_of(plan, c), p->w.channel},
                        {c->phase->filter[0], p->w.axis[0]},
                        {c->phase->filter[1], p->w.axis[1]},
                        {c->phase->filter[2] * plan->folded_taps, p->w.axis[2]}};
    clf_fetcher_start(fetcher, w, raw_offset(plan, c), dim, CLF_COUNT(dim), calls);
}

typedef struct packing {
    const clf_bf16 *plan;
    const uint16_t *w;
    uint16_t *packed;
} packing;

static void pack_panel(const void *data, int64_t item, clf_worker *worker) {
    (void)worker;
    const packing *p = data;
    int64_t panels = p->plan->total[CLF_PANELS];
    for (int64_t i = 0; i < p->plan->phase_count; i++) {
        clf_bf16_chunk c = {&p->plan->phases[i], item / panels, item % panels, 0,
                            p->plan->channel_blocks};
        stage_chunk(p->plan, &c, p->w, p->packed + tiled_offset(p->plan, &c));
    }
}

void clf_bf16_pack(const void *self, const void *w, void *packed) {
    const clf_bf16 *plan = self;
    packing work = {plan, w, packed};
    clf_run_job(plan->cpu, &(clf_job){.run = pack_panel,
                                      .data = &work,
                                      .items = plan->problem.groups * plan->total[CLF_PANELS],
                                      .threads = plan->threads});
}
