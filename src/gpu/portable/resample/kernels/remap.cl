/* Nearest upsampling and padding, in which each output is the bits of one input, or a constant. */
#define PACK_TYPE SHAPE_0

#include "../../kernels/prelude.h"

#include "../../kernels/parameters.h"
#include "resample_parameters.h"

#include "../../kernels/elements.h"
#include "../../kernels/packs.h"
#include "../../kernels/places.h"
#include "bunch.h"

/* Negative where the constant stands. */
FUNCTION int source_of(const clf_resample_parameters *p, const clf_resample_axis *axis,
                       int output) {
    if (p->method == CLF_KERNEL_NEAREST)
        return nearest(axis, p->shift, output);
    int input = output - axis->pad, last = axis->in - 1;
    if (p->method == CLF_KERNEL_CONSTANT)
        return input > last ? -1 : input;
    if (p->method == CLF_KERNEL_REFLECT)
        return input < 0 ? -input : input > last ? last - (input - last) : input;
    return input < 0 ? 0 : input > last ? last : input;
}

/* Only the type's width counts. `column` is the output's place in its row. */
FUNCTION void read_bunch(const clf_resample_parameters *p, const bunch *b, int column,
                         GLOBAL const char *from, int dtype, pack *packs) {
    clf_offset pixel = 0;
    bool is_inside = true;
    UNROLLED
    for (int i = 0; i < 3; i++) {
        int source = source_of(p, &p->axis[i], i == 2 ? column : b->at[i]);
        is_inside &= source >= 0;
        pixel = pixel * p->axis[i].in + source;
    }
    UNROLLED
    for (unsigned k = 0; k < PACKS; k++)
        packs[k] = pack_of_words(p->value_bits);
    if (is_inside) {
        UNROLLED
        for (unsigned k = 0; k < PACKS; k++)
            packs[k] = load_pack(from, read_index(p, b, pixel, k), dtype, false);
    }
}

FUNCTION void write_bunch(const clf_resample_parameters *p, const bunch *b, GLOBAL char *to,
                          int dtype, const pack *packs) {
    UNROLLED
    for (unsigned k = 0; k < PACKS; k++)
        if (k < b->packs)
            store_packed(to, b->written + k * p->written.channel, dtype, packs[k]);
}

FUNCTION void copy_bunch(const clf_resample_parameters *p, const bunch *b, GLOBAL const char *from,
                         GLOBAL char *to, int dtype) {
    pack packs[PACKS];
#if PACK_TYPE == SCALARS
    if (dtype != CLF_KERNEL_FLOAT32 && p->is_paired) {
        pack next[PACKS];
        read_bunch(p, b, 2 * b->at[2], from, dtype, packs);
        read_bunch(p, b, 2 * b->at[2] + 1, from, dtype, next);
        UNROLLED
        for (unsigned k = 0; k < PACKS; k++)
            packs[k] = (packs[k] & 0xffff) | next[k] << 16;
        write_bunch(p, b, to, CLF_KERNEL_FLOAT32, packs);
        return;
    }
#endif
    read_bunch(p, b, b->at[2], from, dtype, packs);
    write_bunch(p, b, to, dtype, packs);
}

RESAMPLING(remap) {
    bunch b;
    RELEASE_NEXT_KERNEL();
    bool exists = find_bunch(&parameters, &b);
    AWAIT_INPUTS();
    if (exists && type_of_pack(parameters.dtype) == CLF_KERNEL_FLOAT32)
        copy_bunch(&parameters, &b, ADDRESS(from), ADDRESS(to), CLF_KERNEL_FLOAT32);
    else if (exists)
        copy_bunch(&parameters, &b, ADDRESS(from), ADDRESS(to), CLF_KERNEL_FLOAT16);
}
