/* Binds the user's buffers to a plan's roles, checking each. */
#include "api/arguments.h"
#include "core/dtype.h"
#include "core/plan.h"

enum { PACKED_ALIGNMENT = 16 };

static clf_status bind(const clf_plan *plan, const char *name, const void *base, size_t offset,
                       int64_t alignment, clf_buffer *buffer) {
    *buffer = (clf_buffer){(void *)base, (int64_t)offset};
    if (!base)
        return clf_fail(CLF_INVALID_ARGUMENT, "%s is NULL", name);
    uintptr_t address = offset + (plan->device->buffers_are_handles ? 0 : (uintptr_t)base);
    if (address & (uintptr_t)(alignment - 1))
        return clf_fail(CLF_INVALID_ARGUMENT, "%s must be aligned to %d bytes", name,
                        (int)alignment);
    return CLF_OK;
}

static clf_status bind_tensor(const clf_plan *plan, clf_role role, const char *name,
                              const void *base, size_t offset, clf_operands *operands) {
    const clf_problem *problem = &plan->problem;
    if (!clf_problem_uses(problem, role))
        return CLF_OK;
    if (!base && problem->batch == 0 && (role != CLF_W || clf_written_role(problem) != CLF_W))
        return CLF_OK;
    return bind(plan, name, base, offset, clf_dtype_size(problem->dtype), &operands->tensor[role]);
}

static clf_status bind_weights(const clf_plan *plan, const clf_run_args *args,
                               clf_operands *operands) {
    if (!plan->problem.packed)
        return bind_tensor(plan, CLF_W, "w", args->w, args->w_offset, operands);
    if (!args->packed_w)
        return clf_fail(CLF_INVALID_ARGUMENT,
                        "packed_w is NULL, but the plan was made for packed weights");
    return bind(plan, "packed_w", args->packed_w, 0, PACKED_ALIGNMENT, &operands->tensor[CLF_W]);
}

static clf_status bind_tensors(const clf_plan *plan, const clf_run_args *args,
                               clf_operands *operands) {
    clf_role written = clf_written_role(&plan->problem);
    clf_role x = plan->transposed ? CLF_Y : CLF_X;
    clf_role dy = plan->transposed ? CLF_X : CLF_Y;
    if (x != written)
        CLF_TRY(bind_tensor(plan, x, "x", args->x, args->x_offset, operands));
    if (dy != written)
        CLF_TRY(bind_tensor(plan, dy, "dy", args->dy, args->dy_offset, operands));
    if (written != CLF_W)
        CLF_TRY(bind_weights(plan, args, operands));
    CLF_TRY(bind_tensor(plan, CLF_BIAS, "bias", args->bias, args->bias_offset, operands));
    CLF_TRY(bind_tensor(plan, CLF_RESIDUAL, "residual", args->residual, args->residual_offset,
                        operands));
    CLF_TRY(bind_tensor(plan, written, "out", args->out, args->out_offset, operands));
    clf_buffer out = operands->tensor[written];
    for (clf_role role = 0; role < CLF_RESIDUAL && out.base; role++)
        if (role != written && operands->tensor[role].base == out.base &&
            operands->tensor[role].offset == out.offset)
            return clf_fail(CLF_INVALID_ARGUMENT, "out is also an input; only the residual may be");
    return CLF_OK;
}

static clf_status bind_workspace(const clf_plan *plan, const clf_run_args *args,
                                 clf_operands *operands) {
    size_t needed = clf_workspace_to_ask(plan->candidate.workspace_bytes);
    if (needed == 0)
        return CLF_OK;
    if (!args->workspace)
        return clf_fail(CLF_INVALID_ARGUMENT, "workspace is NULL, but the plan needs %zu bytes",
                        needed);
    if (args->workspace_bytes < needed)
        return clf_fail(CLF_INVALID_ARGUMENT, "workspace_bytes is %zu, but the plan needs %zu",
                        args->workspace_bytes, needed);
    operands->workspace = clf_align_workspace(plan->device, args->workspace);
    return CLF_OK;
}

clf_status clf_plan_run(const clf_plan *plan, const clf_run_args *args) {
    CLF_REQUIRE_POINTER(plan);
    CLF_REQUIRE_POINTER(args);
    clf_run_args own;
    CLF_TRY(clf_import_struct("args", args, &own, sizeof own));
    clf_operands operands = {.stream = own.stream};
    CLF_TRY(bind_tensors(plan, &own, &operands));
    CLF_TRY(bind_workspace(plan, &own, &operands));
    return clf_plan_execute(plan, &operands);
}

clf_status clf_plan_pack(const clf_plan *plan, const void *w, size_t w_offset, void *packed,
                         void *stream) {
    CLF_REQUIRE_POINTER(plan);
    if (!plan->problem.packed)
        return clf_fail(CLF_INVALID_ARGUMENT,
                        "plan reads no packed weights: it needs CLF_PLAN_PACKED_WEIGHTS, and a "
                        "direction that reads weights");
    clf_buffer from;
    clf_buffer to;
    CLF_TRY(bind(plan, "w", w, w_offset, clf_dtype_size(plan->problem.dtype), &from));
    CLF_TRY(bind(plan, "packed", packed, 0, PACKED_ALIGNMENT, &to));
    return clf_plan_pack_weights(plan, from, to, stream);
}
