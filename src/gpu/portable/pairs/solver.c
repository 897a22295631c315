/* Depthwise layers of 16-bit types with their channels last, two channels at a time. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/schedule.h"
#include "gpu/portable/solvers.h"
#include "gpu/portable/tiling.h"

#define CLF_COSTS pairs_costs
#define CLF_COSTS_FILE "gpu/portable/pairs/pairs.costs"
#include "core/cost_table.h"

/* UNITS is the low bits of the thread's index; the other bits number tiles. */
enum { SHAPE, UNITS };

enum { ELEMENT = 2, PAIR = 4 };

static const clf_stencil_shape shapes[] = {
#include "gpu/portable/pairs/kernels/stencil_pairs.shapes"
};

static clf_module module_of(int shape) {
    static const char *const problems[][2] = {
        {"n2,c6,11x13,k6,f3,p1,g6", "n2,c6,11x13,k6,f3,s2,p1,g6"},
        {"n2,c6,11x13,k6,f5,p2,g6", "n2,c6,11x13,k6,f5,s2,p2,g6"},
        {"n2,c6,11x13,k6,f7,p3,g6"}};
    static const char *const variations[] = {"fp16,nhwc,bias", "bf16,nhwc,beta=0.5"};
    const clf_stencil_shape *s = &shapes[shape];
    clf_probe probe = {&clf_gpu_stencil_pairs_solver,
                       {{shape, 1}},
                       problems[s->chunk[0] / 2 - 1][s->stride - 1],
                       .variations = variations,
                       .variation_count = CLF_COUNT(variations)};
    return (clf_module){"stencil_pairs", s, sizeof *s, probe};
}

/* Whether groups are neighbours, and all pixels a whole number of words from the first. */
static bool lies_in_pairs(const clf_operand *tensor, const clf_space *const sides[2]) {
    clf_offset others = tensor->address.origin;
    for (int side = 0; side < 2; side++) {
        others |= sides[side]->lead.size > 1 ? tensor->address.stride[side][0] : 0;
        for (int axis = 0; axis < CLF_AXES; axis++)
            others |= sides[side]->axis[axis].size > 1 ? tensor->address.stride[side][1 + axis] : 0;
    }
    return tensor->address.group == ELEMENT && others % PAIR == 0;
}

static const char *find_product(const clf_problem *problem, clf_product *p) {
    if (clf_written_role(problem) == CLF_W)
        return "is only for forward and backward-data";
    if (problem->in_channels != 1 || problem->out_channels != 1 || problem->groups % 2)
        return "is only for depthwise layers with an even number of channels";
    clf_products products;
    const char *why_not = clf_products_of(problem, false, false, &products);
    if (why_not)
        return why_not;
    *p = products.item[0];
    if (products.count != 1 || products.has_gaps || p->columns.count != 1)
        return "is not for the phases of a stride";
    if (!lies_in_pairs(&p->data, (const clf_space *[]){&p->rows, &p->terms}) ||
        !lies_in_pairs(&p->out, (const clf_space *[]){&p->rows, &p->columns}))
        return "the channels do not lie last, in whole words";
    return NULL;
}

static bool cut_product(const clf_product *p, const clf_stencil_shape *s, clf_cut *cut) {
    return clf_cut_product(p, s, 0, cut) && cut->chunks.count == 1 && !cut->overhangs_taps &&
           !p->filter.has_holes;
}

static double count_blocks(const clf_stencil_shape *s, const clf_cut *cut, int64_t units,
                           int bits) {
    return (double)clf_ceil_div(units, 1 << bits) *
           (double)clf_ceil_div(cut->tiles.count, s->threads >> bits);
}

static clf_footprint footprint(const clf_operand *tensor, const clf_stencil_shape *s,
                               const clf_cut *cut, int bits) {
    const clf_lane_run runs[] = {
        {bits, PAIR}, {clf_bits_for(s->threads) - bits, clf_tile_distance(tensor, 0, cut, s)}};
    return clf_footprint_of(tensor, 0, runs, 2);
}

