#include "cpu/bf16/fetcher.h"

#include "base/arithmetic.h"

void clf_fetcher_start(clf_fetcher *f, const uint16_t *tensor, int64_t offset,
                       const clf_extent *dim, int dims, int64_t calls) {
    clf_extent sorted[CLF_FETCHED_DIMS];
    for (int i = 0; i < dims; i++) {
        clf_extent next = {dim[i].size, clf_abs(dim[i].stride) * (int64_t)sizeof *tensor};
        offset += clf_min(0, (dim[i].size - 1) * dim[i].stride);
        int place = i;
        for (; place > 0 && sorted[place - 1].stride > next.stride; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = next;
    }
    f->run = (uintptr_t)tensor + (uintptr_t)offset * sizeof *tensor;
    f->next = f->run & -(uintptr_t)LINE_BYTES;
    f->run_bytes = sizeof *tensor;
    f->dims = 0;
    int64_t runs = 1;
    uintptr_t alignment = f->run;
    for (const clf_extent *d = sorted; d < sorted + dims; d++) {
        if (d->size == 1 || (!f->dims && d->stride < f->run_bytes + LINE_BYTES)) {
            f->run_bytes += (d->size - 1) * d->stride;
            continue;
        }
        f->index[f->dims] = 0;
        f->dim[f->dims++] = *d;
        runs *= d->size;
        alignment |= (uintptr_t)d->stride;
    }
    int64_t lines = clf_ceil_div(f->run_bytes, LINE_BYTES) + (alignment % LINE_BYTES != 0);
    f->pace = clf_ceil_div(runs * lines, calls);
}
