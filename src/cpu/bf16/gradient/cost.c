/* Estimates a weight gradient's plan, and chooses its boxes and blocks. */
#include "cpu/bf16/cost.h"
#include "cpu/bf16/gradient/gradient.h"
#include "cpu/shared/parts.h"
#include "cpu/solvers.h"

enum { MOST_STEPS = CLF_BF16_MOST_TERMS / CLF_TILE_CHANNELS };
enum { LEAST_ROWS = 4, LONGEST_HALO = 8192, LARGEST_BLOCK = 512 };

/* What no choice of blocks changes. */
typedef struct rates {
    const bf16_costs *c;
    double x_tiles, dy_tiles; /* cycles to stage a box's, for 16 lanes */
    double box, dw_line;
} rates;

static void choose_box(clf_bf16_gradient *plan, int64_t pixels) {
    const int64_t *total = plan->total;
    int64_t *size = plan->size;
    size[CLF_COLUMNS] =
        clf_even_size(total[CLF_COLUMNS], pixels / clf_min(total[CLF_ROWS], LEAST_ROWS));
    size[CLF_ROWS] = clf_even_size(total[CLF_ROWS], pixels / size[CLF_COLUMNS]);
    size[CLF_SLICES] =
        clf_even_size(total[CLF_SLICES], pixels / size[CLF_COLUMNS] / size[CLF_ROWS]);
    clf_gradient_box box = {0};
    plan->boxes = 1;
    for (int i = CLF_COLUMNS; i < CLF_BF16_LOOPS; i++) {
        box.count[i] = size[i];
        plan->boxes *= clf_ceil_div(total[i], size[i]);
    }
    clf_bf16_lay_box(plan, &box);
    plan->plane_lines = box.lines;
    int64_t by_rows = size[CLF_ROWS] * clf_ceil_div(size[CLF_COLUMNS], CLF_TILE_CHANNELS);
    int64_t through =
        clf_ceil_div((size[CLF_ROWS] - 1) * box.row_pitch + size[CLF_COLUMNS], CLF_TILE_CHANNELS);
    plan->most_steps = clf_min(box.lines, size[CLF_SLICES] * clf_min(by_rows, through));
}

static double tile_cycles(const bf16_costs *c, int64_t lane_stride, int64_t pixel_stride,
                          double runs, bool turns) {
    if (lane_stride == 1)
        return c->paired_tile + !turns * c->transposed_tile;
    if (pixel_stride == 1 || pixel_stride == 2)
        return (c->copied_tile + runs * c->pixel_run) * (double)pixel_stride +
               turns * c->transposed_tile;
    return c->gathered_tile + !turns * c->transposed_tile;
}

static rates rates_of(const clf_bf16_gradient *plan) {
    const clf_cpu *cpu = plan->cpu;
    const clf_problem *p = &plan->problem;
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    double runs = 1 + (double)CLF_TILE_CHANNELS / (double)plan->size[CLF_COLUMNS];
    double x_tile =
        c->gradient_tile * tile_cycles(c, p->x.channel, p->stride[2] * p->x.axis[2], runs, false) +
        (double)clf_min(CLF_TILE_LANES, plan->own_channels) / (double)plan->folded_taps *
            c->gradient_line;
    double dy_tile = c->gradient_tile * tile_cycles(c, p->y.channel, p->y.axis[2], runs, true) +
                     CLF_TILE_LANES * c->gradient_line;
    double lines = (double)clf_bf16_row_lines(plan), steps = (double)plan->most_steps;
    return (rates){c, lines * x_tile, steps * dy_tile, c->item + (lines + steps) * c->listed_step,
                   clf_tensor_line_cycles(cpu, p, CLF_W)};
}

