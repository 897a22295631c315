/* Twins of backend descriptors, made by replaying their attributes. */
#include "forward/real.h"

#include <stdlib.h>

static int find_twins(const attribute *given, void **twins) {
    for (int64_t i = 0; i < given->count; i++) {
        void *value = ((void *const *)(const void *)given->values)[i];
        object *held = given->type == TYPE_HANDLE ? object_find(value, KIND_HANDLE) : value;
        REQUIRE(held, "the handle in attribute %d is not a live one", given->name);
        TRY(twin_update(held));
        twins[i] = held->twin;
    }
    return STATUS_SUCCESS;
}

static int replay(const descriptor *target, const attribute *given) {
    void *twin = target->base.twin;
    if (given->type != TYPE_HANDLE && given->type != TYPE_BACKEND_DESCRIPTOR)
        return REAL(BackendSetAttribute, twin, given->name, given->type, given->count,
                    given->values);
    void **twins = (void **)calloc((size_t)given->count + 1, sizeof *twins);
    int status = twins ? find_twins(given, twins) : fail_for_memory();
    if (status == STATUS_SUCCESS)
        status =
            REAL(BackendSetAttribute, twin, given->name, given->type, given->count, (void *)twins);
    free((void *)twins);
    return status;
}

static int build_twin(descriptor *held) {
    TRY(REAL(BackendCreateDescriptor, held->type, &held->base.twin));
    for (const attribute *each = held->attributes; each; each = each->next)
        TRY(replay(held, each));
    return held->finalized ? REAL(BackendFinalize, held->base.twin) : STATUS_SUCCESS;
}

int twin_update_backend(descriptor *held) {
    if (held->base.twin)
        return STATUS_SUCCESS;
    if (held->plan)
        return fail(STATUS_NOT_SUPPORTED, "a plan of Cliffless's cannot go to NVIDIA's cuDNN; "
                                          "capture cudnnBackendExecute on a stream instead");
    int status = build_twin(held);
    if (status != STATUS_SUCCESS)
        forward_destroy_twin(&held->base);
    return status;
}

static int make_foreign(descriptor *target) {
    twins_lock();
    int status = twin_update_backend(target);
    twins_unlock();
    target->foreign = status == STATUS_SUCCESS;
    return status;
}

int forward_finalize(descriptor *target) {
    if (!forward_begin())
        return call_status();
    TRY(make_foreign(target));
    return REAL(BackendFinalize, target->base.twin);
}

int forward_set_attribute(descriptor *target, const attribute *given) {
    call_set_outcome(FORWARDED);
    twins_lock();
    int status = replay(target, given);
    twins_unlock();
    return status;
}

/* The real library fills the twins of the caller's descriptors, which then answer for them. */
static int adopt(descriptor *owner, void *const *tokens, int64_t count, void **twins) {
    for (int64_t i = 0; i < count; i++) {
        descriptor *target = call_require(tokens[i], KIND_BACKEND, 6);
        if (!target)
            return call_status();
        REQUIRE(target->foreign || target->base.references == 1,
                "the descriptor to be filled is part of another");
        if (!target->foreign) {
            descriptor_reset(target);
            TRY(make_foreign(target));
            object_retain(&owner->base);
            target->origin = owner;
        }
        twins[i] = target->base.twin;
    }
    return STATUS_SUCCESS;
}

int forward_get_attribute(descriptor *owner, const query *asked) {
    call_set_outcome(FORWARDED);
    const attribute *kept = attribute_find(owner, asked->name);
    if (kept && asked->type == TYPE_HANDLE)
        return query_answer(asked, kept->type, kept->count, kept->values);
    void **twins = NULL;
    int status = STATUS_SUCCESS;
    if (asked->type == TYPE_BACKEND_DESCRIPTOR && asked->values) {
        twins = (void **)calloc((size_t)asked->requested + 1, sizeof *twins);
        status = twins ? adopt(owner, (void *const *)asked->values, asked->requested, twins)
                       : fail_for_memory();
    }
    if (status == STATUS_SUCCESS)
        status = REAL(BackendGetAttribute, owner->base.twin, asked->name, asked->type,
                      asked->requested, asked->count, twins ? (void *)twins : asked->values);
    free((void *)twins);
    return status;
}
