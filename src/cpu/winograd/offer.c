/* Offers each shape of tile that saves enough multiplications. */
#include "core/winograd.h"
#include "cpu/shared/cost.h"
#include "cpu/solvers.h"
#include "cpu/winograd/winograd.h"

enum { ROW_POINTS, ROW_TAPS, COLUMN_POINTS, COLUMN_TAPS, PREPARES, SCRATCH };
enum { FEWEST_CHANNELS = 6, POINT_COUNTS = 4 };
enum { SCRATCH_KIBIBYTES = 8 << 10 };

static const int point_counts[POINT_COUNTS] = {1, 4, 6, 8};

/* A way to cut one axis, and its multiplications as a share of the direct method's. */
typedef struct cut {
    int points, taps;
    double share;
    double bounded;  /* the share of the taps that are in whole chunks: only those add to a bound */
    double repaired; /* the share of the tiles that fail on any data; `share` includes it */
} cut;

static const cut uncut = {1, 1, 1, 1, 0};

static cut cut_of(const clf_problem *p, int axis, int points, int taps) {
    clf_winograd_axis a = clf_winograd_axis_of(p, axis, points, taps);
    int64_t phases = a.chunks.phases, rest = p->filter[axis] % (taps * phases);
    int64_t bounded = p->filter[axis] - rest + taps * clf_max(rest - (taps - 1) * phases, 0);
    /* A pixel or two are too few to bound the first output. */
    bool fails_at_border = clf_is_true_float32(p) && bounded < p->filter[axis] &&
                           bounded - p->pad[axis] / p->dilation[axis] < 3;
    double repaired = fails_at_border ? (double)a.tiles.phases / (double)a.tiles.count : 0;
    double share = (double)(points * a.tiles.count) / (double)p->out[axis] *
                   (double)a.chunks.count / (double)p->filter[axis];
    return (cut){points, taps, share + repaired, (double)bounded / (double)p->filter[axis],
                 repaired};
}

static cut best_cut(const clf_problem *p, int axis, int points) {
    cut best = uncut;
    for (int taps = 2; taps < points; taps++) {
        cut c = cut_of(p, axis, points, taps);
        best = c.share < best.share ? c : best;
    }
    return best;
}

clf_winograd_choice clf_winograd_choice_of(const int32_t *config, const clf_conv_desc *fused) {
    return (clf_winograd_choice){{config[ROW_POINTS], config[COLUMN_POINTS]},
                                 {config[ROW_TAPS], config[COLUMN_TAPS]},
                                 config[PREPARES],
                                 config[SCRATCH],
                                 fused};
}

/* Returns whether a variant with less scratch is worth offering too. */
static bool offer_config(const clf_cpu *cpu, const clf_nest *nest, const clf_conv_desc *fused,
                         clf_config config, double repairs, clf_candidates *candidates) {
    clf_winograd plan;
    if (!clf_winograd_init(&plan, cpu, nest, clf_winograd_choice_of(config.value, fused)) ||
        clf_winograd_workspace(&plan) > (size_t)CLF_WORKSPACE_PER_THREAD * (size_t)plan.threads)
        return false;
    clf_candidate candidate = {.config = config,
                               .seconds = plan.cycles / CLF_HERTZ + repairs,
                               .workspace_bytes = clf_winograd_workspace(&plan),
                               .packed_bytes =
                                   nest->problem.packed ? clf_winograd_packed_bytes(&plan) : 0};
    clf_offer(candidates, candidate);
    return clf_winograd_scratch_floats(&plan) * 4 > cpu->level2_bytes &&
           clf_is_worth_variants(candidates, candidate.seconds);
}

/* How many transformed weights there are for each raw one. */
static double weight_growth(const clf_problem *p, int axis, cut c) {
    clf_winograd_axis a = clf_winograd_axis_of(p, axis, c.points, c.taps);
    return (double)(c.points * a.chunks.count) / (double)p->filter[axis];
}

/* Chunks of two taps, as at stride 2, make packed weights up to 28 times as large and save few
 * multiplications. That pays only while they are small enough to stay in the last cache. */
static bool packs_too_much(const clf_problem *p, cut rows, cut columns) {
    const double usual_growth = 7.2; /* F(6x6,3x3)'s */
    const double cached_bytes = 32 << 20;
    double growth = weight_growth(p, 1, rows) * weight_growth(p, 2, columns);
    clf_view raw = clf_problem_view(p, CLF_W);
    return p->packed && growth > usual_growth &&
           growth * (double)clf_view_elements(&raw) * sizeof(float) > cached_bytes;
}

