/* Stages a tile at a time: some channels of part of a written row. The pixels that it comes from
 * are read as floats, in the order that is written, go through the prologue, and leave in runs. */
#include "cpu/shared/copy.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/parallel.h"
#include "cpu/staging/kernels/contracts.h"
#include "cpu/staging/staging.h"

#define CLF_COSTS staging_costs
#define CLF_COSTS_FILE "cpu/staging/staging.costs"
#include "core/cost_table.h"

enum { TILE_FLOATS = 10 << 10, MOST_CHANNELS = 128, MOST_PIXELS = 640, LINE = 16 };
enum { SCALE, SHIFT, FREQUENCY, AMPLITUDE, TABLES };

typedef struct scratch {
    float values[TILE_FLOATS], table[TABLES][MOST_CHANNELS], factor[MOST_PIXELS];
    int32_t source[MOST_PIXELS];
} scratch;

_Static_assert(sizeof(scratch) <= CLF_STACK_SCRATCH_BYTES, "scratch is on the stack");

typedef struct job {
    const clf_kernels *kernels;
    const clf_staging *s;
    const clf_buffer *buffers;
    int64_t channels, pixels; /* of a whole tile */
    int64_t channel_tiles, pixel_tiles, tiles;
    bool has_channels_last;
} job;

typedef struct tile {
    int64_t image, channel, channels, pixel, pixels;
    int64_t from, to, factor; /* the offsets of its row */
    int64_t low, width;       /* the part of that row which is read */
    int64_t channel_pitch, pixel_pitch;
} tile;

/* A source with channels first wants long rows. */
static job job_of(const clf_device *device, const clf_staging *s) {
    job j = {clf_cpu_of(device)->kernels, s, .has_channels_last = s->to_channel == 1};
    int64_t most = s->from_channel == 1 ? MOST_CHANNELS : j.has_channels_last ? 2 * LINE : LINE;
    j.channels = clf_min(s->channels, most);
    j.pixels = clf_min(TILE_FLOATS / clf_whole_lines(j.channels) / LINE * LINE, MOST_PIXELS);
    j.pixel_tiles = clf_ceil_div(s->axis[2].count, j.pixels);
    j.pixels = clf_whole_lines(clf_ceil_div(s->axis[2].count, j.pixel_tiles));
    j.channel_tiles = clf_ceil_div(s->channels, j.channels);
    j.tiles = s->images * s->axis[0].count * s->axis[1].count * j.pixel_tiles * j.channel_tiles;
    return j;
}

static const float *read_table(const job *j, int buffer, clf_dtype dtype, int64_t offset,
                               int64_t count, int64_t stride, float *to) {
    const void *table = clf_address(j->buffers[buffer]);
    if (!table)
        return NULL;
    for (int64_t i = 0; i < clf_whole_lines(count); i++)
        to[i] = i < count ? clf_load(dtype, table, offset + i * stride) : 0;
    return to;
}

static void read_tile(const job *j, const tile *t, scratch *own) {
    const clf_staging *s = j->s;
    const clf_staged_axis *a = &s->axis[2];
    clf_copy copy = {0};
    clf_copy_add(&copy, (clf_dim){t->channels, s->from_channel, t->channel_pitch, 0, 0});
    clf_copy_add(&copy, (clf_dim){t->width, a->from, t->pixel_pitch, 0, 0});
    clf_copy_stage(j->kernels, &copy, s->dtype,
                   clf_element(s->dtype, clf_address(j->buffers[CLF_STAGED_FROM]),
                               t->from + t->channel * s->from_channel + t->low * a->from),
                   own->values);
    int64_t entry = t->image * s->table_width + t->channel, count = t->channels;
    clf_prologue p = {
        own->values,
        j->has_channels_last ? t->width : count,
        j->has_channels_last ? count : t->width,
        j->has_channels_last ? t->pixel_pitch : t->channel_pitch,
        j->has_channels_last,
        read_table(j, CLF_STAGED_SCALE, CLF_FLOAT32, entry, count, 1, own->table[SCALE]),
        read_table(j, CLF_STAGED_SHIFT, s->shift_dtype, entry, count, 1, own->table[SHIFT]),
        read_table(j, CLF_STAGED_SNAKE, CLF_FLOAT32, t->channel, count, 1, own->table[FREQUENCY]),
        read_table(j, CLF_STAGED_SNAKE, CLF_FLOAT32, s->table_width + t->channel, count, 1,
                   own->table[AMPLITUDE]),
        read_table(j, CLF_STAGED_FACTOR, CLF_FLOAT32, t->factor + (a->first + t->low) * a->factor,
                   t->width, a->factor, own->factor),
        &s->activation};
    if (p.scale || p.shift || p.factor || s->activation.activation)
        j->kernels->prologue(&p);
}

/* Writes every `spacing`-th pixel from `first` on, for as long as their sources are evenly spaced.
 * Returns the next. */
static int64_t write_run(const job *j, const tile *t, const scratch *own, int64_t first,
                         int64_t spacing) {
    static const clf_epilogue plain = {.alpha = 1};
    static const float zero[LINE];
    const clf_staging *s = j->s;
    const int32_t *source = own->source;
    int64_t end = first + spacing;
    bool is_read = source[first] >= 0;
    int64_t step = is_read && end < t->pixels && source[end] >= 0 ? source[end] - source[first] : 0;
    while (end < t->pixels && source[end] == source[end - spacing] + step &&
           (source[end] >= 0) == is_read)
        end += spacing;
    if (source[first] == CLF_STAGED_ELSEWHERE)
        return end;
    clf_copy copy = {0};
    clf_copy_add(&copy, (clf_dim){t->channels, is_read * t->channel_pitch, s->to_channel, 0, 0});
    clf_copy_add(&copy, (clf_dim){(end - first) / spacing, step * t->pixel_pitch,
                                  spacing * s->axis[2].to, 0, 0});
    int64_t to = t->to + t->channel * s->to_channel + (t->pixel + first) * s->axis[2].to;
    clf_output output = {s->dtype, &plain,
                         (void *)clf_element(s->dtype, clf_address(j->buffers[CLF_STAGED_TO]), to),
                         NULL, NULL};
    clf_copy_finish(j->kernels, &copy,
                    is_read ? own->values + (source[first] - t->low) * t->pixel_pitch : zero,
                    &output);
    return end;
}

