#include "gpu/nvidia/bands/panels.h"

#include "base/arithmetic.h"

enum { CHUNK_BYTES = 16, NARROWEST = 16 };

static bool is_dense_along(int64_t stride, int64_t size) { return stride == 1 || size == 1; }

int64_t clf_channel_stride(const clf_problem *p, const clf_strides *s, int64_t members) {
    return members == 1                                         ? s->group
           : p->groups == 1 || s->group == members * s->channel ? s->channel
                                                                : 0;
}

bool clf_bands_have_planes(const clf_problem *p) { return p->x.axis[2] == 1 && p->y.axis[2] == 1; }

static bool suits(const clf_problem *p, const clf_strides *s, int64_t members,
                  const int64_t size[CLF_AXES]) {
    enum { LONGEST = 1 << 27 };
    int64_t channels = p->groups * members, stride = clf_channel_stride(p, s, members);
    for (int axis = 0; axis < CLF_AXES; axis++)
        if (size[axis] > LONGEST || !clf_tma_takes(size[axis], s->axis[axis]))
            return false;
    return channels <= LONGEST && clf_tma_takes(channels, stride) &&
           clf_tma_takes(p->batch, s->outer) &&
           (clf_bands_have_planes(p) || is_dense_along(stride, channels));
}

const char *clf_why_not_bands(const clf_gpu *gpu, const clf_problem *p) {
    enum { FARTHEST = 1 << 10 };
    const char *obstacle = clf_why_not_engine(gpu, &clf_wgmma_engine, p);
    if (obstacle)
        return obstacle;
    for (int axis = 1; axis < CLF_AXES; axis++)
        if (p->filter[axis] != CLF_BAND_TAPS || p->stride[axis] > 2 || p->dilation[axis] != 1 ||
            p->stride[axis] != p->stride[1] || p->pad[axis] < 0 || p->pad[axis] > 2)
            return "needs a filter that ends in 3x3 adjacent taps, at stride 1 or 2";
    if (clf_max(p->filter[0], p->dilation[0]) > FARTHEST || clf_abs(p->pad[0]) > FARTHEST ||
        p->stride[0] > 8)
        return "the filter reaches too far in depth";
    if (!suits(p, &p->x, p->in_channels, p->in) || !suits(p, &p->y, p->out_channels, p->out))
        return "needs both images with channels first, or both with channels last";
    return NULL;
}

int64_t clf_bundle_groups(const clf_problem *p, int64_t channels, int64_t filters) {
    int64_t most = clf_min(channels / p->in_channels, filters / p->out_channels);
    return clf_min(clf_max(most, 1), p->groups);
}

bool clf_band_order_init(clf_band_order *order, int64_t batch, const int64_t size[CLF_AXES],
                         const clf_config *config, int64_t takers) {
    int32_t width = config->value[CLF_BAND_WIDTH], dealt = config->value[CLF_BAND_HEIGHT];
    int64_t across = clf_ceil_div(size[2], width), height = dealt ? dealt : size[1];
    if ((double)batch * (double)size[0] * (double)across * (double)size[1] > 0x1p28)
        return false;
    int64_t pieces = batch * size[0] * across;
    int64_t sheaves = clf_ceil_div(pieces, CLF_BAND_POSITIONS / width);
    int64_t all_rows = sheaves * clf_round_up(size[1], height);
    int64_t run_rows = dealt ? dealt : clf_ceil_div(all_rows, takers);
    *order = (clf_band_order){.across = clf_tc_divisor_of(across),
                              .depth = clf_tc_divisor_of(size[0]),
                              .height = clf_tc_divisor_of(height),
                              .sheaves = clf_tc_divisor_of(sheaves),
                              .pieces = (int32_t)pieces,
                              .width_log2 = __builtin_ctz((unsigned)width),
                              .rows = (int32_t)size[1],
                              .all_rows = (int32_t)all_rows,
                              .run_rows = (int32_t)run_rows,
                              .takers = (int32_t)takers};
    return takers * run_rows < 1 << 29;
}

