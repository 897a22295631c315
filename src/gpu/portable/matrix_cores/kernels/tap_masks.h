/* Spots as in gemm_spots.h, with a cheaper test. One side's mask marks its taps, and the other's
 * those that it lacks, so an element exists if the two share no bit. */

typedef struct input {
    const clf_operand *tensor;
    const clf_factor *factor;
    const char *base;
} input;

typedef struct __attribute__((aligned(8))) spot {
    unsigned offset, mask;
} spot;

FUNCTION spot spot_of(input from, int side, digits d, bool is_real) {
    const clf_operand *tensor = from.tensor;
    const clf_offset *stride = tensor->address.stride[side];
    spot s = {from.factor->lift[side] + d.lead * (unsigned)stride[0],
              side == 0 || !is_real ? 1U << CLF_CORES_TAP_BITS : 0};
    UNROLLED
    for (int i = 0; i < 3; i++) {
        s.offset += d.axis[i] * (unsigned)stride[1 + i];
        s.mask |= from.factor->first_bit[side][i] << d.axis[i] % 32;
    }
    const unsigned *others = from.factor->first_bit[!side];
    if ((others[0] | others[1] | others[2]) == 0)
        return s;
    UNROLLED
    for (int i = 0; i < 3; i++) {
        unsigned at = tensor->start[i] + d.axis[i] * tensor->step[side][i];
        ROLLED
        for (unsigned tap = 0; tap < from.factor->taps[i]; tap++, at += tensor->step[!side][i])
            s.mask |= at < tensor->limit[i] ? 0 : others[i] << tap;
    }
    return s;
}
