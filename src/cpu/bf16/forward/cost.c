/* Estimates a forward plan, and chooses its box. */
#include "cpu/bf16/cost.h"
#include "cpu/bf16/forward/forward.h"

enum { MOST_POSITIONS = 4096 };

/* What no choice of box changes. */
typedef struct rates {
    const bf16_costs *c;
    double input_tile, panel; /* cycles to make */
    double step, finish;      /* of a whole block */
} rates;

static double tile_cycles(const bf16_costs *c, int64_t lane_stride, int64_t channel_stride,
                          bool turns) {
    if (channel_stride == 1)
        return c->copied_tile + turns * c->transposed_tile;
    return (lane_stride == 1 || lane_stride == 2 ? c->paired_tile : c->gathered_tile) +
           !turns * c->transposed_tile;
}

static double input_tile_cycles(const clf_bf16 *plan, const bf16_costs *c) {
    const clf_problem *p = &plan->problem;
    bool turns = plan->choice.turns_pixels;
    if (!plan->choice.folds)
        return clf_bf16_stages_pixels(plan) *
               tile_cycles(c, p->stride[2] * p->x.axis[2], p->x.channel, turns);
    return c->copied_tile + tile_cycles(c, p->stride[2], clf_bf16_folds_densely(plan), turns);
}

static double finish_cycles(const clf_bf16 *plan, const bf16_costs *c) {
    const clf_problem *p = &plan->problem;
    bool by_filter = clf_bf16_writes_by_filter(plan);
    int64_t stride = by_filter ? p->y.axis[2] : p->y.channel;
    double runs = by_filter && p->out[1] > 1 ? CLF_BF16_PANEL / (double)p->out[2] : 0;
    double share = (double)p->out_channels / (double)(plan->total[CLF_PANELS] * CLF_BF16_PANEL);
    return share * (c->finish + runs * c->finished_run +
                    (by_filter != plan->choice.turns_pixels) * c->transposed_sums +
                    (stride == 2                ? c->finish
                     : stride > 2 || stride < 0 ? 2 * c->gathered_tile
                                                : 0));
}

/* How many tiles' time so many `lanes` take, which lie in `tiles`. Vectors skip idle left lanes. */
static double paid_tiles(const clf_cpu *cpu, bool is_left, int64_t lanes, int64_t tiles) {
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    if (cpu->bf16->has_tile_registers)
        return (double)tiles + c->lone_tile * (double)(tiles % 2);
    if (!is_left)
        return (double)tiles + c->lone_vector * (double)(tiles % 2);
    return ((double)lanes + c->last_rows * (lanes % CLF_BF16_PANEL != 0)) / CLF_TILE_LANES;
}

static rates rates_of(const clf_bf16 *plan) {
    const clf_cpu *cpu = plan->cpu;
    const clf_problem *p = &plan->problem;
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    bool turns = plan->choice.turns_pixels;
    double filters =
        plan->has_dense_filters ? 2 * c->copied_tile + (1 + turns) * c->transposed_tile
        : plan->has_interleaved_filters
            ? (double)plan->phase_count * tile_cycles(c, 1, 0, false) + tile_cycles(c, 0, 1, !turns)
            : tile_cycles(c, p->w.outer, p->w.channel, !turns);
    bool is_split = turns && (plan->planes.axis[1].halo || plan->planes.axis[2].halo);
    double step = clf_bf16_step_cycles(cpu);
    if (cpu->bf16->has_tile_registers)
        step += is_split * c->split_step + plan->choice.in_place * c->step_in_place;
    else
        step *= (double)p->in_channels / (double)(plan->channel_blocks * CLF_TILE_CHANNELS);
    double tiles =
        paid_tiles(cpu, turns, p->out_channels, clf_ceil_div(p->out_channels, CLF_TILE_LANES));
    return (rates){c, input_tile_cycles(plan, c),
                   2 * filters * (double)(plan->channel_blocks * plan->taps),
                   step * tiles / (2 * (double)plan->total[CLF_PANELS]), finish_cycles(plan, c)};
}

/* What an item costs, in cycles of work and of waiting for memory. */
typedef struct box_costs {
    double staging, input;
    double products, weights, outputs; /* for each panel */
    double output_ends;                /* of the runs that all its panels write together */
    double fill;                       /* of a mean box */
} box_costs;

