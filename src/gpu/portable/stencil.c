/* Forward and backward-data with few channels in a group, by the register windows of stencil.cl. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/finish.h"
#include "gpu/portable/solvers.h"
#include "gpu/portable/tiling.h"

#define CLF_COSTS stencil_costs
#define CLF_COSTS_FILE "gpu/portable/stencil.costs"
#include "core/cost_table.h"

/* UNITS and SLICES are bits of the thread's index. */
enum { SHAPE, AXIS, UNITS, SLICES, PARTS, MERGED };

/* With more channels than this on both sides, a matrix product is always better. */
enum { MOST_CHANNELS = 32 };

/* Shapes that take this many times the instructions of the leanest are not offered. */
#define MOST_EXCESS 2.5

static const clf_stencil_shape shapes[] = {
#include "gpu/portable/kernels/stencil.shapes"
};

static clf_module module_of(int shape) {
    clf_probe probe = {&clf_gpu_stencil_solver,
                       {.value = {[SHAPE] = shape, [AXIS] = 1, [UNITS] = 1, [PARTS] = 1}},
                       "n2,c6,37x38,k15,f9,p4,s2,g3",
                       .rounds_to_tf32 = false};
    return (clf_module){"stencil", &shapes[shape], sizeof *shapes, probe};
}

typedef struct piece {
    const clf_product *product;
    clf_cut cut;
    int64_t units_in_group, units;
    bool has_channels_last;
} piece;

/* One way to cut all of a problem's products. */
typedef struct layout {
    const clf_stencil_shape *shape;
    piece piece[CLF_MOST_PRODUCTS];
    int count;
} layout;

static int cell_weights(const clf_stencil_shape *s) { return clf_area(s->chunk) * s->columns; }

static int64_t cells(const clf_stencil_shape *s) {
    return CLF_STENCIL_QUADS(s->threads) / ((cell_weights(s) + 3) / 4 | 1);
}

static bool lay_out(const clf_products *products, int shape, layout *result) {
    result->shape = &shapes[shape];
    result->count = products->count;
    for (int i = 0; i < products->count; i++) {
        piece *p = &result->piece[i];
        p->product = &products->item[i];
        p->units_in_group = clf_ceil_div(p->product->columns.count, shapes[shape].columns);
        p->units = p->units_in_group * products->groups;
        p->has_channels_last = clf_has_channels_last(p->product, products->groups, 0) ||
                               p->product->out.dense_side == 1;
        if (!clf_cut_product(p->product, result->shape, 0, &p->cut) || p->units > INT32_MAX / 2)
            return false;
    }
    return products->count > 0;
}

static int tile_bits(const clf_stencil_shape *s, const int32_t *config) {
    return clf_bits_for(s->threads) - config[UNITS] - config[SLICES];
}

static double count_blocks(const piece *p, const clf_stencil_shape *s, const int32_t *config) {
    int64_t tile_blocks = ((p->cut.tiles.count - 1) >> tile_bits(s, config)) + 1;
    return (double)(((p->units - 1) >> config[UNITS]) + 1) * (double)tile_blocks * config[PARTS];
}

/* Whole turns of the slices, as many as there is room for. */
static int64_t round_length(const clf_stencil_shape *s, const int32_t *config) {
    return clf_min(cells(s) >> config[UNITS], s->threads) >> config[SLICES] << config[SLICES];
}

static double chunk_instructions(const stencil_costs *c, const clf_stencil_shape *s, int dtype) {
    return clf_window_area(s) * (dtype == CLF_KERNEL_FLOAT32 ? c->wide_load : c->narrow_load) +
           cell_weights(s) * (clf_area(s->tile) * c->product + c->weight) + c->chunk;
}

static clf_footprint footprint(const piece *p, const clf_stencil_shape *s, const int32_t *config,
                               double unit, double slice, const clf_operand *tensor) {
    clf_lane_run units = {config[UNITS], unit};
    clf_lane_run slices = {config[SLICES], slice};
    clf_lane_run tiles = {tile_bits(s, config), clf_tile_distance(tensor, 0, &p->cut, s)};
    return p->has_channels_last
               ? clf_footprint_of(tensor, 0, (clf_lane_run[]){slices, units, tiles}, 3)
               : clf_footprint_of(tensor, 0, (clf_lane_run[]){tiles, units, slices}, 3);
}

