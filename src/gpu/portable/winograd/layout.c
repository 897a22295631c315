#include "gpu/portable/winograd/layout.h"

#include "base/arithmetic.h"
#include "core/dtype.h"
#include "core/winograd.h"

enum { PLANES = CLF_WINOGRAD_PLANES, FEWEST_CHANNELS = 16, MOST_CHANNELS = 4096 };

/* How much the transforms magnify a variance. */
#define GAIN (5.4 * 5.4)

static const clf_stencil_shape window = {.tile = {4, 4}, .chunk = {3, 3}, .stride = 1};

/* Two levels of about half the channels each, unless one is accurate enough. */
static int64_t level_terms_of(const clf_problem *p, int64_t channels) {
    double most = clf_winograd_most_additions(p, 9.0 * (double)channels, GAIN);
    int64_t longest = clf_min((int64_t)most, CLF_LEVEL_TERMS);
    if (channels <= longest)
        return clf_round_up(channels, CLF_LEVEL_UNIT);
    return clf_min(clf_round_up(clf_ceil_div(channels, 2), CLF_LEVEL_UNIT),
                   longest / CLF_LEVEL_UNIT * CLF_LEVEL_UNIT);
}

/* The plain copy follows the transformed filter. It has its taps innermost, unless the data has
 * its channels there. */
static clf_strides strides_of_copy(const clf_problem *p, const clf_winograd_layout *l) {
    int64_t channels = p->in_channels;
    return l->has_channels_last[CLF_OF_INPUT]
               ? (clf_strides){9 * channels, 0, 1, {0, 3 * channels, channels}}
               : (clf_strides){9 * channels, 0, 9, {0, 3, 1}};
}

/* As winograd_output.cl reads a part. */
static clf_strides strides_of_part(const int64_t size[CLF_AXES], const clf_winograd_layout *l) {
    int64_t pixels = clf_volume(size), step = l->has_channels_last[CLF_OF_OUTPUT] ? l->columns : 1;
    return (clf_strides){pixels * l->columns,
                         0,
                         step == 1 ? pixels : 1,
                         {size[1] * size[2] * step, size[2] * step, step}};
}

clf_product clf_winograd_direct(const clf_problem *p, const clf_winograd_layout *l, bool in_parts) {
    clf_problem direct = *p;
    if (l->is_packed)
        direct.w = strides_of_copy(p, l);
    if (in_parts && p->direction == CLF_FORWARD)
        direct.y = strides_of_part(p->out, l);
    else if (in_parts)
        direct.x = strides_of_part(p->in, l);
    clf_products products;
    clf_products_of(&direct, false, in_parts, &products);
    clf_product *product = &products.item[0];
    if (l->is_packed)
        product->filter.address.origin +=
            (clf_offset)clf_winograd_matrix_bytes(l, CLF_OF_FILTER, 0);
    if (in_parts)
        product->out.address.origin += CLF_WINOGRAD_FIRST_PART;
    return *product;
}

