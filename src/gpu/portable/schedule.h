/* A plan as a short list of launches, with all their arguments worked out. */
#pragma once

#include "core/plan.h"
#include "gpu/portable/module.h"
#include "gpu/portable/product.h"

#include "gpu/portable/dots/kernels/dots_parameters.h"
#include "gpu/portable/matrix_cores/kernels/cores_parameters.h"
#include "gpu/portable/winograd/kernels/winograd_parameters.h"

enum { CLF_WORKSPACE = CLF_ROLES };

/* Where a step reads and writes: each is a clf_role, or the workspace. */
typedef struct clf_route {
    int data, filter, out;
} clf_route;

/* From the direction's two factors to its result, or to the workspace. */
clf_route clf_route_of(const clf_problem *problem, bool to_workspace);

typedef struct clf_step {
    clf_gpu_kernel *kernel;
    uint32_t blocks, threads;
    clf_route route;
    size_t parameter_bytes;
    union {
        clf_gemm_parameters gemm;
        clf_cores_parameters cores;
        clf_stencil_parameters stencil;
        clf_gradient_parameters gradient;
        clf_winograd_parameters winograd;
        clf_dots_parameters dots;
        clf_finish_parameters finish;
    };
} clf_step;

/* The state of a plan that clf_schedule_run() runs. */
typedef struct clf_schedule {
    clf_step *step;
    int first, count; /* steps before the first are not part of a run */
} clf_schedule;

/* Makes room for that many steps, and one to finish. */
clf_status clf_schedule_reserve(clf_plan *plan, int steps);

clf_status clf_schedule_add(clf_plan *plan, clf_module module, clf_route route, clf_step **step);

clf_status clf_step_run(clf_device *device, const clf_step *step, const clf_operands *operands);
clf_status clf_schedule_run(const clf_plan *plan, const clf_operands *operands);
void clf_schedule_destroy(clf_plan *plan);

/* The fields that such a solver shares with the others. */
#define CLF_SCHEDULED                                                                              \
    .state_bytes = sizeof(clf_schedule), .destroy = clf_schedule_destroy, .run = clf_schedule_run
