#include "core/gemm/gemm.h"
#include "api/arguments.h"
#include "core/device.h"
#include "core/dtype.h"

static inline clf_status import_gemm(const clf_gemm_desc *gemm, clf_gemm_desc *own) {
    CLF_REQUIRE_POINTER(gemm);
    if (gemm->size == sizeof *own) /* a tiny product takes no longer than the general copy */
        *own = *gemm;
    else
        CLF_TRY(clf_import_struct("gemm", gemm, own, sizeof *own));
    return clf_gemm_complete(own);
}

clf_status clf_gemm_describe(const clf_gemm_desc *gemm, clf_conv_desc *conv) {
    CLF_REQUIRE_POINTER(conv);
    clf_gemm_desc own;
    CLF_TRY(import_gemm(gemm, &own));
    clf_conv_desc described = clf_gemm_wrap(&own);
    return clf_export_struct("conv", conv, &described, sizeof described);
}

static clf_status check_matrices(const clf_gemm_desc *gemm, const void *a, const void *b,
                                 const void *c) {
    CLF_REQUIRE_POINTER(a);
    CLF_REQUIRE_POINTER(b);
    CLF_REQUIRE_POINTER(c);
    unsigned element = (unsigned)clf_dtype_size(gemm->dtype);
    if (((uintptr_t)a | (uintptr_t)b | (uintptr_t)c) & (element - 1))
        return clf_fail(CLF_INVALID_ARGUMENT, "a, b and c must be aligned to %u bytes", element);
    if (c == a || c == b)
        return clf_fail(CLF_INVALID_ARGUMENT, "c is also an input");
    return CLF_OK;
}

static __attribute__((noinline)) clf_status run_with_a_plan(clf_device *device,
                                                            const clf_gemm_desc *gemm,
                                                            const void *a, const void *b, void *c,
                                                            const clf_allocator *allocator) {
    clf_run_args args = {.size = sizeof args, .x = a, .w = b, .out = c};
    return clf_op_run(device, &(clf_op){sizeof(clf_op), .gemm = gemm}, NULL, &args, allocator);
}

clf_status clf_gemm_run(clf_device *device, const clf_gemm_desc *gemm, const void *a, const void *b,
                        void *c, const clf_allocator *allocator) {
    CLF_REQUIRE_POINTER(device);
    clf_gemm_desc own;
    if (!gemm || gemm->size != sizeof own || !clf_gemm_is_plainly_complete(gemm)) {
        CLF_TRY(import_gemm(gemm, &own));
        gemm = &own;
    }
    if (gemm->m == 0)
        return CLF_OK;
    CLF_TRY(check_matrices(gemm, a, b, c));
    if (device->multiply && device->multiply(device, gemm, a, b, c))
        return CLF_OK;
    return run_with_a_plan(device, gemm, a, b, c, allocator);
}
