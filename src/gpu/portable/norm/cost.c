/* A launch is bound by its blocks' waiting, by issuing their instructions, or by memory. */
#include "base/arithmetic.h"
#include "gpu/portable/norm/division.h"

#define CLF_COSTS norm_costs
#define CLF_COSTS_FILE "gpu/portable/norm/norm.costs"
#include "core/cost_table.h"

/* Cycles are those of a multiprocessor with this many float32 lanes. */
enum { LANES = 128 };

typedef struct cycles {
    double waiting, issuing;
} cycles;

static double levels(int64_t team) {
    return team > 1 ? 64 - __builtin_clzll((uint64_t)team - 1) : 0;
}

static void add_gather(const norm_costs *c, int64_t teams, int64_t entries, bool is_in_memory,
                       cycles *block) {
    int64_t size = clf_norm_team_size(teams, entries);
    double trips = (double)clf_ceil_div(entries, 4 * size);
    block->waiting += trips * (is_in_memory ? c->gather_trip : c->level) + levels(size) * c->level;
    block->issuing += trips * c->gather_issue * (double)(teams * size) / CLF_NORM_THREADS;
}

/* Of the values, those that are stored alone, at the ends of runs. */
static double ragged_share(const clf_norm_sizes *s) {
    int64_t ragged = s->channels_last ? 0 : s->pack - clf_gcd(s->run_length, s->pack);
    return (double)ragged / (double)s->run_length;
}

static cycles block_cycles(const norm_costs *c, const clf_norm_sizes *s, unsigned steps,
                           int64_t tile, const clf_norm_block *b) {
    bool sums = steps & CLF_NORM_STEP_SUM, writes = steps & CLF_NORM_STEP_APPLY && s->has_output;
    double passes = sums + writes;
    double rounds =
        (double)clf_ceil_div(b->bundle_runs * b->slots, CLF_NORM_IN_FLIGHT(s->pack) * b->depth);
    double busy = (double)clf_round_up(b->lanes * b->depth, 32) / CLF_NORM_THREADS;
    cycles block = {c->start + passes * rounds * c->round_trip,
                    c->block_issue + passes * rounds * c->round_issue * busy};
    if (writes)
        block.waiting += rounds * c->ragged_trip * ragged_share(s);
    if (sums)
        block.waiting += levels(b->depth) * (s->channels_last ? c->wide_level : c->level);
    if (steps & CLF_NORM_STEP_STATISTICS)
        add_gather(c, b->sets, b->set_entries, !sums, &block);
    if (steps & (CLF_NORM_STEP_COLLAPSE | CLF_NORM_STEP_GRADIENTS))
        add_gather(c, tile, b->channel_entries, !sums, &block);
    return block;
}

/* The bytes that lie side by side in a block's share, or with few threads to a channel in a load.
 */
static double stretch_bytes(const clf_problem *problem, const clf_norm_sizes *s,
                            const clf_norm_launch *launch, const clf_norm_block *b) {
    if (!s->channels_last && b->depth < clf_min(b->slots, 32))
        return (double)(b->depth * s->pack * clf_dtype_size(problem->dtype));
    int64_t across = launch->pieces > 1 ? b->piece_length : launch->tile * s->run_length;
    int64_t rows = launch->pieces == 1 && launch->tile >= s->channels ? b->bundle_runs : 1;
    return (double)(across * rows * clf_dtype_size(problem->dtype));
}

/* In bytes from memory. */
static double traffic(const norm_costs *c, const clf_gpu *gpu, const clf_problem *problem,
                      const clf_norm_sizes *s, unsigned steps, double running_share) {
    double tensor = (double)(s->images * s->channels * s->runs * s->run_length) *
                    (double)clf_dtype_size(problem->dtype);
    double read = tensor * (1 + s->backward);
    double bytes = steps & CLF_NORM_STEP_SUM ? read : 0;
    if (!(steps & CLF_NORM_STEP_APPLY) || !s->has_output)
        return bytes;
    double between = steps & CLF_NORM_STEP_SUM ? read * running_share : read;
    double found = s->sums ? clf_fmin(1, c->cache * gpu->device.threads / between) : 0;
    return bytes + read * (1 - found * (1 - c->cached_byte)) +
           tensor * (1 + problem->epilogue.residual + c->ragged_byte * ragged_share(s));
}

static double launch_seconds(const norm_costs *c, const clf_gpu *gpu, const clf_problem *problem,
                             const clf_norm_sizes *s, const clf_norm_launch *launch) {
    const clf_device *device = &gpu->device;
    clf_norm_block b = clf_norm_block_of(s, launch, s->pack);
    cycles block = block_cycles(c, s, launch->steps, launch->tile, &b);
    int64_t resident = clf_norm_resident(s), each = clf_ceil_div(b.count, device->threads);
    double waves = clf_fmax((double)b.count / (double)(resident * device->threads), 1);
    double bytes = traffic(c, gpu, problem, s, launch->steps, 1 / waves) *
                   (1 + c->short_run / stretch_bytes(problem, s, launch, &b));
    waves += c->last_wave * ((double)clf_ceil_div(each, resident) - waves);
    double hertz = device->peak_flops / (2.0 * LANES * device->threads);
    double limits[] = {waves * block.waiting / hertz, (double)each * block.issuing / hertz,
                       bytes / (device->bytes_per_second * c->bandwidth)};
    double squares = 0;
    for (size_t i = 0; i < CLF_COUNT(limits); i++)
        squares += limits[i] * limits[i];
    return c->launch + __builtin_sqrt(squares);
}

double clf_norm_seconds(const clf_gpu *gpu, const clf_problem *problem, const clf_norm_sizes *sizes,
                        clf_config config) {
    const norm_costs *c = norm_costs_of(&gpu->device);
    clf_norm_launch launches[CLF_NORM_MOST_LAUNCHES];
    int count = clf_norm_launches(sizes, config, launches);
    double seconds = (count - 1) * c->host_launch;
    for (int i = 0; i < count; i++)
        seconds += launch_seconds(c, gpu, problem, sizes, &launches[i]);
    return seconds;
}
