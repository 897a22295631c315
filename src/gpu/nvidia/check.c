#include "gpu/nvidia/check.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "core/kind.h"
#include "gpu/nvidia/tiling.h"

#include <stdio.h>

/* Large enough, or narrow enough, for every tile. The pointwise ones suit every variant that copies
 * its input, and need the least shared memory. The fifth has its weights in columns, and the last
 * two are aligned. */
static const char *const probes[] = {"c32,12x12,k136,f3,p1,nchw",
                                     "c32,12x12,k136,f3,p1,nhwc",
                                     "n2,c229,7x11,k136,f1,nchw",
                                     "n2,c229,7x11,k24,f1,nchw",
                                     "n2,c229,7x11,k136,f1,nchw,w=1:136:0:0",
                                     "c200,7x11,k200,f1,nhwc",
                                     "c40,7x11,k24,f1,nhwc"};

enum { NAME_SIZE = 64 };

/* A probe's own plan takes its kernels on trust. */
static _Thread_local bool is_probing;

static clf_status problem_like(const clf_problem *real, const char *probe, clf_problem *problem) {
    clf_desc desc;
    CLF_TRY(clf_desc_parse(probe, &desc));
    desc.conv.dtype = real->dtype;
    desc.conv.math = real->math;
    desc.conv.direction = clf_written_role(real) == CLF_W ? CLF_BACKWARD_WEIGHTS : CLF_FORWARD;
    if (real->kind == CLF_KIND_FUSED) {
        desc.conv.flags |= CLF_CONV_SCALE | CLF_CONV_SHIFT;
        desc.conv.input_activation = CLF_SILU;
    }
    return clf_desc_pose(&desc, problem);
}

static clf_status try_probes(const clf_plan *plan, int variant, clf_variant_of *variant_of,
                             clf_candidates *offers) {
    clf_device *device = plan->device;
    int tried = 0;
    for (size_t i = 0; i < CLF_COUNT(probes); i++) {
        clf_problem problem;
        CLF_TRY(problem_like(&plan->problem, probes[i], &problem));
        problem.solvers = plan->candidate.solver->name;
        clf_clear_candidates(offers, SIZE_MAX);
        clf_ask_solver(plan->candidate.solver, device, &problem, offers);
        const clf_candidate *match = offers->item;
        const clf_candidate *end = match + offers->count;
        while (match < end && variant_of(match) != variant)
            match++;
        if (match == end)
            continue;
        clf_status status = clf_gpu_of(device)->check(device, &problem, match, false);
        if (status != CLF_OK)
            return clf_fail(status, "on %s, %s", probes[i], clf_message());
        tried++;
    }
    return tried ? CLF_OK : clf_fail(CLF_UNSUPPORTED, "no small problem uses its kernels");
}

clf_status clf_tc_check(const clf_plan *plan, const clf_config *config,
                        clf_variant_of *variant_of) {
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_tc_math math = clf_tc_math_of(&plan->problem);
    int variant = variant_of(&(clf_candidate){.solver = plan->candidate.solver, .config = *config});
    if (!gpu->check || is_probing)
        return CLF_OK;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "%s %s %d %d", plan->candidate.solver->name, clf_tc_math_name(math),
             variant, clf_written_role(&plan->problem) == CLF_W);
    if (clf_name_set_has(&gpu->passed, name))
        return CLF_OK;
    clf_candidates *offers = clf_allocate(sizeof *offers);
    if (!offers)
        return CLF_OUT_OF_MEMORY;
    is_probing = true;
    clf_status status = try_probes(plan, variant, variant_of, offers);
    is_probing = false;
    clf_free(offers);
    if (status == CLF_OK)
        return clf_name_set_add(&gpu->passed, name);
    if (status != CLF_OUT_OF_MEMORY) {
        clf_set_message("%s %s fails its check in %s: %s", plan->candidate.solver->name,
                        plan->config_text, clf_tc_math_name(math), clf_message());
        clf_set_tensor_cores_aside(gpu);
    }
    return status;
}
