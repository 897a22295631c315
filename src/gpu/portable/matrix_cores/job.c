/* How the kernel reaches each tensor: which taps may be missing, and where it can move runs. */
#include "base/arithmetic.h"
#include "gpu/portable/matrix_cores/cores.h"
#include "gpu/portable/packing.h"

static unsigned size_of_digit(const clf_space *space, int digit) {
    return digit ? space->axis[digit - 1].size : space->lead.size;
}

/* Whether every `length` indices along a side are neighbours in memory that exist together, at a
 * multiple of their joint size from the origin. */
static bool lies_in_runs(const clf_addressing *address, const clf_space *const sides[2], int side,
                         const unsigned taps[CLF_AXES], clf_offset element, unsigned length) {
    clf_offset run = 1, others = 0;
    bool goes_on = true;
    for (int i = 0; i <= CLF_AXES; i++) {
        int digit = (CLF_AXES - i + sides[side]->lead_is_fastest) % (CLF_AXES + 1);
        unsigned size = size_of_digit(sides[side], digit);
        clf_offset stride = address->stride[side][digit];
        if (size_of_digit(sides[!side], digit) > 1)
            others |= address->stride[!side][digit];
        if (size == 1)
            continue;
        goes_on = goes_on && stride == run * element && (digit == 0 || taps[digit - 1] == 0);
        if (goes_on)
            run *= size;
        else
            others |= stride;
    }
    return run % length == 0 && others % (length * element) == 0;
}

static const char *describe_factor(clf_operand *tensor, const clf_space *first,
                                   const clf_space *terms, clf_factor *factor) {
    const clf_space *const sides[] = {first, terms};
    *factor = (clf_factor){.origin = tensor->address.origin};
    for (int side = 0; side < 2; side++) {
        if (!clf_pack_offsets(tensor->address.stride[side], sides[side], &factor->lift[side]))
            return "a tensor spans over 4 GiB";
        factor->origin -= factor->lift[side];
    }
    int64_t bits = 0;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        if (clf_position_bits(tensor, sides, axis) < 0)
            continue;
        int side = terms->axis[axis].size < first->axis[axis].size;
        factor->first_bit[side][axis] = 1U << bits;
        bits += factor->taps[axis] = sides[side]->axis[axis].size;
        if (bits > CLF_CORES_TAP_BITS)
            return "the padded axes have too many taps";
    }
    for (int side = 0; side < 2; side++)
        if (lies_in_runs(&tensor->address, sides, side, factor->taps, 2, CLF_CORES_RUN))
            factor->has_runs = true, tensor->dense_side = side;
    return NULL;
}

static bool lies_in_quads(const clf_product *p, const clf_addressing *address) {
    static const unsigned no_taps[CLF_AXES];
    const clf_space *const sides[] = {&p->rows, &p->columns};
    clf_offset element = p->finishing.dtype == CLF_KERNEL_FLOAT32 ? 4 : 2;
    return lies_in_runs(address, sides, p->out.dense_side, no_taps, element, 4) &&
           (address->origin | address->group | p->part_stride) % (4 * element) == 0;
}

/* With channels last, all the taps take one line of channels before the next, which keeps their
 * pixels in the first cache. */
static clf_divisor chunk_of(const clf_space *terms) {
    const unsigned line = CLF_LINE / 2;
    unsigned channels = terms->lead_is_fastest ? terms->lead.size : 1;
    return clf_divisor_of(channels % line ? channels : line);
}

const char *clf_cores_job_of(const clf_product *product, int64_t groups, clf_cores_job *job) {
    *job = (clf_cores_job){
        {.product = *product}, product->columns.count > product->rows.count, groups};
    clf_cores_parameters *to = &job->parameters;
    clf_product *p = &to->product;
    if ((p->rows.count | p->columns.count | p->terms.count) & CLF_TOO_MANY)
        return "it is too large for one launch";
    if (job->is_turned)
        clf_product_transpose(p);
    to->chunk = chunk_of(&p->terms);
    to->stores_quads = !p->out.has_holes && lies_in_quads(p, &p->out.address) &&
                       (!p->finishing.has_residual || lies_in_quads(p, &p->residual));
    const char *why_not = describe_factor(&p->data, &p->rows, &p->terms, &to->data);
    return why_not ? why_not : describe_factor(&p->filter, &p->columns, &p->terms, &to->filter);
}

double clf_cores_blocks(const clf_cores_shape *shape, const clf_cores_job *job) {
    const clf_product *p = &job->parameters.product;
    return (double)clf_ceil_div(p->rows.count, shape->rows) *
           (double)clf_ceil_div(p->columns.count, shape->columns) * (double)job->groups;
}
