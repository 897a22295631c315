/* Reading, converting and finishing elements. The type is an argument, not part of the kernel, so
 * kernels branch on it once around many elements: first on its width, then on its format. */

FUNCTION unsigned load_bits(GLOBAL const char *at, int is_wide) {
    return is_wide ? *(GLOBAL const unsigned *)at : *(GLOBAL const unsigned short *)at;
}

FUNCTION void store_bits(GLOBAL char *at, int is_wide, unsigned bits) {
    if (is_wide)
        *(GLOBAL unsigned *)at = bits;
    else
        *(GLOBAL unsigned short *)at = (unsigned short)bits;
}

/* Four neighbours, aligned to their joint size. */
FUNCTION void store_quad(GLOBAL char *at, int is_wide, const unsigned *bits) {
    if (is_wide)
        *(GLOBAL quad *)at =
            quad_of(float_of(bits[0]), float_of(bits[1]), float_of(bits[2]), float_of(bits[3]));
    else
        *(GLOBAL clf_offset *)at = (clf_offset)((bits[2] & 0xffff) | bits[3] << 16) << 32 |
                                   ((bits[0] & 0xffff) | bits[1] << 16);
}

#if defined(__CUDA_ARCH__)

/* The same as below in PTX. From C, the compiler moves all of an address's arithmetic under the
 * condition, and so repeats it for every element. */
FUNCTION char *stepped(char *address, int stride, int steps) {
    if (steps != 0)
        asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(stride), "r"(steps));
    return address;
}

#define IF_BELOW(instruction) "{.reg .pred p; setp.lt.u32 p, %2, %3; @p " instruction ";}"

FUNCTION unsigned load_if_below(unsigned position, unsigned limit, const char *at, int is_wide) {
    unsigned bits = 0;
    if (is_wide)
        asm volatile(IF_BELOW("ld.global.u32 %0, [%1]")
                     : "+r"(bits)
                     : "l"(at), "r"(position), "r"(limit));
    else
        asm volatile(IF_BELOW("ld.global.u16 %0, [%1]")
                     : "+r"(bits)
                     : "l"(at), "r"(position), "r"(limit));
    return bits;
}

#define IF_ZERO(instruction) "{.reg .pred p; setp.eq.u32 p, %2, 0; @p " instruction ";}"

FUNCTION unsigned load_if_zero(unsigned test, const char *at, int is_wide) {
    unsigned bits = 0;
    if (is_wide)
        asm volatile(IF_ZERO("ld.global.u32 %0, [%1]") : "+r"(bits) : "l"(at), "r"(test));
    else
        asm volatile(IF_ZERO("ld.global.u16 %0, [%1]") : "+r"(bits) : "l"(at), "r"(test));
    return bits;
}

FUNCTION void store_if_below(unsigned position, unsigned limit, char *at, int is_wide,
                             unsigned bits) {
    if (is_wide)
        asm volatile(IF_BELOW("st.global.u32 [%1], %0")::"r"(bits), "l"(at), "r"(position),
                     "r"(limit));
    else
        asm volatile(IF_BELOW("st.global.u16 [%1], %0")::"r"(bits), "l"(at), "r"(position),
                     "r"(limit));
}

#else

/* Left alone, clang works out all of a window's tests and addresses first, and spills. */
#if defined(__HIP__)
#define COMPUTE_FROM_HERE(value) asm volatile("" : "+v"(value))
#else
#define COMPUTE_FROM_HERE(value)
#endif

FUNCTION GLOBAL char *stepped(GLOBAL char *address, int stride, int steps) {
    COMPUTE_FROM_HERE(stride);
    return address + (clf_offset)stride * steps;
}

FUNCTION unsigned load_if_below(unsigned position, unsigned limit, GLOBAL const char *at,
                                int is_wide) {
    COMPUTE_FROM_HERE(position);
    return position < limit ? load_bits(at, is_wide) : 0;
}

FUNCTION unsigned load_if_zero(unsigned test, GLOBAL const char *at, int is_wide) {
    return test == 0 ? load_bits(at, is_wide) : 0;
}

FUNCTION void store_if_below(unsigned position, unsigned limit, GLOBAL char *at, int is_wide,
                             unsigned bits) {
    if (position < limit)
        store_bits(at, is_wide, bits);
}

#endif

FUNCTION unsigned to_bfloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    unsigned pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(pair) : "f"(value));
    return pair;
#else
    unsigned bits = bits_of(value);
    return value != value ? 0x7fffU : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