static clf_footprint load_footprint(const piece *p, const clf_stencil_shape *s,
                                    const int32_t *config) {
    const clf_addressing *data = &p->product->data.address;
    return footprint(p, s, config, clf_distance(data->group) / (double)p->units_in_group,
                     p->cut.chunks.lead.size > 1 ? clf_distance(data->stride[1][0]) : 64,
                     &p->product->data);
}

static clf_footprint store_footprint(const piece *p, const clf_stencil_shape *s,
                                     const int32_t *config) {
    const clf_addressing *out = &p->product->out.address;
    double unit = clf_distance(p->units_in_group > 1 ? out->stride[1][0] * s->columns : out->group);
    return footprint(p, s, config, unit, 0, &p->product->out);
}

/* Whether store_four() applies: a tile's rows lie along memory, and start on whole quads. */
static bool stores_quads(const piece *p, const clf_stencil_shape *s, double element) {
    const clf_offset *stride = p->product->out.address.stride[0];
    return s->tile[1] % 4 == 0 && p->cut.tiling.tile_spacing[1].size == 1 &&
           clf_distance(stride[CLF_AXES]) == element &&
           stride[CLF_AXES - 1] % (clf_offset)(4 * element) == 0;
}

static void add_storing(const stencil_costs *c, clf_kernel_work *work, const piece *p,
                        const clf_stencil_shape *s, const int32_t *config) {
    int64_t slices = 1 << config[SLICES];
    double stores = (double)clf_ceil_div(clf_area(s->tile), slices) * s->columns;
    double bytes = p->product->dtype == CLF_KERNEL_FLOAT32 ? 4 : 2;
    bool is_direct = slices == 1 && p->product->finishing.is_plain;
    work->instructions +=
        s->columns * c->column +
        stores * (is_direct ? c->direct_store : c->shared_store + c->store_slice * (double)slices);
    if (is_direct && stores_quads(p, s, bytes))
        stores /= 4, bytes *= 4;
    clf_footprint stored = store_footprint(p, s, config);
    /* A sector that is only partly written costs the cache more than a whole one. */
    double partial = clf_fmax(stored.sectors - bytes, 0);
    work->load_cycles += stores * c->stored_line * stored.lines;
    work->sectors += stores * (c->stored_sectors * stored.sectors + c->partial_sectors * partial);
}

static double piece_seconds(const clf_gpu *gpu, const piece *p, const clf_stencil_shape *s,
                            const int32_t *config, double bytes) {
    const stencil_costs *c = stencil_costs_of(&gpu->device);
    int64_t chunks = clf_ceil_div(p->cut.chunks.count, config[PARTS]);
    int64_t slices = 1 << config[SLICES];
    double turns = (double)clf_ceil_div(chunks, slices);
    int staged_rows = s->chunk[1] > 2 ? s->chunk[0] : 1;
    double stagings = (double)(chunks << config[UNITS]) * staged_rows * s->columns / s->threads;
    double staged = (double)clf_area(s->chunk) / staged_rows;
    double rounds = (double)clf_ceil_div(chunks, round_length(s, config));
    clf_footprint loaded = load_footprint(p, s, config);
    double loads = turns * clf_window_area(s);
    /* Where a window's rows run along memory, each of its sectors serves several loads. */
    double missing = p->has_channels_last
                         ? c->missing_channels_last +
                               c->missing_new_pixels * clf_area(s->tile) / clf_window_area(s)
                         : c->missing_planes / s->tile[1];
    clf_kernel_work work = {
        .blocks = count_blocks(p, s, config),
        .threads = s->threads,
        .resident = s->resident,
        .instructions = c->block + turns * chunk_instructions(c, s, p->product->dtype) +
                        (stagings + rounds * c->round) * (c->staging + c->staged_weight * staged),
        .load_cycles = loads * (c->load + c->loaded_line * loaded.lines) +
                       turns * cell_weights(s) * c->read_weight +
                       stagings * staged * c->staged_weight_load,
        .sectors = loads * loaded.sectors * missing,
        .round_trips =
            c->block_wait + turns * c->chunk_wait + clf_fmax(stagings, rounds) * c->staging_wait,
        .bytes = bytes};
    add_storing(c, &work, p, s, config);
    const clf_operand *data = &p->product->data;
    double run = clf_distance(data->address.group << config[UNITS]) / (double)p->units_in_group;
    if (p->has_channels_last && run > 0 && p->units > 1 << config[UNITS])
        work.bytes *= clf_overfetch(data, 0, run);
    return clf_kernel_seconds(gpu, &work);
}