const char *clf_winograd_lay_out(const clf_problem *p, clf_winograd_layout *l) {
    if (p->direction != CLF_FORWARD && p->direction != CLF_BACKWARD_DATA)
        return "is only for forward and backward-data";
    if (p->math == CLF_MATH_STRICT)
        return "strict math allows no transforms";
    if (p->filter[0] != 1 || p->filter[1] != 3 || p->filter[2] != 3 || p->groups != 1 ||
        clf_volume(p->stride) != 1)
        return "is only for 3x3 filters with stride 1 and one group";
    clf_products products;
    clf_cut cut;
    const char *why_not = clf_products_of(p, false, false, &products);
    if (why_not)
        return why_not;
    const clf_product *product = &products.item[0];
    if (products.count != 1 || products.has_gaps || product->terms.axis[1].size != 3 ||
        product->terms.axis[2].size != 3 || !clf_cut_product(product, &window, 0, &cut) ||
        cut.waste > 4)
        return "the image does not suit 4x4 tiles";
    *l = (clf_winograd_layout){
        .direct = *product,
        .raw_filter = product->filter,
        .cut = cut,
        .channels = product->terms.lead.size,
        .columns = product->columns.count,
        .tiles = cut.tiles.count,
        .level_terms = level_terms_of(p, product->terms.lead.size),
        .has_channels_last = {true, product->data.dense_side, product->out.dense_side},
        .is_packed = p->packed};
    if (clf_min(l->channels, l->columns) < FEWEST_CHANNELS || l->channels > MOST_CHANNELS ||
        l->channels * l->columns > INT32_MAX / PLANES)
        return "the channels are too few or too many";
    if (p->packed) {
        l->direct = clf_winograd_direct(p, l, false);
        l->packed_bytes = (size_t)(clf_winograd_matrix_bytes(l, CLF_OF_FILTER, 0) +
                                   9 * l->channels * l->columns * clf_dtype_size(p->dtype));
    }
    return NULL;
}

int64_t clf_winograd_pairs(const clf_winograd_layout *l, clf_transform which, int64_t tiles) {
    return (which == CLF_OF_FILTER ? l->columns : tiles) *
           (which == CLF_OF_OUTPUT ? l->columns : l->channels);
}

int64_t clf_winograd_matrix_bytes(const clf_winograd_layout *l, clf_transform which,
                                  int64_t tiles) {
    return clf_round_up(clf_winograd_pairs(l, which, tiles) * PLANES * 4, CLF_WORKSPACE_ALIGNMENT);
}

int64_t clf_winograd_matrix_offset(const clf_winograd_layout *l, int which, int64_t batch) {
    if (which == CLF_OF_FILTER && l->is_packed)
        return 0;
    int64_t offset = clf_round_up(CLF_VOTERS, CLF_WORKSPACE_ALIGNMENT);
    for (int earlier = l->is_packed ? CLF_OF_INPUT : CLF_OF_FILTER; earlier < which; earlier++)
        offset += clf_winograd_matrix_bytes(l, (clf_transform)earlier, batch);
    return offset;
}

static clf_strides matrix_strides(const clf_winograd_layout *l, clf_transform which,
                                  int64_t tiles) {
    int64_t channels = which == CLF_OF_OUTPUT ? l->columns : l->channels;
    bool last = l->has_channels_last[which];
    return (clf_strides){.group = tiles * channels,
                         .channel = last ? 1 : tiles,
                         .axis = {0, 0, last ? channels : 1}};
}

/* It is a pointwise layer with a group for each plane. */
clf_matrix_job clf_winograd_multiplication(const clf_winograd_layout *l, int64_t tiles,
                                           int64_t batch, clf_product *product) {
    clf_problem p = {.batch = 1,
                     .groups = PLANES,
                     .in_channels = l->channels,
                     .out_channels = l->columns,
                     .in = {1, 1, tiles},
                     .out = {1, 1, tiles},
                     .filter = {1, 1, 1},
                     .stride = {1, 1, 1},
                     .dilation = {1, 1, 1},
                     .x = matrix_strides(l, CLF_OF_INPUT, tiles),
                     .w = {.outer = l->channels, .group = l->channels * l->columns, .channel = 1},
                     .y = matrix_strides(l, CLF_OF_OUTPUT, tiles),
                     .epilogue.alpha = 1};
    clf_products products;
    clf_products_of(&p, false, false, &products);
    *product = products.item[0];
    clf_operand *operands[] = {&product->filter, &product->data, &product->out};
    for (int which = CLF_OF_FILTER; which <= CLF_OF_OUTPUT; which++)
        operands[which]->address.origin = (clf_offset)clf_winograd_matrix_offset(l, which, batch);
    clf_matrix_job job = clf_matrix_job_of(product, PLANES);
    job.gate = CLF_FIRST_WAY;
    job.level_terms = l->level_terms;
    return job;
}