/* Turns elements as loaded into the bits of float32 values. */
FUNCTION void widen(unsigned *bits, int count, int dtype) {
    if (dtype == CLF_KERNEL_FLOAT16) {
        UNROLLED
        for (int i = 0; i < count; i++)
            bits[i] = bits_of(from_half(bits[i]));
    } else if (dtype == CLF_KERNEL_BFLOAT16) {
        UNROLLED
        for (int i = 0; i < count; i++)
            bits[i] <<= 16;
    }
}

/* The reverse. A 16-bit result is the low half. */
FUNCTION void narrow(unsigned *bits, int count, int dtype) {
    if (dtype == CLF_KERNEL_FLOAT16) {
        UNROLLED
        for (int i = 0; i < count; i++)
            bits[i] = to_half(float_of(bits[i]));
    } else if (dtype == CLF_KERNEL_BFLOAT16) {
        UNROLLED
        for (int i = 0; i < count; i++)
            bits[i] = to_bfloat16(float_of(bits[i]));
    }
}

/* To a 16-bit type, each two neighbours into one of the first `count` words. */
FUNCTION void narrow_in_pairs(unsigned *bits, int count, int dtype) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    if (dtype == CLF_KERNEL_FLOAT16) {
        UNROLLED
        for (int i = 0; i < count; i++)
            asm("cvt.rn.f16x2.f32 %0, %1, %2;"
                : "=r"(bits[i])
                : "f"(float_of(bits[2 * i + 1])), "f"(float_of(bits[2 * i])));
    } else {
        UNROLLED
        for (int i = 0; i < count; i++)
            asm("cvt.rn.bf16x2.f32 %0, %1, %2;"
                : "=r"(bits[i])
                : "f"(float_of(bits[2 * i + 1])), "f"(float_of(bits[2 * i])));
    }
#else
    narrow(bits, 2 * count, dtype);
    UNROLLED
    for (int i = 0; i < count; i++)
        bits[i] = (bits[2 * i] & 0xffff) | bits[2 * i + 1] << 16;
#endif
}

FUNCTION float load(GLOBAL const char *at, int dtype) {
    unsigned bits = load_bits(at, dtype == CLF_KERNEL_FLOAT32);
    widen(&bits, 1, dtype);
    return float_of(bits);
}

FUNCTION float load_bias(const clf_finishing *how, GLOBAL const char *bias, unsigned index) {
    clf_offset offset = (clf_offset)index * (how->dtype == CLF_KERNEL_FLOAT32 ? 4 : 2);
    return how->has_bias ? load(bias + offset, how->dtype) : 0.0f;
}

/* NaN stays NaN. */
FUNCTION float clamped(const clf_finishing *how, float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(how->low));
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(how->high));
    return value;
#else
    return value < how->low ? how->low : value > how->high ? how->high : value;
#endif
}

/* The whole epilogue of a plain result. */
FUNCTION unsigned finish_plainly(const clf_finishing *how, float sum, float bias) {
    return bits_of(clamped(how, how->alpha * sum + bias));
}

/* The normal distribution function, to within 1e-7 (Abramowitz and Stegun, 26.2.17). */
FUNCTION float normal_share_below(float x) {
    float t = 1 / (1 + 0.2316419f * (x < 0 ? -x : x));
    float series =
        t * (0.319381530f +
             t * (-0.356563782f + t * (1.781477937f + t * (-1.821255978f + t * 1.330274429f))));
    float tail = 0.39894228f * exponential(-0.5f * x * x) * series;
    return x < 0 ? tail : 1 - tail;
}

FUNCTION float after_activation(const clf_finishing *how, float value) {
    if (how->activation == CLF_KERNEL_SILU)
        value /= 1 + exponential(-value);
    else if (how->activation == CLF_KERNEL_GELU)
        value *= normal_share_below(value);
    else if (how->activation == CLF_KERNEL_LEAKY_RELU && value < 0)
        value *= how->negative_slope;
    return clamped(how, value);
}

/* Applies any epilogue, and stores the result. */
FUNCTION void finish(const clf_finishing *how, float sum, float bias, GLOBAL char *out,
                     GLOBAL const char *residual) {
    float value = how->alpha * sum + bias;
    if (how->has_residual)
        value += how->residual_scale * load(residual, how->dtype);
    if (how->beta != 0)
        value += how->beta * load(out, how->dtype);
    unsigned bits = bits_of(after_activation(how, value));
    narrow(&bits, 1, how->dtype);
    store_bits(out, how->dtype == CLF_KERNEL_FLOAT32, bits);
}