static void offer_cuts(const clf_cpu *cpu, const clf_nest *nest, const clf_conv_desc *fused,
                       cut rows, cut columns, clf_candidates *candidates) {
    if (packs_too_much(&nest->problem, rows, columns))
        return;
    bool may_prepare = !nest->problem.packed && !nest->is_gradient;
    double repairs = (rows.repaired + columns.repaired) * clf_problem_flops(&nest->problem) /
                     cpu->device.peak_flops;
    for (int prepares = 0; prepares <= may_prepare; prepares++) {
        clf_config config = {
            {rows.points, rows.taps, columns.points, columns.taps, prepares, SCRATCH_KIBIBYTES}};
        if (!offer_config(cpu, nest, fused, config, repairs, candidates))
            continue;
        config.value[SCRATCH] = (int32_t)(cpu->level2_bytes >> 10);
        offer_config(cpu, nest, fused, config, repairs, candidates);
    }
}

/* Whether most tiles would fail their check even on random data, in float32. */
static bool fails_by_habit(const clf_nest *nest, cut rows, cut columns, double terms) {
    enum { FEWEST_LOPSIDED_TERMS = 256, FEWEST_IMAGES = 32 };
    const double least_bounded = 0.4;
    if (!clf_is_true_float32(&nest->problem))
        return false;
    bool is_lopsided =
        (rows.points == 8 && rows.taps == 2) || (columns.points == 8 && columns.taps == 2);
    if (is_lopsided && terms < FEWEST_LOPSIDED_TERMS)
        return true;
    /* A gradient has few tiles, and all lie at the border. */
    return nest->is_gradient && rows.bounded * columns.bounded < least_bounded &&
           nest->problem.in_channels < FEWEST_IMAGES;
}

/* Whether the sum can be cut into steps that are short enough, and few enough. */
static bool is_accurate(const clf_nest *nest, cut rows, cut columns) {
    const clf_problem *p = &nest->problem;
    int64_t chunks = clf_winograd_axis_of(p, 1, rows.points, rows.taps).chunks.count *
                     clf_winograd_axis_of(p, 2, columns.points, columns.taps).chunks.count;
    /* Short chunks add nothing to a bound. Where three taps are cut in two, many tiles fail. */
    bool has_short_chunks = chunks * rows.taps * columns.taps > p->filter[1] * p->filter[2];
    if (has_short_chunks && clf_max(rows.taps, columns.taps) == 2 && !nest->is_gradient &&
        clf_max(p->filter[1], p->filter[2]) == 3)
        return false;
    double terms = (double)p->in_channels * (double)p->filter[0] * (double)chunks;
    /* Windows of two pixels are too often empty to bound anything, at an image's many borders. */
    if (rows.taps * columns.taps == 2 && p->out[1] > 1 && p->out[2] > 1)
        return false;
    if (fails_by_habit(nest, rows, columns, terms))
        return false;
    int64_t chain = clf_winograd_longest_chain(nest, (int[]){rows.points, columns.points},
                                               (int[]){rows.taps, columns.taps});
    return (double)chain > 2 * __builtin_sqrt(terms);
}

const char *clf_winograd_offer(const clf_device *device, const clf_problem *problem,
                               const clf_conv_desc *fused, clf_candidates *candidates) {
    if (problem->direction != CLF_FORWARD && problem->direction != CLF_BACKWARD_WEIGHTS)
        return "is only for forward and backward-weights";
    if (problem->math == CLF_MATH_STRICT)
        return "strict math allows no transforms";
    if (problem->in_channels < FEWEST_CHANNELS || problem->out_channels < FEWEST_CHANNELS)
        return "too few channels share each transform";
    clf_nest nest;
    clf_nest_init(&nest, problem);
    cut rows[POINT_COUNTS];
    cut columns[POINT_COUNTS];
    for (int i = 0; i < POINT_COUNTS; i++) {
        rows[i] = best_cut(&nest.problem, 1, point_counts[i]);
        columns[i] = best_cut(&nest.problem, 2, point_counts[i]);
    }
    /* More points mean larger weights, so they must save multiplications. */
    double to_beat = 0.85;
    cut worthy[2 * POINT_COUNTS][2];
    int count = 0;
    for (int level = 1; level <= 2 * (POINT_COUNTS - 1); level++) {
        int best = -1;
        double share = to_beat;
        for (int i = (int)clf_max(0, level - POINT_COUNTS + 1); i <= level && i < POINT_COUNTS;
             i++) {
            if (rows[i].share * columns[level - i].share < share &&
                is_accurate(&nest, rows[i], columns[level - i])) {
                best = i;
                share = rows[i].share * columns[level - i].share;
            }
        }
        if (best < 0)
            continue;
        worthy[count][0] = rows[best];
        worthy[count++][1] = columns[level - best];
        to_beat = 0.98 * share;
    }
    /* The largest tiles come first, as they usually rule out the smallest. */
    for (int i = count - 1; i >= 0; i--)
        if (!clf_is_outclassed(device, problem, 1.2 * worthy[i][0].share * worthy[i][1].share,
                               candidates))
            offer_cuts(clf_cpu_of(device), &nest, fused, worthy[i][0], worthy[i][1], candidates);
    return count > 0 ? NULL : "no tile that is accurate enough saves enough multiplications";
}
