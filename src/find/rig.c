#include "find/rig.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "core/dtype.h"

#include <math.h>

/* Tensors repeat a random pattern. Its length is prime, so that no indexing fault can be a whole
 * number of periods, and differs by tensor, so that products do not repeat. */
static const int64_t periods[CLF_ROLES] = {16381, 16369, 16363, 16361, 16349};

static clf_span span_of(const clf_rig *rig, clf_role role) {
    clf_view view = clf_problem_view(&rig->problem, role);
    return clf_view_span(&view);
}

/* Writes one period, then doubles it on the device. */
static clf_status fill(clf_rig *rig, clf_role role) {
    const clf_device_ops *ops = rig->device->ops;
    int64_t element = clf_dtype_size(rig->problem.dtype);
    int64_t total = span_of(rig, role).count * element;
    int64_t filled = clf_min(rig->host[role].period * element, total);
    if (total == 0)
        return CLF_OK;
    void *period = clf_allocate((size_t)filled);
    if (!period)
        return CLF_OUT_OF_MEMORY;
    for (int64_t i = 0; i < filled / element; i++)
        clf_store(rig->problem.dtype, period, i, rig->pattern[role][i]);
    clf_buffer start = {rig->tensor[role].base, 0};
    clf_status status = ops->write(rig->device, start, period, (size_t)filled);
    clf_free(period);
    for (; status == CLF_OK && filled < total; filled *= 2)
        status = ops->copy(rig->device, clf_buffer_at(start, filled), start,
                           (size_t)clf_min(filled, total - filled), NULL);
    return status == CLF_OK ? ops->synchronize(rig->device, NULL) : status;
}

/* One factor is scaled so that sums stay near 1, and so within float16. */
static float scale_of(const clf_problem *problem, clf_role role) {
    clf_role written = clf_written_role(problem);
    if (role == written && problem->epilogue.beta == 0)
        return NAN;
    if (role != (written == CLF_W ? CLF_Y : CLF_W))
        return 1;
    clf_view view = clf_problem_view(problem, written);
    double terms = clf_problem_flops(problem) / 2 / (double)clf_max(clf_view_elements(&view), 1);
    return (float)(1 / __builtin_sqrt(clf_fmax(terms, 1)));
}

static void draw_pattern(clf_rig *rig, clf_role role, bool integers) {
    clf_random random = {(uint64_t)periods[role] << 32};
    float scale = scale_of(&rig->problem, role);
    for (int64_t i = 0; i < rig->host[role].period; i++) {
        float value = integers && !isnan(scale) ? (float)clf_random_between(&random, -1, 1)
                                                : scale * clf_random_normal(&random);
        rig->pattern[role][i] = clf_round_to(rig->problem.dtype, value);
    }
}

static int64_t tensor_bytes(const clf_rig *rig, clf_role role) {
    return clf_max(span_of(rig, role).count, 1) * clf_dtype_size(rig->problem.dtype);
}

static bool is_host(const clf_rig *rig) { return strcmp(rig->device->name, "cpu") == 0; }

static clf_status check_room(const clf_rig *rig, double bytes) {
    return is_host(rig) ? clf_check_host_room(bytes) : CLF_OK;
}

static clf_status create_tensor(clf_rig *rig, clf_role role) {
    static const char *const names[CLF_ROLES] = {"x", "w", "y", "bias", "residual"};
    clf_span span = span_of(rig, role);
    int64_t period = clf_max(clf_min(periods[role], span.count), 1);
    rig->pattern[role] = clf_allocate((size_t)period * sizeof(float));
    if (!rig->pattern[role])
        return CLF_OUT_OF_MEMORY;
    rig->host[role] = (clf_reference_tensor){rig->pattern[role], -span.first, period};
    rig->tensor[role].offset = -span.first * clf_dtype_size(rig->problem.dtype);
    clf_status status = rig->device->ops->allocate(rig->device, (size_t)tensor_bytes(rig, role),
                                                   &rig->tensor[role].base);
    if (status != CLF_OK)
        return clf_fail(status, "tensor %s: %s", names[role], clf_message());
    return CLF_OK;
}

static clf_status fill_all(clf_rig *rig, bool integers) {
    rig->expected_count = 0;
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        if (clf_problem_uses(&rig->problem, role)) {
            draw_pattern(rig, role, integers);
            CLF_TRY(fill(rig, role));
        }
    }
    rig->output_is_fresh = true;
    return CLF_OK;
}