/* Sets the threads. Returns the cycles, or less than 0 if the plan needs too much memory. */
static double estimate(clf_bf16_gradient *plan, const rates *r) {
    const clf_cpu *cpu = plan->cpu;
    int64_t scratch = clf_bf16_carve(plan, NULL).bytes;
    int64_t panels = plan->size[CLF_PANELS], floats = clf_bf16_panel_floats(plan);
    double sum_bytes = plan->parts > 1 ? (double)(panels * floats) * sizeof(float) : 0;
    if (scratch > CLF_BF16_MOST_SCRATCH_BYTES ||
        sum_bytes * (double)(plan->blocks * plan->parts) >
            (double)(CLF_WORKSPACE_PER_THREAD - CLF_BF16_MOST_SCRATCH_BYTES) * cpu->device.threads)
        return -1;
    int64_t tiles = plan->channels / CLF_TILE_LANES, taps = clf_volume(plan->problem.filter);
    int64_t staged = plan->folded_taps > 1
                         ? plan->folded_taps * clf_ceil_div(plan->own_channels, CLF_TILE_LANES)
                         : tiles;
    double share = plan->problem.out_channels > CLF_TILE_LANES ? 1 : (1 + r->c->lone_tile) / 2;
    double product =
        share * (double)plan->most_steps *
            (clf_bf16_step_cycles(cpu) + clf_bf16_spill_cycles(cpu, (double)scratch + sum_bytes) +
             (taps > 1) * r->c->split_step) +
        r->c->gradient_block;
    double box =
        r->box + (double)staged * r->x_tiles +
        (double)panels * (2 * r->dy_tiles + (double)clf_ceil_div(tiles * taps, 2) * product);
    int64_t run = plan->channels * (plan->problem.w.channel == 1 ? 1 : taps);
    double finish = clf_move_cycles(cpu, CLF_BFLOAT16, r->dw_line, floats, run, CLF_BF16_PANEL);
    double rest =
        plan->parts > 1 ? sum_bytes / LINE_BYTES * r->c->sum_line : (double)panels * finish;
    clf_thread_schedule schedule = clf_bf16_schedule(
        cpu, plan->blocks * plan->parts, box * (double)plan->boxes / (double)plan->parts + rest,
        box * (double)clf_ceil_div(plan->boxes, plan->parts) + rest);
    plan->threads = schedule.threads;
    if (plan->parts == 1)
        return schedule.cycles;
    return schedule.cycles +
           clf_joining_cycles(cpu, plan->blocks * panels, plan->parts, floats, finish);
}

/* Tries as few parts as accuracy allows, as few as give every thread the same, and twice that. */
static void try_block(clf_bf16_gradient *trial, const rates *r, clf_bf16_gradient *best,
                      double *least) {
    const clf_problem *p = &trial->problem;
    int64_t threads = trial->cpu->device.threads;
    trial->blocks = p->groups * clf_ceil_div(p->in_channels, trial->channels) *
                    clf_ceil_div(trial->total[CLF_PANELS], trial->size[CLF_PANELS]);
    int64_t fewest = clf_ceil_div(trial->boxes, MOST_STEPS / trial->most_steps);
    int64_t even = clf_round_up(fewest, threads / clf_gcd(threads, trial->blocks));
    int64_t parts[] = {fewest, clf_min(even, trial->boxes), clf_min(2 * even, trial->boxes)};
    for (size_t i = 0; i < CLF_COUNT(parts); i++) {
        if (i > 0 && parts[i] == parts[i - 1])
            continue;
        trial->parts = parts[i];
        double cycles = estimate(trial, r);
        if (cycles >= 0 && (*least < 0 || cycles < *least)) {
            *least = cycles;
            *best = *trial;
        }
    }
}

static bool can_fold(const clf_problem *p) {
    int64_t channels = p->in_channels * p->filter[2];
    return channels <= CLF_BF16_MOST_FOLDED &&
           clf_ceil_div(channels, CLF_TILE_LANES) <
               clf_ceil_div(p->in_channels, CLF_TILE_LANES) * p->filter[2];
}

static bool begin(clf_bf16_gradient *plan, const clf_cpu *cpu, const clf_problem *problem,
                  bool folds) {
    clf_nest nest;
    clf_nest_init(&nest, problem);
    *plan = (clf_bf16_gradient){.cpu = cpu, .problem = clf_problem_join_axes(problem)};
    clf_problem *p = &plan->problem;
    if (folds && !can_fold(p))
        return false;
    memcpy(plan->dw, nest.y, sizeof plan->dw);
    plan->own_channels = p->in_channels;
    plan->folded_taps = folds ? p->filter[2] : 1;
    p->in_channels *= plan->folded_taps;
    p->filter[2] /= plan->folded_taps;
    plan->planes = clf_bf16_planes_of(p);
    const clf_problem folded = *p;
    clf_bf16_list_loops(&folded, plan->total);
    return plan->planes.axis[1].halo <= LONGEST_HALO && plan->planes.axis[2].halo <= LONGEST_HALO &&
           clf_volume(p->filter) <= CLF_BF16_MOST_SCRATCH_BYTES;
}

double clf_bf16_gradient_init(clf_bf16_gradient *plan, const clf_cpu *cpu,
                              const clf_problem *problem, int64_t pixels, bool folds) {
    clf_bf16_gradient trial;
    if (!begin(&trial, cpu, problem, folds))
        return -1;
    const clf_problem *p = &trial.problem;
    choose_box(&trial, pixels);
    rates r = rates_of(&trial);
    int64_t panels = trial.total[CLF_PANELS];
    double least = -1;
    for (trial.channels =
             clf_round_up(clf_even_size(p->in_channels, LARGEST_BLOCK), CLF_TILE_LANES);
         trial.channels;
         trial.channels = folds ? 0
                                : clf_bf16_halved(p->in_channels, trial.channels, CLF_TILE_LANES))
        for (int64_t size = clf_even_size(panels, LARGEST_BLOCK / CLF_BF16_PANEL); size;
             size = clf_bf16_halved(panels, size, 1)) {
            trial.size[CLF_PANELS] = size;
            try_block(&trial, &r, plan, &least);
        }
    return least;
}