int64_t clf_most_rows(const clf_band_order *order) {
    return clf_ceil_div(order->all_rows, (int64_t)order->takers * order->run_rows) *
           order->run_rows;
}

double clf_most_bands(const clf_band_order *order) {
    int64_t height = order->height.value;
    return (double)(clf_ceil_div(clf_most_rows(order), height) +
                    (order->run_rows % height != 0 && height % order->run_rows != 0));
}

clf_band_tensor clf_band_tensor_of(const clf_problem *p, clf_role role, int64_t bundle_groups,
                                   int64_t start) {
    clf_strides s = role == CLF_X ? p->x : p->y;
    int64_t members = role == CLF_X ? p->in_channels : p->out_channels;
    const int64_t *size = role == CLF_X ? p->in : p->out;
    bool has_planes = clf_bands_have_planes(p);
    s.channel = has_planes ? clf_channel_stride(p, &s, members) : 1;
    s.group = 0;
    clf_band_tensor t = {clf_tc_strides_of(&s),
                         clf_tc_divisor_of(members),
                         {(int32_t)size[0], (int32_t)size[1], (int32_t)size[2]},
                         (int32_t)(bundle_groups * members),
                         (int32_t)(p->groups * members),
                         p->unaligned ? 2 : CHUNK_BYTES};
    int64_t ends = has_planes ? size[2] | start : t.bundle_channels | t.all_channels;
    while (t.move_bytes > 2 &&
           (ends % (t.move_bytes / 2) != 0 ||
            !clf_strides_align(p, &s, has_planes ? &s.axis[2] : &s.channel, t.move_bytes)))
        t.move_bytes /= 2;
    return t;
}

static void narrow_input(clf_band_input *in) {
    in->tensor.move_bytes = in->tensor.move_bytes == 8 ? 4 : in->tensor.move_bytes;
}

/* A piece has a lane for every two of its positions. */
static void add_rounds(clf_band_input *in, int32_t first, int32_t elements, int32_t width) {
    int32_t at_once = (int32_t)clf_min(elements, width);
    for (int32_t done = 0; done < elements; done += at_once)
        in->round[in->rounds++] =
            (clf_band_round){first + done, 2, __builtin_ctz((unsigned)at_once / 2)};
}

static void shape_pixels(clf_band_input *in, int32_t pixels, int32_t width) {
    enum { SWIZZLE_BYTES = 512 };
    in->lines = pixels;
    in->line_bytes = CLF_BAND_PIXEL_BYTES;
    in->swizzle = CLF_BAND_PIXEL_BYTES - CHUNK_BYTES;
    in->box_bytes = pixels * CLF_BAND_PIXEL_BYTES;
    in->piece_bytes = (int32_t)clf_round_up(in->box_bytes, SWIZZLE_BYTES);
    add_rounds(in, 0, CLF_BAND_CHANNELS, width);
}

clf_band_input clf_haloed_panels(const clf_problem *p, int64_t bundle_groups, int32_t width,
                                 int32_t stride, int32_t pad, int32_t start) {
    clf_band_input in = {.tensor = clf_band_tensor_of(p, CLF_X, bundle_groups, start),
                         .first[2] = -pad,
                         .step[2] = stride,
                         .depth_dilation = (int32_t)p->dilation[0],
                         .pad = pad};
    narrow_input(&in);
    if (clf_bands_have_planes(p)) {
        /* An odd number of chunks spreads neighbouring lines over the banks. */
        bool reads_after = stride == 1 || pad + start == 0;
        int32_t pixels = width * stride;
        in.first[2] = start - CLF_BAND_MARGIN;
        in.lines = (int32_t)clf_min(in.tensor.all_channels, CLF_BAND_CHANNELS);
        in.line_bytes = 2 * (pixels + CLF_BAND_MARGIN * (reads_after ? 3 : 1));
        in.box_bytes = in.lines * in.line_bytes;
        in.piece_bytes = CLF_BAND_CHANNELS * in.line_bytes;
        add_rounds(&in, CLF_BAND_MARGIN, pixels, width);
        in.round[in.rounds++] = (clf_band_round){CLF_BAND_MARGIN - 2, pixels + 2, reads_after};
    } else {
        shape_pixels(&in, (width - 1) * stride + CLF_BAND_TAPS, width);
    }
    in.panel_bytes = CLF_BAND_POSITIONS / width * in.piece_bytes;
    return in;
}

