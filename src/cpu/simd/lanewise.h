/* Partial loads and stores of 16-bit values, for instruction sets that cannot mask them. */
#pragma once

APART vec_halves vec_load_first_halves(const uint16_t *from, int count) {
    vec_halves value = {0};
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < count)
            value[i] = from[i];
    }
    return value;
}

APART void vec_store_first_halves(uint16_t *to, vec_halves value, int count) {
    UNROLLED for (int i = 0; i < LANES; i++) {
        if (i < count)
            to[i] = value[i];
    }
}
