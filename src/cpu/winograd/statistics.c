/* A group norm's statistics of y, summed while each item's outputs are still in the cache.
 *
 * A part is the tiles that one block has in one image. So a block's number plus an image's numbers
 * the parts, with gaps. */
#include "core/dtype.h"
#include "cpu/norm/kernels/contracts.h"
#include "cpu/winograd/strips.h"

static int64_t all_channels(const clf_winograd *plan) {
    return plan->total[CLF_G] * plan->total[CLF_K];
}

static int64_t image_tiles(const clf_winograd *plan) {
    return plan->total[CLF_N] / plan->nest.total[CLF_N];
}

static int64_t part_of(const clf_winograd *plan, int64_t tile) {
    return tile / plan->size[CLF_N] + tile / image_tiles(plan);
}

size_t clf_winograd_moment_bytes(const clf_winograd *plan) {
    if (!clf_winograd_has_statistics(plan))
        return 0;
    int64_t moments = (part_of(plan, plan->total[CLF_N] - 1) + 1) * all_channels(plan);
    return (size_t)clf_round_up(moments * (int64_t)sizeof(clf_moments), CLF_WORKSPACE_ALIGNMENT);
}

/* Some channels of one image, from its first pixel on. Returns the run's pixels. */
static int64_t add_run(const clf_winograd *plan, run_of_tiles run, char *image, int64_t channels,
                       bool is_first, clf_norm_terms *terms) {
    const clf_dim *y = plan->nest.y;
    const clf_combs *columns = &plan->axis[2].tiles;
    clf_dtype dtype = plan->nest.problem.dtype;
    int64_t left = clf_comb_start(columns, run.tile[2]),
            rows = outputs_in_tile(plan, 1, run.tile[1]);
    int64_t width = clf_min(run.count * columns->teeth, columns->extent - left);
    int64_t at = run.tile[0] * y[CLF_O].to +
                 clf_comb_start(&plan->axis[1].tiles, run.tile[1]) * y[CLF_O + 1].to +
                 left * y[CLF_O + 2].to;
    for (int64_t i = 0; i < channels && is_first; i++)
        terms->centre[i] = clf_load(dtype, image, at + i * y[CLF_K].to);
    bool by_column = y[CLF_K].to == 1;
    clf_norm_block line = {dtype,
                           by_column ? width : channels,
                           by_column ? channels : width,
                           .x.pitch = y[by_column ? CLF_O + 2 : CLF_K].to,
                           .terms = terms,
                           .by_column = by_column};
    for (int64_t row = 0; row < rows; row++, at += y[CLF_O + 1].to) {
        line.x.start = image + at * clf_dtype_size(dtype);
        plan->cpu->kernels->norm->accumulate(&line);
    }
    return rows * width;
}

/* Takes the block's rows from `row` to the end of its image, and returns where that is. */
static int64_t add_part(const clf_winograd *plan, const clf_block *block, int64_t row,
                        clf_output output, clf_moments *moments) {
    const clf_dim *y = plan->nest.y;
    int64_t tile = block->start[CLF_N] + row, image = tile / image_tiles(plan);
    int64_t end =
        clf_min(block->count[CLF_N], (image + 1) * image_tiles(plan) - block->start[CLF_N]);
    output = clf_output_at(clf_output_at(output, &y[CLF_N], image), &y[CLF_G], block->start[CLF_G]);
    moments += part_of(plan, tile) * all_channels(plan) + block->start[CLF_G] * plan->total[CLF_K];
    int64_t last = block->start[CLF_K] + block->count[CLF_K];
    for (int64_t first = block->start[CLF_K]; first < last; first += CLF_NORM_SPAN) {
        int64_t channels = clf_min(CLF_NORM_SPAN, last - first), pixels = 0;
        clf_norm_terms terms = {0};
        run_of_tiles run;
        for (int64_t own = row; own < end; own += run.count) {
            run = run_at(plan, block, own);
            pixels += add_run(plan, run, clf_output_at(output, &y[CLF_K], first).out, channels,
                              own == row, &terms);
        }
        for (int64_t i = 0; i < channels; i++) {
            double rest = terms.sum[i] / (double)pixels;
            moments[first + i] = (clf_moments){(double)pixels, terms.centre[i] + rest,
                                               terms.product[i] - rest * terms.sum[i]};
        }
    }
    return end;
}

void clf_winograd_sum_outputs(const clf_winograd *plan, const clf_block *block, clf_output output,
                              clf_moments *moments) {
    for (int64_t row = 0; row < block->count[CLF_N];)
        row = add_part(plan, block, row, output, moments);
}

/* Chan, Golub and LeVeque's update. */
static void merge(clf_moments *all, clf_moments part) {
    double count = all->count + part.count, apart = part.mean - all->mean,
           move = apart * (part.count / count);
    *all = (clf_moments){count, all->mean + move,
                         all->squares + part.squares + apart * move * all->count};
}

void clf_winograd_merge_moments(const clf_winograd *plan, const clf_moments *moments) {
    const clf_conv_desc *conv = plan->choice.fused;
    int64_t groups = conv->statistics_groups, members = conv->out_channels / groups;
    for (int64_t set = 0; set < conv->batch * groups; set++) {
        int64_t tile = set / groups * image_tiles(plan),
                last = part_of(plan, tile + image_tiles(plan) - 1);
        clf_moments all = {0};
        for (int64_t part = part_of(plan, tile); part <= last; part++)
            for (int64_t i = 0; i < members; i++)
                merge(&all, moments[part * conv->out_channels + set % groups * members + i]);
        double variance = all.squares < 0 ? 0 : all.squares / all.count;
        plan->mean[set] = (float)all.mean;
        plan->inverse_deviation[set] = (float)(1 / __builtin_sqrt(variance + conv->epsilon));
    }
}
