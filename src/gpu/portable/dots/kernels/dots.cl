/* A pointwise layer on a handful of pixels, as one dot product for each result. Such a layer takes
 * as long as its waits for memory, so a team of threads asks for all of a result's terms at once.
 */
#include "../../kernels/prelude.h"

#include "../../kernels/parameters.h"
#include "dots_parameters.h"

#include "../../kernels/elements.h"
#include "../../kernels/places.h"

#define THREADS (1 << CLF_DOTS_THREAD_BITS)
#define AT_ONCE CLF_DOTS_AT_ONCE
#define FAN_IN 16

FUNCTION void load_terms(int is_wide, GLOBAL char *at, int stride, unsigned first, unsigned step,
                         unsigned count, unsigned *bits) {
    UNROLLED
    for (int i = 0; i < AT_ONCE; i++)
        bits[i] = load_if_below(first + i * step, count, stepped(at, stride, i), is_wide);
}

FUNCTION float sum_slice(const clf_product *p, GLOBAL char *data, GLOBAL char *filter,
                         unsigned first, unsigned step) {
    const clf_offset data_stride = p->data.address.stride[1][0];
    const clf_offset filter_stride = p->filter.address.stride[1][0];
    const unsigned count = p->terms.count;
    float sum = 0;
    ROLLED
    for (; first < count; first += AT_ONCE * step) {
        unsigned bits[2 * AT_ONCE];
        GLOBAL char *x = data + first * data_stride, *w = filter + first * filter_stride;
        int x_step = (int)(step * data_stride), w_step = (int)(step * filter_stride);
        if (p->dtype == CLF_KERNEL_FLOAT32) {
            load_terms(1, x, x_step, first, step, count, bits);
            load_terms(1, w, w_step, first, step, count, bits + AT_ONCE);
        } else {
            load_terms(0, x, x_step, first, step, count, bits);
            load_terms(0, w, w_step, first, step, count, bits + AT_ONCE);
            widen(bits, 2 * AT_ONCE, p->dtype);
        }
        UNROLLED
        for (int i = 0; i < AT_ONCE; i++)
            sum += float_of(bits[i]) * float_of(bits[AT_ONCE + i]);
    }
    return sum;
}

/* Of up to FAN_IN shares, `apart` slices from each other. */
FUNCTION float add_shares(LOCAL const float *shares, clf_lanes slices, unsigned apart,
                          unsigned end) {
    float sum = 0;
    UNROLLED
    for (unsigned i = 0; i < FAN_IN; i++)
        sum += i * apart <= end ? shares[THREAD + (i * apart << slices.shift)] : 0;
    return sum;
}

KERNEL(THREADS, 4) dots(TENSORS, const clf_dots_parameters parameters) {
    SHARED float shares[THREADS];
    const clf_dots_parameters *d = &parameters;
    const clf_product *p = &d->product;
    RELEASE_NEXT_KERNEL();
    unsigned slice = THREAD >> d->slice.shift & d->slice.mask;
    unsigned result = BLOCK * (d->result.mask + 1) + (THREAD >> d->result.shift & d->result.mask);
    unsigned group = smaller(result, d->results - 1);
    digits column = channel_digits(take(&group, d->columns));
    digits row = digits_of(&p->rows, take(&group, d->rows));
    clf_offset data = offset_of(&p->data.address, 0, row, group);
    clf_offset filter = offset_of(&p->filter.address, 0, column, group);
    clf_offset out =
        offset_of(&p->out.address, 0, row, group) + offset_of(&p->out.address, 1, column, 0);
    AWAIT_INPUTS();
    unsigned bias = 0;
    if (p->finishing.has_bias)
        bias = load_bits(ADDRESS(bias) + (clf_offset)(group * p->bias_group + column.lead) *
                                             (p->dtype == CLF_KERNEL_FLOAT32 ? 4 : 2),
                         p->dtype == CLF_KERNEL_FLOAT32);
    shares[THREAD] =
        sum_slice(p, ADDRESS(data) + data, ADDRESS(filter) + filter, slice, d->slice.mask + 1);
    BARRIER();
    if (slice < FAN_IN)
        shares[THREAD] = add_shares(shares, d->slice, FAN_IN, d->slice.mask);
    BARRIER();
    if (slice > 0 || result >= d->results)
        return;
    widen(&bias, 1, p->dtype);
    finish(&p->finishing, add_shares(shares, d->slice, 1, d->slice.mask), float_of(bias),
           ADDRESS(out) + out,
           ADDRESS(residual) +
               (offset_of(&p->residual, 0, row, group) + offset_of(&p->residual, 1, column, 0)));
}