clf_band_input clf_plain_panels(const clf_problem *p, int64_t bundle_groups, int32_t width,
                                int32_t ring) {
    clf_band_input in = {.tensor = clf_band_tensor_of(p, CLF_Y, bundle_groups, 0),
                         .step = {1, 1, 1}};
    narrow_input(&in);
    if (!clf_bands_have_planes(p)) {
        shape_pixels(&in, width, width);
        in.panel_bytes = CLF_BAND_POSITIONS * CLF_BAND_PIXEL_BYTES;
        return in;
    }
    /* Each piece has a ring of its own, since wgmma needs its rows evenly spaced. */
    in.lines = (int32_t)clf_min(in.tensor.all_channels, CLF_BAND_CHANNELS);
    in.line_bytes = 2 * width;
    in.swizzle = in.line_bytes - CHUNK_BYTES;
    in.box_bytes = in.lines * in.line_bytes;
    in.panel_bytes = CLF_BAND_CHANNELS * in.line_bytes;
    in.piece_bytes = ring * in.panel_bytes;
    add_rounds(&in, 0, width, width);
    return in;
}

static int64_t columns_of(const clf_band_input *in, bool has_planes) {
    return has_planes ? in->line_bytes / 2 : in->lines;
}

clf_status clf_fit_panels_to_pointer(const clf_gpu *gpu, int64_t batch, bool has_planes,
                                     clf_buffer buffer, clf_band_input *in) {
    const clf_band_tensor *t = &in->tensor;
    in->tensor.move_bytes = clf_widest_move(buffer, t->move_bytes);
    narrow_input(in);
    if (t->move_bytes < CHUNK_BYTES)
        return CLF_OK;
    clf_map_axis channels = {t->all_channels, t->strides.channel,
                             has_planes ? in->lines : CLF_BAND_CHANNELS};
    clf_map_axis columns = {t->size[2], t->strides.axis[2], columns_of(in, has_planes)};
    const clf_map_axis axes[] = {has_planes ? columns : channels,
                                 has_planes ? channels : columns,
                                 {t->size[1], t->strides.axis[1], 1},
                                 {t->size[0], t->strides.axis[0], 1},
                                 {batch, t->strides.outer, 1}};
    clf_mapping mapping = clf_exact_mapping(2, CLF_COUNT(axes), axes);
    mapping.swizzle = __builtin_popcount((unsigned)in->swizzle);
    return clf_encode_map(gpu, &mapping, clf_address(buffer), &in->map);
}

void clf_offer_bands(const clf_gpu *gpu, const clf_problem *p, clf_config config,
                     const int64_t size[CLF_AXES], clf_band_estimate *estimate,
                     clf_candidates *candidates) {
    enum { SHORTEST = 8 };
    int64_t covered = INT64_MAX;
    for (int32_t width = CLF_BAND_POSITIONS; width >= NARROWEST; width /= 2) {
        /* Narrower pieces load more halos, so they must leave fewer positions empty. */
        if (clf_round_up(size[2], width) >= covered)
            continue;
        covered = clf_round_up(size[2], width);
        if (width > NARROWEST && size[2] <= width / 2)
            continue;
        config.value[CLF_BAND_WIDTH] = width;
        config.value[CLF_BAND_HEIGHT] = 0;
        clf_candidate one_run = {.config = config}, best = {0};
        if (estimate(gpu, p, &one_run))
            clf_offer(candidates, one_run);
        bool has_neighbours = p->filter[0] > 1 || size[2] > width;
        for (int64_t parts = 1; has_neighbours && parts <= clf_max(size[1] / SHORTEST, 1);
             parts += (parts + 1) / 2) {
            config.value[CLF_BAND_HEIGHT] = (int32_t)clf_ceil_div(size[1], parts);
            clf_candidate dealt = {.config = config};
            if (estimate(gpu, p, &dealt) && (best.seconds == 0 || dealt.seconds < best.seconds))
                best = dealt;
        }
        if (best.seconds > 0)
            clf_offer(candidates, best);
    }
}