/* Gives the row's offsets, and returns 0 or why it has no source. */
static int64_t place_row(const clf_staging *s, int64_t row, tile *t) {
    int64_t lack = 0;
    for (int axis = 1; axis >= 0; row /= s->axis[axis--].count) {
        const clf_staged_axis *a = &s->axis[axis];
        int64_t source = clf_staged_source(a, s->padding, row % a->count);
        lack = clf_min(lack, source);
        t->from += source * a->from;
        t->to += row % a->count * a->to;
        t->factor += (a->first + source) * a->factor;
    }
    t->image = row;
    t->from += row * s->from_image;
    t->to += row * s->to_image;
    t->factor += row * s->factor_image;
    return lack;
}

static void stage_tile(const void *data, int64_t item, clf_worker *worker) {
    const job *j = data;
    const clf_staging *s = j->s;
    scratch *own = worker->scratch;
    tile t = {.channel = item % j->channel_tiles * j->channels,
              .pixel = item / j->channel_tiles % j->pixel_tiles * j->pixels,
              .low = INT64_MAX};
    t.channels = clf_min(j->channels, s->channels - t.channel);
    t.pixels = clf_min(j->pixels, s->axis[2].count - t.pixel);
    int64_t lack = place_row(s, item / j->channel_tiles / j->pixel_tiles, &t), high = -1;
    for (int64_t i = 0; i < t.pixels; i++) {
        int64_t source = lack ? lack : clf_staged_source(&s->axis[2], s->padding, t.pixel + i);
        own->source[i] = (int32_t)source;
        t.low = source < 0 ? t.low : clf_min(t.low, source);
        high = clf_max(high, source);
    }
    t.channel_pitch = j->has_channels_last ? 1 : j->pixels;
    t.pixel_pitch = j->has_channels_last ? clf_whole_lines(t.channels) : 1;
    if (high >= 0) {
        t.width = high + 1 - t.low;
        read_tile(j, &t, own);
    }
    int64_t spacing = 1 + s->axis[2].is_upsampled;
    for (int64_t phase = 0; phase < spacing; phase++)
        for (int64_t first = phase; first < t.pixels;)
            first = write_run(j, &t, own, first, spacing);
}

static clf_thread_schedule schedule_of(const clf_device *device, const job *j) {
    const staging_costs *c = staging_costs_of(device);
    const clf_cpu *cpu = clf_cpu_of(device);
    const clf_staging *s = j->s;
    int64_t pixels = clf_min(j->pixels, s->axis[2].count), elements = j->channels * pixels;
    int64_t run = j->has_channels_last ? j->channels : pixels;
    bool turns = (s->from_channel == 1) != j->has_channels_last;
    double line = clf_line_cycles(cpu, 4.0 * (double)elements * (double)j->tiles);
    /* A piece may stay in the cache, but the tensor that it is cut from may not. */
    double pixels_read = (double)(s->axis[0].size * s->axis[1].size) * (double)s->axis[2].size;
    double read_line = clf_line_cycles(cpu, 4.0 * (double)(s->images * s->channels) * pixels_read);
    double vectors =
        (double)elements / (double)run * (double)clf_ceil_div(run, cpu->kernels->lanes);
    double cycles = c->tile +
                    vectors * (c->vector + (s->activation.activation ? c->activation : 0)) +
                    clf_move_cycles(cpu, s->dtype, read_line, elements,
                                    turns ? elements / run : run, turns * run) +
                    clf_move_cycles(cpu, s->dtype, line, elements, run, 0);
    return clf_schedule_items(cpu, j->tiles, cycles, cycles);
}

static double stage_seconds(const clf_device *device, const clf_staging *staging) {
    job j = job_of(device, staging);
    return schedule_of(device, &j).cycles / CLF_HERTZ;
}

static clf_status stage(clf_device *device, const clf_staging_kernels *kernels,
                        const clf_staging *staging, const clf_buffer buffers[CLF_STAGED_BUFFERS],
                        void *stream) {
    (void)kernels, (void)stream;
    job j = job_of(device, staging);
    j.buffers = buffers;
    clf_run_job(clf_cpu_of(device), &(clf_job){.run = stage_tile,
                                               .data = &j,
                                               .items = j.tiles,
                                               .threads = schedule_of(device, &j).threads,
                                               .scratch_bytes = sizeof(scratch)});
    return CLF_OK;
}

double clf_cpu_fold_seconds(const clf_device *device, const clf_folding *folding) {
    double vectors = (double)clf_folded_elements(folding) / clf_cpu_of(device)->kernels->lanes;
    return staging_costs_of(device)->folded_vector * 4 * vectors / device->threads / CLF_HERTZ;
}

const clf_stager clf_cpu_stager = {.most_kibibytes = 32 << 10,
                                   .stage_seconds = stage_seconds,
                                   .fold_seconds = clf_cpu_fold_seconds,
                                   .stage = stage,
                                   .fold = clf_cpu_fold};