static bool can_run(const clf_gpu *gpu, const piece *p, const clf_stencil_shape *s,
                    const int32_t *config) {
    int64_t turns = clf_ceil_div(p->cut.chunks.count, (int64_t)config[PARTS] << config[SLICES]);
    return turns * clf_area(s->chunk) <= clf_longest_plain_sum(p->product->dtype) &&
           count_blocks(p, s, config) <= clf_most_blocks(gpu);
}

/* `start` has the cost of finishing. */
static void rank_lanes(const clf_gpu *gpu, const layout *l, double bytes, clf_candidate start,
                       clf_candidates *candidates) {
    const clf_stencil_shape *s = l->shape;
    const piece *longest = &l->piece[l->count - 1];
    int32_t *config = start.config.value;
    int most_slices = clf_bits_for(clf_ceil_div(longest->cut.chunks.count, config[PARTS]));
    clf_shortlist best = {0};
    for (config[UNITS] = 0; config[UNITS] <= clf_bits_for(longest->units); config[UNITS]++) {
        for (config[SLICES] = 0; config[SLICES] <= most_slices; config[SLICES]++) {
            if (tile_bits(s, config) < 0 || round_length(s, config) == 0)
                break;
            clf_candidate candidate = start;
            int i = 0;
            for (; i < l->count && can_run(gpu, &l->piece[i], s, config); i++)
                candidate.seconds += piece_seconds(gpu, &l->piece[i], s, config, bytes / l->count);
            if (i == l->count)
                clf_shortlist_add(&best, &candidate);
        }
    }
    clf_shortlist_offer(&best, candidates);
}

static void offer_layout(const clf_gpu *gpu, const clf_problem *problem,
                         const clf_products *products, const layout *l, clf_config config,
                         clf_candidates *candidates) {
    const piece *longest = &l->piece[l->count - 1];
    double busy = (double)gpu->device.threads * l->shape->threads * l->shape->resident;
    double spare = busy / (double)longest->units / longest->cut.tiles.count;
    int64_t split = (int64_t)(clf_fmin(spare, longest->cut.chunks.count / 4.0) / 16);
    for (int pass = 0; pass < 1 + (split > 1); pass++) {
        config.value[PARTS] = pass ? (int32_t)split : 1;
        clf_candidate start = {.config = config};
        if (clf_add_finish_cost(gpu, problem, products, config.value[PARTS], &start))
            rank_lanes(gpu, l, clf_moved_bytes(gpu, problem, !config.value[MERGED]), start,
                       candidates);
    }
}

static double total_instructions(const stencil_costs *c, const layout *l) {
    double total = 0;
    for (const piece *p = l->piece; p < l->piece + l->count; p++)
        total += (double)p->units * p->cut.tiles.count * p->cut.chunks.count *
                 chunk_instructions(c, l->shape, p->product->dtype);
    return total;
}

