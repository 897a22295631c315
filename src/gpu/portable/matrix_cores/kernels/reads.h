/* Reading a factor at the sum of two spots, with zeros for what is missing, and pairing elements.
 */

#if defined(__CUDA_ARCH__)

FUNCTION const char *source_of(input from, spot shared, spot own) {
    return moved(moved(from.base, shared.offset), own.offset);
}

FUNCTION unsigned element_of(input from, spot a, spot b) {
    return load_if_zero(a.mask & b.mask, source_of(from, a, b), false);
}

FUNCTION void read_run(input from, spot a, spot b, unsigned *pairs) {
    load_run_if_zero(a.mask & b.mask, source_of(from, a, b), pairs);
}

#else

/* Missing elements are read from here, so that no load waits behind a branch. */
__attribute__((device)) run zeros;

#if defined(__AMDGCN__)
#define IN_MEMORY __attribute__((address_space(1))) /* or reads of tiles would wait for these */
#else
#define IN_MEMORY
#endif

FUNCTION IN_MEMORY const void *source_of(input from, spot a, spot b) {
    const char *at = from.base + a.offset + b.offset;
    return (IN_MEMORY const void *)(a.mask & b.mask ? (const char *)&zeros : at);
}

FUNCTION unsigned element_of(input from, spot a, spot b) {
    return *(IN_MEMORY const unsigned short *)source_of(from, a, b);
}

FUNCTION void read_run(input from, spot a, spot b, unsigned *pairs) {
    IN_MEMORY const run *at = (IN_MEMORY const run *)source_of(from, a, b);
    UNROLLED
    for (int i = 0; i < RUN / 2; i++)
        pairs[i] = at->pair[i];
}

#endif

FUNCTION unsigned lower_halves(unsigned first, unsigned second) {
#if defined(__CUDA_ARCH__)
    return __byte_perm(first, second, 0x5410);
#else
    return (first & 0xffff) | second << 16;
#endif
}

FUNCTION unsigned upper_halves(unsigned first, unsigned second) {
#if defined(__CUDA_ARCH__)
    return __byte_perm(first, second, 0x7632);
#else
    return first >> 16 | (second & 0xffff0000);
#endif
}