int64_t clf_room_for_panels(const clf_gpu *gpu, const clf_band_input *in) {
    enum { BESIDE_A_LARGE_CACHE = 131 << 10 };
    return in->tensor.move_bytes == CHUNK_BYTES ? gpu->max_shared_bytes : BESIDE_A_LARGE_CACHE;
}

clf_panel_cost clf_panel_cost_of(const clf_gpu *gpu, const clf_band_input *in,
                                 const clf_band_order *order, bool has_planes) {
    const clf_band_costs *c = clf_band_costs_of(&gpu->device);
    const clf_band_tensor *t = &in->tensor;
    int pieces = CLF_BAND_POSITIONS >> order->width_log2;
    int64_t channels = clf_min(t->all_channels, CLF_BAND_CHANNELS);
    int64_t columns = clf_min(columns_of(in, has_planes), t->size[2]);
    double lines = (double)(pieces * (has_planes ? channels : columns));
    double sectors =
        lines * (double)clf_ceil_div(2 * (has_planes ? columns : channels), CLF_SECTOR_BYTES);
    if (t->move_bytes == CHUNK_BYTES) {
        int64_t pitch = t->strides.axis[has_planes ? 1 : 2] | (has_planes ? 0 : t->bundle_channels);
        double line = (has_planes ? c->plane_line : c->pixel_line) +
                      (has_planes && 2 * pitch % CLF_TC_ROW_BYTES != 0) * c->straddling_line;
        return (clf_panel_cost){
            c->box * pieces,
            c->box_byte * pieces * in->box_bytes + c->sector * sectors +
                lines * (line + (2 * pitch % CLF_SECTOR_BYTES ? c->split_line : 0))};
    }
    double copies = 0;
    for (int i = 0; i < in->rounds; i++)
        copies += (double)clf_ceil_div((int64_t)in->lines * pieces << in->round[i].words_log2, 32);
    return (clf_panel_cost){copies * (t->move_bytes == 4 ? c->word : c->halves),
                            c->sector * sectors +
                                lines * (has_planes ? c->copied_plane : c->copied_pixel)};
}

double clf_band_bytes(const clf_problem *p, const clf_band_tensor *t) {
    return 2.0 * (double)p->batch * t->all_channels * t->size[0] * t->size[1] * t->size[2];
}

double clf_share_apart(const clf_gpu *gpu, const clf_problem *p, const clf_config *config) {
    double bytes = clf_problem_bytes(p), cached = clf_band_costs_of(&gpu->device)->cached_bytes;
    return config->value[CLF_BAND_HEIGHT] ? 0 : bytes / (bytes + cached);
}

double clf_band_traffic(const clf_gpu *gpu, const clf_problem *p, const clf_band_input *in,
                        const clf_band_order *order, const clf_config *config, int64_t depth_taps) {
    const clf_band_costs *c = clf_band_costs_of(&gpu->device);
    bool has_planes = config->value[CLF_BAND_PLANES];
    double apart = clf_share_apart(gpu, p, config);
    return clf_band_bytes(p, &in->tensor) * (has_planes ? c->plane_traffic : c->pixel_traffic) *
           (1 + apart * c->refetched * (double)(depth_taps - 1)) *
           (1 + apart * c->refetched_across *
                    (has_planes && order->sheaves.value > p->batch * order->depth.value));
}
