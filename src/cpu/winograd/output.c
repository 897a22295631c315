/* Transforms a block's sums back, and puts them into y. */
#include "cpu/winograd/strips.h"

/* Finishes the staged outputs from `begin` up to `end` along the innermost axis. */
static void finish_span(const clf_winograd *plan, const clf_strip *staged, int64_t begin,
                        int64_t end, clf_output output) {
    const clf_dim *y = plan->nest.y;
    int64_t apart = plan->axis[1].tiles.phases;
    const clf_dim *row = &y[CLF_O + 1];
    clf_dim pixel = y[CLF_O + 2];
    clf_dim channel = y[CLF_K];
    pixel.size = clf_min(end, staged->width) - begin;
    pixel.from = STAGED_LANES;
    channel.size = staged->channels;
    channel.from = 1;
    if (pixel.size <= 0)
        return;
    clf_copy copy = {0};
    clf_copy_add(&copy, channel);
    clf_copy_add(&copy, pixel);
    clf_copy_add(&copy, (clf_dim){staged->end_row, staged->row_pitch, row->to * apart,
                                  row->residual * apart, 0});
    output = clf_output_at(output, &pixel, begin);
    clf_copy_finish(plan->cpu->kernels, &copy, (float *)staged->spatial + begin * STAGED_LANES,
                    &output);
}

/* The run has whole periods of interleaved tiles, which fill a span, or a part of one period. */
static void write_staged(const clf_winograd *plan, clf_strip strip, float *staged,
                         clf_output output) {
    int64_t channels = strip.channels;
    int64_t teeth = strip.size[1];
    bool fills = strip.tiles >= strip.phases;
    output = clf_output_at(output, &plan->nest.y[CLF_O + 2], strip.position);
    strip.width =
        clf_min(strip.width - strip.position, fills ? strip.tiles * teeth : teeth * strip.phases);
    strip.position = 0;
    strip.spatial = staged;
    strip.pixel_pitch = STAGED_LANES;
    strip.row_pitch = strip.width * STAGED_LANES;
    for (int64_t lane = 0; lane < channels; lane += STAGED_LANES) {
        strip.channels = clf_min(STAGED_LANES, channels - lane);
        plan->cpu->kernels->transform_output(&strip);
        clf_output part = clf_output_at(output, &plan->nest.y[CLF_K], lane);
        if (fills)
            finish_span(plan, &strip, 0, strip.width, part);
        for (int64_t i = 0; i < teeth && !fills; i++)
            finish_span(plan, &strip, i * strip.phases, i * strip.phases + strip.tiles, part);
        strip.transformed += STAGED_LANES;
    }
}

/* The same tile of each row of the block. They are finished together, since the rows are the
 * gradient's input channels, which lie close in memory. */
static void write_batch_staged(const clf_winograd *plan, clf_strip strip, float *staged,
                               clf_output output) {
    const clf_dim *y = plan->nest.y;
    int64_t channels = strip.channels;
    int64_t columns =
        clf_range_inside(strip.position, strip.spacing, strip.size[1], strip.width).end;
    int64_t row_pitch = columns * STAGED_LANES;
    output = clf_output_at(output, &y[CLF_O + 2], strip.position);
    clf_copy tile = {0};
    clf_copy_add(&tile, (clf_dim){columns, STAGED_LANES, strip.spacing * strip.pixel_pitch, 0, 0});
    clf_copy_add(&tile, (clf_dim){strip.end_row, row_pitch, strip.row_pitch, 0, 0});
    clf_copy_add(&tile, (clf_dim){strip.tiles, strip.end_row * row_pitch, y[CLF_N].to, 0, 0});
    strip.spatial = staged;
    strip.position = 0;
    strip.spacing = 1;
    strip.width = columns;
    strip.pixel_pitch = STAGED_LANES;
    strip.row_pitch = row_pitch;
    strip.spatial_pitch = strip.end_row * row_pitch;
    for (int64_t lane = 0; lane < channels; lane += STAGED_LANES) {
        strip.channels = clf_min(STAGED_LANES, channels - lane);
        plan->cpu->kernels->transform_output(&strip);
        clf_copy copy = tile;
        clf_copy_add(&copy, (clf_dim){strip.channels, 1, y[CLF_K].to, 0, 0});
        clf_output part = clf_output_at(output, &y[CLF_K], lane);
        clf_copy_finish(plan->cpu->kernels, &copy, staged, &part);
        strip.transformed += STAGED_LANES;
    }
}

void clf_winograd_write(const clf_winograd *plan, const clf_block *block, float *sums,
                        float *staged, clf_output output) {
    const clf_dim *y = plan->nest.y;
    const clf_combs *rows = &plan->axis[1].tiles;
    const clf_combs *columns = &plan->axis[2].tiles;
    output = clf_output_at(clf_output_at(output, &y[CLF_G], block->start[CLF_G]), &y[CLF_K],
                           block->start[CLF_K]);
    clf_strip strip = {
        .points = {plan->axis[1].points, plan->axis[2].points},
        .size = {(int)rows->teeth, (int)columns->teeth},
        .channels = block->count[CLF_K],
        .row_pitch = rows->phases * y[CLF_O + 1].to,
        .pixel_pitch = y[CLF_O + 2].to,
        .spacing = columns->phases,
        .width = columns->extent,
        .tile_pitch = plan->sum_pitch,
        .point_pitch = plan->sum_point_pitch,
        .bias = plan->writes_in_place ? output.bias : NULL,
        .bounds = clf_bounds_of(plan->writes_in_place ? output.epilogue : &(clf_epilogue){0}),
        .epilogue =
            plan->writes_in_place && !clf_is_simple(output.epilogue) ? output.epilogue : NULL};
    for (int64_t row = 0; row < block->count[CLF_N]; row += strip.tiles) {
        run_of_tiles run = run_at(plan, block, row);
        int64_t phase = run.tile[2] % columns->phases;
        if (!plan->writes_in_place && run.count > columns->phases - phase)
            run.count = phase ? columns->phases - phase : run.count - run.count % columns->phases;
        int64_t top = clf_comb_start(rows, run.tile[1]);
        clf_output at =
            clf_output_at(clf_output_at(output, &y[CLF_N], run.image), &y[CLF_O], run.tile[0]);
        at = clf_output_at(at, &y[CLF_O + 1], top);
        follow_combs(&strip, columns, run.tile[2], run.count, 1);
        strip.end_row = outputs_in_tile(plan, 1, run.tile[1]);
        strip.position = clf_comb_start(columns, run.tile[2]);
        strip.transformed = sums + row * plan->sum_pitch;
        strip.spatial = at.out;
        strip.residual = at.residual;
        if (plan->vectors_of_batch) {
            strip.tiles = block->count[CLF_N];
            strip.hop = strip.leap = 0;
            strip.spatial_pitch = y[CLF_N].to;
        }
        if (plan->writes_in_place)
            plan->cpu->kernels->transform_output(&strip);
        else if (plan->vectors_of_batch)
            write_batch_staged(plan, strip, staged, at);
        else
            write_staged(plan, strip, staged, at);
    }
}