/* How many lines a channel's part of a box costs beyond its own, since each run begins afresh. */
static double run_ends(const clf_bf16 *plan, double rows) {
    bool is_cut = plan->cuts[CLF_COLUMNS] > 1, is_whole = !is_cut && plan->cuts[CLF_ROWS] == 1;
    return (double)plan->size[CLF_SLICES] * (is_cut ? rows : !is_whole);
}

static double staging_cycles(const clf_bf16 *plan, const rates *r, double width, double height) {
    const bf16_costs *c = r->c;
    double row = width / CLF_TILE_LANES * r->input_tile;
    if (clf_bf16_stages_pixels(plan) && plan->problem.x.channel != 1)
        row += plan->choice.turns_pixels ? c->turned_row : c->row;
    return c->item + (double)(plan->planes.count * plan->size[CLF_SLICES]) *
                         (c->slice + (double)plan->channel_blocks * height * row);
}

static double product_cycles(const clf_bf16 *plan, const rates *r, double input_lines) {
    const bf16_costs *c = r->c;
    double tiles = (double)plan->most_tiles, lone = (double)(plan->most_tiles % 2);
    double chunks = (double)clf_ceil_div(plan->channel_blocks, plan->chunk_blocks);
    double held = (double)(clf_bf16_stages_pixels(plan) * plan->channel_blocks * plan->block_pitch +
                           2 * clf_bf16_chunk_halves(plan)) *
                      sizeof(uint16_t) +
                  input_lines * LINE_BYTES;
    double step = r->step + clf_bf16_spill_cycles(plan->cpu, held);
    int64_t pixels = plan->size[CLF_SLICES] * plan->size[CLF_ROWS] * plan->size[CLF_COLUMNS];
    double paid = paid_tiles(plan->cpu, !plan->choice.turns_pixels, pixels, plan->most_tiles);
    return paid / 2 * (double)(plan->channel_blocks * plan->taps) * step +
           (double)plan->phase_count *
               ((tiles + lone) / 2 * (chunks * c->block + r->finish) + chunks * c->chunk) +
           clf_bf16_stages_weights(plan) * r->panel;
}

static box_costs costs_of_box(const clf_bf16 *plan, const rates *r) {
    const clf_problem *p = &plan->problem;
    const int64_t *size = plan->size, *total = plan->total;
    const bf16_costs *c = r->c;
    double width = (double)(size[CLF_COLUMNS] + plan->planes.axis[2].halo);
    double height = (double)(size[CLF_ROWS] + plan->planes.axis[1].halo);
    double pixels = (double)(size[CLF_SLICES] * size[CLF_ROWS] * size[CLF_COLUMNS]);
    double inputs =
        (double)size[CLF_SLICES] * height * width * (plan->choice.folds ? (double)p->stride[2] : 1);
    double input_lines =
        (double)(plan->planes.count * plan->channels) *
        (inputs / CLF_TILE_CHANNELS + (p->x.channel != 1) * c->input_run * run_ends(plan, height));
    double output_lines = (double)(plan->phase_count * clf_min(p->out_channels, CLF_BF16_PANEL)) *
                          (pixels / CLF_TILE_CHANNELS + (p->y.channel != 1) * c->output_run *
                                                            run_ends(plan, (double)size[CLF_ROWS]));
    double boxes =
        (double)(plan->cuts[CLF_SLICES] * plan->cuts[CLF_ROWS] * plan->cuts[CLF_COLUMNS]);
    return (box_costs){
        .staging = staging_cycles(plan, r, width, height),
        .input = input_lines * c->input_line,
        .products = product_cycles(plan, r, input_lines),
        .weights = (double)clf_bf16_panel_halves(plan) / CLF_TILE_CHANNELS * c->weight_line,
        .outputs = output_lines * c->output_line,
        .output_ends = (p->y.channel == 1) * (double)plan->phase_count * pixels * c->pixel_end,
        .fill = (double)total[CLF_SLICES] * (double)(total[CLF_ROWS] * total[CLF_COLUMNS]) /
                (boxes * pixels)};
}

/* A thread keeps a box for its next item, and small weights for all. Where cores are shared,
 * multiplying hides next to nothing, so the costs add up. */
