/* Twins of handles and legacy descriptors. */
#include "forward/real.h"
#include "served.h"

static const int *narrow(const int64_t *values, int *buffer) {
    for (int i = 0; i < DIM_MAX; i++)
        buffer[i] = (int)values[i];
    return buffer;
}

#define NARROW(values) narrow(values, (int[DIM_MAX]){0})

static int update_handle(handle *session) {
    if (!session->base.twin)
        TRY(REAL(Create, &session->base.twin));
    if (session->twin_stream != session->stream)
        TRY(REAL(SetStream, session->base.twin, session->stream));
    session->twin_stream = session->stream;
    return STATUS_SUCCESS;
}

static int update_tensor(tensor *source) {
    const shape *own = &source->shape;
    void **twin = &source->base.twin;
    bool filter = source->base.kind == KIND_FILTER;
    if (!*twin)
        TRY(filter ? REAL(CreateFilterDescriptor, twin) : REAL(CreateTensorDescriptor, twin));
    if (own->rank == 0)
        return STATUS_SUCCESS;
    if (filter)
        return REAL(SetFilterNdDescriptor, *twin, own->type, source->format, own->rank,
                    NARROW(own->size));
    if (source->format != FORMAT_STRIDED)
        return REAL(SetTensorNdDescriptorEx, *twin, source->format, own->type, own->rank,
                    NARROW(own->size));
    return REAL(SetTensorNdDescriptor, *twin, own->type, own->rank, NARROW(own->size),
                NARROW(own->stride));
}

static int update_convolution(convolution *source) {
    const geometry *window = &source->window;
    void **twin = &source->base.twin;
    if (!*twin)
        TRY(REAL(CreateConvolutionDescriptor, twin));
    if (window->rank)
        TRY(REAL(SetConvolutionNdDescriptor, *twin, window->rank, NARROW(window->pad_before),
                 NARROW(window->stride), NARROW(window->dilation), window->mode,
                 window->compute_type));
    TRY(REAL(SetConvolutionGroupCount, *twin, source->groups));
    TRY(REAL(SetConvolutionReorderType, *twin, source->reorder));
    return REAL(SetConvolutionMathType, *twin, source->math);
}

static int update_activation(activation *source) {
    void **twin = &source->base.twin;
    if (!*twin)
        TRY(REAL(CreateActivationDescriptor, twin));
    TRY(REAL(SetActivationDescriptor, *twin, source->mode, source->nan_option,
             source->coefficient));
    return REAL(SetActivationDescriptorSwishBeta, *twin, source->swish_beta);
}

int twin_update(object *held) {
    if (held->kind == KIND_HANDLE)
        return update_handle((handle *)held);
    if (held->kind == KIND_BACKEND)
        return twin_update_backend((descriptor *)held);
    if (!held->twin_current)
        TRY(held->kind == KIND_CONVOLUTION  ? update_convolution((convolution *)held)
            : held->kind == KIND_ACTIVATION ? update_activation((activation *)held)
                                            : update_tensor((tensor *)held));
    held->twin_current = true;
    return STATUS_SUCCESS;
}

void forward_destroy_twin(object *held) {
    entry_point *destroyers[] = {[KIND_HANDLE] = &real_functions.Destroy,
                                 [KIND_TENSOR] = &real_functions.DestroyTensorDescriptor,
                                 [KIND_FILTER] = &real_functions.DestroyFilterDescriptor,
                                 [KIND_CONVOLUTION] = &real_functions.DestroyConvolutionDescriptor,
                                 [KIND_ACTIVATION] = &real_functions.DestroyActivationDescriptor,
                                 [KIND_BACKEND] = &real_functions.BackendDestroyDescriptor};
    real_Destroy *destroy =
        held->twin ? (real_Destroy *)real_function(destroyers[held->kind]) : NULL;
    if (destroy)
        destroy(held->twin);
    held->twin = NULL;
    held->twin_current = false;
}

static int read_tensor(tensor *target) {
    int type = 0, rank = 0, format = FORMAT_STRIDED, sizes[DIM_MAX] = {0}, strides[DIM_MAX] = {0};
    void *twin = target->base.twin;
    bool filter = target->base.kind == KIND_FILTER;
    TRY(filter ? REAL(GetFilterNdDescriptor, twin, DIM_MAX, &type, &format, &rank, sizes)
               : REAL(GetTensorNdDescriptor, twin, DIM_MAX, &type, &rank, sizes, strides));
    /* Not through the setters: an absent RNN weight comes back with no sizes. */
    target->format = format;
    target->shape = (shape){.type = type, .rank = sizes[0] > 0 ? rank : 0};
    for (int i = 0; i < DIM_MAX; i++) {
        target->shape.size[i] = sizes[i];
        target->shape.stride[i] = strides[i];
    }
    if (filter)
        shape_set_dense_strides(&target->shape, format == TENSOR_NHWC);
    return STATUS_SUCCESS;
}

static int read_convolution(convolution *target) {
    int rank = 0, mode = 0, type = 0, pads[DIM_MAX], strides[DIM_MAX], dilations[DIM_MAX];
    TRY(REAL(GetConvolutionNdDescriptor, target->base.twin, DIM_MAX - 2, &rank, pads, strides,
             dilations, &mode, &type));
    return serve_SetConvolutionNdDescriptor(target, rank, pads, strides, dilations, mode, type);
}

int forward_read_back(void *token, int status) {
    object *held = object_find(token, KIND_ANY);
    if (status != STATUS_SUCCESS || !held)
        return status;
    if (held->kind == KIND_CONVOLUTION)
        return read_convolution((convolution *)held);
    return held->kind == KIND_TENSOR || held->kind == KIND_FILTER ? read_tensor((tensor *)held)
                                                                  : status;
}
