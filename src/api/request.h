#pragma once

#include "api/arguments.h"
#include "find/planner.h"

/* The arguments that every way of planning takes. */
static inline clf_status clf_import_request(const clf_device *device, const clf_conv_desc *conv,
                                            const clf_plan_options *options, clf_request *request) {
    CLF_REQUIRE_POINTER(device);
    CLF_REQUIRE_POINTER(conv);
    clf_plan_options own;
    CLF_TRY(clf_import_struct("conv", conv, &request->conv, sizeof request->conv));
    if (request->conv.flags & CLF_CONV_GEMM && !device->multiply)
        return clf_fail(CLF_UNSUPPORTED, "matrix products run on the cpu device, not on %s",
                        device->name);
    CLF_TRY(clf_import_struct("options", options, &own, sizeof own));
    return clf_planner_request(device, &own, request);
}