static clf_thread_schedule schedule(const clf_bf16 *plan, const box_costs *b, int64_t boxes,
                                    int64_t panels) {
    const clf_cpu *cpu = plan->cpu;
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    int64_t cuts = clf_ceil_div(plan->total[CLF_PANELS], panels), items = boxes * cuts;
    double rounds = clf_fmax(1, (double)items / cpu->device.threads);
    double stagings = clf_fmin(1, 1 / (double)cuts + c->restaging / rounds);
    stagings = clf_fmax(stagings, 1 / rounds);
    double own_boxes = clf_fmax(1, rounds / (double)cuts);
    bool stay = (double)clf_bf16_weight_bytes(plan) < c->usable_cache * (double)cpu->level2_bytes;
    double weights = (double)panels * b->weights / (stay ? own_boxes : 1);
    double item = c->visit + stagings * (b->staging + b->input) + weights +
                  (double)panels * (b->products + b->outputs) + (cuts > 1) * b->output_ends;
    double fill = b->fill * (double)plan->total[CLF_PANELS] / (double)(cuts * panels);
    return clf_bf16_schedule(cpu, items, item * fill, item);
}

typedef struct search {
    clf_bf16 *plan;
    rates rates;
    int64_t size[CLF_BF16_LOOPS], best[CLF_BF16_LOOPS];
    clf_thread_schedule schedule;
} search;

static void try_box(search *s) {
    clf_bf16 *plan = s->plan;
    int64_t *size = s->size, panels = plan->total[CLF_PANELS];
    size[CLF_PANELS] = panels;
    if ((double)size[CLF_SLICES] * (double)(size[CLF_ROWS] * size[CLF_COLUMNS]) > MOST_POSITIONS)
        return;
    clf_bf16_resize(plan, size);
    if (clf_bf16_carve_scratch(plan, NULL).bytes > CLF_BF16_MOST_SCRATCH_BYTES)
        return;
    box_costs costs = costs_of_box(plan, &s->rates);
    for (; size[CLF_PANELS]; size[CLF_PANELS] = clf_bf16_smaller(panels, size[CLF_PANELS], 1)) {
        clf_thread_schedule trial = schedule(plan, &costs, plan->items, size[CLF_PANELS]);
        if (!s->schedule.threads || trial.cycles < s->schedule.cycles) {
            s->schedule = trial;
            memcpy(s->best, size, sizeof s->best);
        }
        if (plan->items * panels > 8 * plan->cpu->device.threads * size[CLF_PANELS])
            break;
    }
}

static double preparing_cycles(const clf_bf16 *plan, const rates *r) {
    if (!plan->choice.prepares)
        return 0;
    double lines = (double)(plan->channel_blocks * plan->taps * CLF_BF16_PANEL);
    double panel = r->panel + lines * r->c->prepared_line;
    int64_t panels = plan->problem.groups * plan->total[CLF_PANELS];
    return clf_schedule_items(plan->cpu, panels, panel, panel).cycles;
}

double clf_bf16_init(clf_bf16 *plan, const clf_cpu *cpu, const clf_problem *problem,
                     clf_bf16_choice choice) {
    if (!clf_bf16_begin(plan, cpu, problem, choice) || plan->planes.axis[1].halo > MOST_POSITIONS ||
        plan->planes.axis[2].halo > MOST_POSITIONS)
        return -1;
    search s = {.plan = plan, .rates = rates_of(plan)};
    plan->chunk_blocks =
        clf_even_size(plan->channel_blocks, (int64_t)s.rates.c->chunk_steps / plan->most_taps);
    const int64_t *total = plan->total;
    int64_t *size = memcpy(s.size, total, sizeof s.size);
    for (; size[CLF_SLICES] > 1;
         size[CLF_SLICES] = clf_bf16_smaller(total[CLF_SLICES], size[CLF_SLICES], 1))
        try_box(&s);
    for (; size[CLF_ROWS]; size[CLF_ROWS] = clf_bf16_smaller(total[CLF_ROWS], size[CLF_ROWS], 1))
        for (size[CLF_COLUMNS] = total[CLF_COLUMNS]; size[CLF_COLUMNS];
             size[CLF_COLUMNS] =
                 total[CLF_ROWS] > 1
                     ? clf_bf16_halved(total[CLF_COLUMNS], size[CLF_COLUMNS], CLF_BF16_PANEL)
                     : clf_bf16_smaller(total[CLF_COLUMNS], size[CLF_COLUMNS], CLF_TILE_LANES))
            try_box(&s);
    if (!s.schedule.threads)
        return -1;
    clf_bf16_resize(plan, s.best);
    plan->threads = s.schedule.threads;
    return s.schedule.cycles + preparing_cycles(plan, &s.rates);
}
