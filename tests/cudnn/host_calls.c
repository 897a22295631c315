/* Prints what the calls that need no GPU answer, right and wrong, so that the drop-in can be held
 * against NVIDIA's library. */
#include <cudnn.h>

#include <stdio.h>

#define SHOW(call) printf("%s: %s\n", #call, cudnnGetErrorString(call))
#define INTS(...) ((int[]){__VA_ARGS__})

static cudnnTensorDescriptor_t x, y;
static cudnnFilterDescriptor_t w;
static cudnnConvolutionDescriptor_t conv;
static int got[8];

static void show_tensor(cudnnTensorDescriptor_t shown) {
    cudnnDataType_t type;
    int rank, sizes[8], strides[8];
    size_t bytes;
    SHOW(cudnnGetTensorNdDescriptor(shown, 8, &type, &rank, sizes, strides));
    SHOW(cudnnGetTensorSizeInBytes(shown, &bytes));
    for (int i = 0; i < rank; i++)
        printf("%d/%d ", sizes[i], strides[i]);
    printf("type %d, %zu bytes\n", type, bytes);
}

static void tensors(void) {
    SHOW(cudnnCreateTensorDescriptor(&x));
    SHOW(cudnnCreateTensorDescriptor(&y));
    SHOW(cudnnSetTensor4dDescriptor(NULL, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1));
    SHOW(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, -1, 1, 1));
    SHOW(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 0, 1, 1, 1));
    SHOW(cudnnSetTensor4dDescriptorEx(x, CUDNN_DATA_FLOAT, 2, 2, 2, 2, 8, 4, 2, 0));
    SHOW(cudnnSetTensorNdDescriptor(x, CUDNN_DATA_FLOAT, 9, INTS(1, 1, 1, 1, 1, 1, 1, 1, 1),
                                    INTS(1, 1, 1, 1, 1, 1, 1, 1, 1)));
    SHOW(cudnnSetTensorNdDescriptor(x, CUDNN_DATA_DOUBLE, 3, INTS(2, 3, 4), INTS(40, 10, 2)));
    show_tensor(x);
    SHOW(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW_VECT_C, CUDNN_DATA_INT8x4, 2, 8, 3, 5));
    show_tensor(x);
    SHOW(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 2, 6, 9, 11));
    show_tensor(x);
    SHOW(cudnnDeriveBNTensorDescriptor(y, x, CUDNN_BATCHNORM_SPATIAL));
    show_tensor(y);
    SHOW(cudnnDestroyTensorDescriptor(NULL));
}

static void convolutions(void) {
    SHOW(cudnnCreateFilterDescriptor(&w));
    SHOW(cudnnCreateConvolutionDescriptor(&conv));
    SHOW(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_HALF, CUDNN_TENSOR_NCHW, 4, 3, 3, 2));
    SHOW(cudnnSetConvolution2dDescriptor(conv, -1, 0, 1, 1, 1, 1, CUDNN_CONVOLUTION,
                                         CUDNN_DATA_FLOAT));
    SHOW(cudnnSetConvolution2dDescriptor(conv, 0, 0, 0, 1, 1, 1, CUDNN_CONVOLUTION,
                                         CUDNN_DATA_FLOAT));
    SHOW(cudnnSetConvolution2dDescriptor(conv, 1, 0, 2, 1, 1, 3, CUDNN_CONVOLUTION,
                                         CUDNN_DATA_FLOAT));
    SHOW(cudnnGetConvolutionNdForwardOutputDim(conv, x, w, 4, got));
    SHOW(cudnnSetConvolutionGroupCount(conv, 0));
    SHOW(cudnnSetConvolutionGroupCount(conv, 2));
    SHOW(cudnnGetConvolutionNdForwardOutputDim(conv, x, w, 4, got));
    printf("%d %d %d %d\n", got[0], got[1], got[2], got[3]);
    SHOW(cudnnSetStream(NULL, NULL));
    SHOW(cudnnConvolutionForward(NULL, got, x, got, w, got, conv, 0, NULL, 0, got, y, got));
}

static void backend(void) {
    cudnnBackendDescriptor_t tensor, function, graph, heuristic;
    int64_t one = 1, count;
    SHOW(cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, &tensor));
    SHOW(cudnnBackendCreateDescriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR, &function));
    SHOW(cudnnBackendCreateDescriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, &graph));
    SHOW(cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, &heuristic));
    SHOW(cudnnBackendFinalize(NULL));
    SHOW(cudnnBackendFinalize(tensor));
    SHOW(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_FLOAT, 1, &one));
    SHOW(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, NULL));
    SHOW(cudnnBackendSetAttribute(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &one));
    SHOW(
        cudnnBackendSetAttribute(function, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &one));
    SHOW(cudnnBackendGetAttribute(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &count,
                                  &one));
    SHOW(cudnnBackendFinalize(graph));
    SHOW(cudnnBackendSetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                                  CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph));
    SHOW(cudnnBackendSetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1,
                                  &(int){0}));
    SHOW(cudnnBackendFinalize(heuristic));
    SHOW(cudnnBackendExecute(NULL, NULL, NULL));
    SHOW(cudnnBackendDestroyDescriptor(tensor));
}

/* Descriptors cross into the real library, and back. */
static void forwarded(void) {
    cudnnPoolingDescriptor_t pooling = NULL;
    cudnnLRNDescriptor_t lrn = NULL;
    cudnnTensorDescriptor_t statistics;
    unsigned window = 0;
    double settings[3] = {0};
    SHOW(cudnnCreatePoolingDescriptor(&pooling));
    SHOW(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, 2, 0, 0, 2,
                                     2));
    for (int size = 8; size <= 16; size += 8) {
        SHOW(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, 6, size, 10));
        SHOW(cudnnGetPoolingNdForwardOutputDim(pooling, x, 4, got));
        printf("%d %d %d %d\n", got[0], got[1], got[2], got[3]);
    }
    SHOW(cudnnCreateTensorDescriptor(&statistics));
    SHOW(cudnnDeriveNormTensorDescriptor(y, statistics, x, CUDNN_NORM_PER_ACTIVATION, 1));
    show_tensor(y);
    SHOW(cudnnCreateLRNDescriptor(&lrn));
    SHOW(cudnnSetLRNDescriptor(lrn, 5, 0.25, 0.5, 2));
    SHOW(cudnnGetLRNDescriptor(lrn, &window, settings, settings + 1, settings + 2));
    printf("%u %g %g %g\n", window, settings[0], settings[1], settings[2]);
    SHOW(cudnnDestroyTensorDescriptor(x));
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    tensors();
    convolutions();
    backend();
    forwarded();
    return 0;
}