static double seconds_of(const clf_gpu *gpu, const clf_problem *problem, const clf_product *p,
                         const clf_stencil_shape *s, const clf_cut *cut, int bits) {
    const pairs_costs *c = pairs_costs_of(&gpu->device);
    double window = clf_window_area(s), tile = clf_area(s->tile), taps = clf_area(s->chunk);
    clf_footprint loaded = footprint(&p->data, s, cut, bits),
                  stored = footprint(&p->out, s, cut, bits);
    clf_kernel_work work = {
        .blocks = count_blocks(s, cut, problem->groups / 2, bits),
        .threads = s->threads,
        .resident = s->resident,
        .instructions =
            c->block + window * c->loaded +
            tile * (taps * c->product + (p->finishing.is_plain ? c->plain_result : c->result)),
        .load_cycles = window * loaded.lines * c->loaded_line +
                       tile * stored.lines * c->stored_line + taps * c->weight,
        .sectors =
            window * loaded.sectors * c->loaded_sectors + tile * stored.sectors * c->stored_sectors,
        .round_trips = c->wait,
        .bytes = clf_problem_bytes(problem)};
    if (problem->groups > 2 << bits)
        work.bytes *= clf_overfetch(&p->data, 0, PAIR << bits);
    return clf_kernel_seconds(gpu, &work);
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    clf_product p;
    const char *why_not = find_product(problem, &p);
    if (why_not)
        return why_not;
    why_not = "has no tile for this filter and stride";
    int64_t units = problem->groups / 2;
    int most_bits = (int)clf_min(clf_bits_for(units), CLF_PAIRS_UNIT_BITS);
    for (int shape = 0; shape < (int)CLF_COUNT(shapes); shape++) {
        const clf_stencil_shape *s = &shapes[shape];
        clf_module module = module_of(shape);
        clf_cut cut;
        if (!cut_product(&p, s, &cut) || clf_module_is_set_aside(gpu, &module))
            continue;
        why_not = NULL;
        for (int bits = (int)clf_max(most_bits - 2, 0); bits <= most_bits; bits++)
            if (count_blocks(s, &cut, units, bits) <= clf_most_blocks(gpu))
                clf_offer(candidates,
                          (clf_candidate){.config = {{shape, bits}},
                                          .seconds = seconds_of(gpu, problem, &p, s, &cut, bits)});
    }
    return why_not;
}

static clf_status build(clf_plan *plan) {
    const clf_problem *problem = &plan->problem;
    const int32_t *config = plan->candidate.config.value;
    const clf_stencil_shape *s = &shapes[config[SHAPE]];
    int64_t units = problem->groups / 2;
    clf_product p;
    clf_cut cut;
    if (find_product(problem, &p) || !cut_product(&p, s, &cut))
        return clf_fail(CLF_UNSUPPORTED, "the problem does not suit pairs of channels");
    clf_step *step;
    CLF_TRY(clf_schedule_reserve(plan, 1));
    CLF_TRY(clf_schedule_add(plan, module_of(config[SHAPE]), clf_route_of(problem, false), &step));
    clf_stencil_parameters *to = &step->stencil;
    *to = (clf_stencil_parameters){.product = p, .tiling = cut.tiling};
    to->product.rows = cut.tiles;
    to->tiling.unit = clf_lanes_of(0, config[UNITS]);
    to->tiling.tile = clf_lanes_of(config[UNITS], clf_bits_for(s->threads) - config[UNITS]);
    to->tiling.unit_blocks = clf_divisor_of(clf_ceil_div(units, 1 << config[UNITS]));
    to->tiling.units = (unsigned)units;
    step->blocks = (uint32_t)count_blocks(s, &cut, units, config[UNITS]);
    step->threads = (uint32_t)s->threads;
    step->parameter_bytes = sizeof *to;
    return CLF_OK;
}

const clf_solver clf_gpu_stencil_pairs_solver = {
    .name = "stencil-pairs",
    .family = "stencil",
    .version = 1,
    .config_names = {"shape", "unit_bits"},
    .config_words = {"tile shape #", "2^# pairs of channels in a block"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FUSED_FEATURES | CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    CLF_SCHEDULED,
};