/* All are allocated before any is touched, so that a hopeless size fails at once. */
static clf_status create_tensors(clf_rig *rig) {
    double bytes = 0;
    for (clf_role role = 0; role < CLF_ROLES; role++)
        if (clf_problem_uses(&rig->problem, role))
            bytes += (double)tensor_bytes(rig, role);
    CLF_TRY(check_room(rig, bytes));
    for (clf_role role = 0; role < CLF_ROLES; role++)
        if (clf_problem_uses(&rig->problem, role))
            CLF_TRY(create_tensor(rig, role));
    return fill_all(rig, false);
}

clf_status clf_rig_open(clf_rig *rig, clf_device *device, const clf_problem *problem) {
    *rig = (clf_rig){.device = device, .problem = *problem};
    clf_status status = create_tensors(rig);
    if (status != CLF_OK)
        clf_rig_close(rig);
    return status;
}

clf_status clf_rig_use_integers(clf_rig *rig) { return fill_all(rig, true); }

static void release(clf_rig *rig, void **base) {
    if (*base)
        rig->device->ops->release(rig->device, *base);
    *base = NULL;
}

void clf_rig_close(clf_rig *rig) {
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        release(rig, &rig->tensor[role].base);
        clf_free(rig->pattern[role]);
        rig->pattern[role] = NULL;
    }
    release(rig, &rig->workspace.base);
    release(rig, &rig->packed.base);
    clf_free(rig->expected);
    rig->expected = NULL;
}

/* Host pages are touched here, so that no candidate pays for them. */
static clf_status reserve(clf_rig *rig, clf_scratch *scratch, size_t bytes) {
    if (scratch->base && bytes <= scratch->bytes)
        return CLF_OK;
    release(rig, &scratch->base);
    CLF_TRY(check_room(rig, (double)bytes));
    CLF_TRY(rig->device->ops->allocate(rig->device, bytes, &scratch->base));
    scratch->bytes = bytes;
    if (is_host(rig) && scratch == &rig->workspace)
        memset(scratch->base, 0xff, bytes);
    return CLF_OK;
}

double clf_rig_growth_seconds(const clf_rig *rig, size_t workspace_bytes) {
    const double seconds_a_byte = 0.6e-9; /* small pages, in a virtual machine */
    bool grows = is_host(rig) && clf_workspace_to_ask(workspace_bytes) > rig->workspace.bytes;
    return grows ? seconds_a_byte * (double)workspace_bytes : 0;
}

clf_status clf_rig_mount(clf_rig *rig, const clf_plan *plan) {
    clf_device *device = rig->device;
    rig->plan = plan;
    rig->operands = (clf_operands){0};
    memcpy(rig->operands.tensor, rig->tensor, sizeof rig->tensor);
    if (plan->candidate.workspace_bytes) {
        size_t bytes = clf_workspace_to_ask(plan->candidate.workspace_bytes);
        CLF_TRY(reserve(rig, &rig->workspace, bytes));
        rig->operands.workspace = clf_align_workspace(device, rig->workspace.base);
    }
    if (!plan->problem.packed)
        return CLF_OK;
    CLF_TRY(reserve(rig, &rig->packed, clf_plan_packed_bytes(plan)));
    rig->operands.tensor[CLF_W] = (clf_buffer){rig->packed.base, 0};
    CLF_TRY(clf_plan_pack_weights(plan, rig->tensor[CLF_W], rig->operands.tensor[CLF_W], NULL));
    return device->ops->synchronize(device, NULL);
}

clf_status clf_rig_reset_output(clf_rig *rig) {
    if (!rig->output_is_fresh)
        CLF_TRY(fill(rig, clf_written_role(&rig->problem)));
    rig->output_is_fresh = true;
    return CLF_OK;
}

clf_status clf_rig_run(clf_rig *rig) {
    rig->output_is_fresh = false;
    CLF_TRY(clf_plan_execute(rig->plan, &rig->operands));
    return rig->device->ops->synchronize(rig->device, NULL);
}

static clf_status run_mounted(void *data, void *stream) {
    const clf_rig *rig = data;
    clf_operands operands = rig->operands;
    operands.stream = stream;
    return clf_plan_execute(rig->plan, &operands);
}

clf_status clf_rig_time(clf_rig *rig, int repeats, double *seconds) {
    rig->output_is_fresh = false;
    return rig->device->ops->time(rig->device, run_mounted, rig, repeats, seconds);
}