/* `leanest` is the fewest instructions of any shape so far. */
static void offer_shapes(const clf_gpu *gpu, const clf_problem *problem, clf_config config,
                         double *leanest, clf_candidates *candidates) {
    const stencil_costs *c = stencil_costs_of(&gpu->device);
    clf_products products;
    if (clf_products_of(problem, config.value[MERGED], false, &products))
        return;
    double instructions[CLF_COUNT(shapes)] = {0};
    layout l;
    for (int i = 0; i < (int)CLF_COUNT(shapes); i++) {
        clf_module module = module_of(i);
        if ((shapes[i].tile[1] > 1 && config.value[AXIS] != 1) ||
            !clf_stencil_fits(gpu, &shapes[i], false) || clf_module_is_set_aside(gpu, &module) ||
            !lay_out(&products, i, &l))
            continue;
        instructions[i] = total_instructions(c, &l);
        *leanest = clf_fmin(*leanest, instructions[i]);
    }
    for (int i = 0; i < (int)CLF_COUNT(shapes); i++) {
        config.value[SHAPE] = i;
        if (instructions[i] > 0 && instructions[i] <= MOST_EXCESS * *leanest &&
            lay_out(&products, i, &l))
            offer_layout(gpu, problem, &products, &l, config, candidates);
    }
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    if (clf_written_role(problem) == CLF_W)
        return "is only for forward and backward-data";
    int64_t pixels = problem->batch * clf_max(clf_volume(problem->in), clf_volume(problem->out));
    if (clf_min(problem->in_channels, problem->out_channels) > MOST_CHANNELS && pixels < 1 << 30)
        return "a group has too many channels";
    clf_problem joined = clf_problem_along(problem, 1);
    double leanest = 1e300;
    for (int turn = 0; turn < CLF_AXES; turn++) {
        int axis = (1 + turn) % CLF_AXES;
        if (!clf_is_worth_turning(&joined, axis))
            continue;
        clf_problem turned = clf_problem_along(problem, axis);
        for (int merged = clf_may_merge_phases(problem); merged >= 0; merged--)
            offer_shapes(clf_gpu_of(device), &turned,
                         (clf_config){.value = {[AXIS] = axis, [MERGED] = merged}}, &leanest,
                         candidates);
    }
    return NULL;
}

static void prepare(clf_step *step, const piece *p, const clf_stencil_shape *s,
                    const int32_t *config) {
    clf_stencil_parameters *to = &step->stencil;
    int units = config[UNITS];
    int slices = config[SLICES];
    int tiles = tile_bits(s, config);
    to->product = *p->product;
    to->product.rows = p->cut.tiles;
    to->product.terms = p->cut.chunks;
    clf_product_split(&to->product, config[PARTS], 1 << slices);
    to->tiling = p->cut.tiling;
    to->tiling.slice = clf_lanes_of(p->has_channels_last ? 0 : tiles + units, slices);
    to->tiling.unit = clf_lanes_of(p->has_channels_last ? slices : tiles, units);
    to->tiling.tile = clf_lanes_of(p->has_channels_last ? slices + units : 0, tiles);
    to->tiling.unit_blocks = clf_divisor_of(clf_ceil_div(p->units, 1 << units));
    to->tiling.units = (unsigned)p->units;
    to->units_in_group = clf_divisor_of(p->units_in_group);
    to->round_length = (unsigned)round_length(s, config);
    to->unit_bits = (unsigned)units;
    to->lacks_taps = p->cut.overhangs_taps || p->product->filter.has_holes;
    step->blocks = (uint32_t)count_blocks(p, s, config);
    step->threads = (uint32_t)s->threads;
    step->parameter_bytes = sizeof *to;
}

static clf_status build(clf_plan *plan) {
    const int32_t *config = plan->candidate.config.value;
    clf_problem problem = clf_problem_along(&plan->problem, config[AXIS]);
    bool in_parts = config[PARTS] > 1;
    clf_products products;
    layout l;
    clf_products_of(&problem, config[MERGED], in_parts, &products);
    if (!lay_out(&products, config[SHAPE], &l))
        return clf_fail(CLF_UNSUPPORTED, "the stencil's partial sums lie too far apart");
    CLF_TRY(clf_schedule_reserve(plan, products.count));
    for (int i = 0; i < products.count; i++) {
        clf_step *step;
        CLF_TRY(clf_schedule_add(plan, module_of(config[SHAPE]), clf_route_of(&problem, in_parts),
                                 &step));
        prepare(step, &l.piece[i], l.shape, config);
    }
    return clf_schedule_finish(plan, &problem, &products, config[PARTS]);
}

const clf_solver clf_gpu_stencil_solver = {
    .name = "stencil",
    .family = "stencil",
    .version = 2,
    .config_names = {"shape", "axis", "unit_bits", "slice_bits", "parts", "merged"},
    .config_words = {"tile shape #", "along axis #", "2^# units in a block",
                     "|2^# slices of the sum", "||the sum in # parts", "|stride phases merged"},
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    CLF_SCHEDULED,
};
