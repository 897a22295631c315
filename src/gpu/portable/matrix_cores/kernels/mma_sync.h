/* The PTX behind fragments_nvidia.h. */

#define IS_TURING (__CUDA_ARCH__ < 800)

/* Turing needs more registers for its addresses, and has less shared memory. */
#define RESIDENT(blocks) (IS_TURING && (blocks) > 2 ? (blocks)-1 : (blocks))

/* Lane i names row i % 8 of matrix i / 8. */
FUNCTION run load_matrices(const run *row) {
    run m;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m.pair[0]), "=r"(m.pair[1]), "=r"(m.pair[2]), "=r"(m.pair[3])
                 : "r"((unsigned)__cvta_generic_to_shared(row))
                 : "memory");
    return m;
}

/* From C, the compiler would add the tensor's own address again for every element. */
FUNCTION const char *moved(const char *address, unsigned bytes) {
    asm("mad.wide.u32 %0, %1, 1, %0;" : "+l"(address) : "r"(bytes));
    return address;
}

/* Later steps want the neighbouring runs, so the last cache fetches as many as it can. */
#if IS_TURING
#define WITH_NEIGHBOURS ".L2::128B"
#else
#define WITH_NEIGHBOURS ".L2::256B"
#endif

FUNCTION void load_run_if_zero(unsigned test, const char *at, unsigned *pairs) {
    pairs[0] = pairs[1] = pairs[2] = pairs[3] = 0;
    asm volatile("{.reg .pred p; setp.eq.u32 p, %5, 0; @p ld.global" WITH_NEIGHBOURS
                 ".v4.u32 {%0, %1, %2, %3}, [%4];}"
                 : "+r"(pairs[0]), "+r"(pairs[1]), "+r"(pairs[2]), "+r"(pairs[3])
                 : "l"(at), "r"(test));
}

#if !IS_TURING

#define MMA_OF(type)                                                                               \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, "           \
        "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                            \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(first), "r"(second))

FUNCTION void mma_16_terms(float *sums, const unsigned *a, unsigned first, unsigned second,
                           bool is_bfloat16) {
    if (is_bfloat16)
        MMA_OF("bf16");
    else
        MMA_OF("f16");
}

#else

FUNCTION void mma_8_terms(float *sums, const unsigned *a, unsigned b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(b));
}

#endif
