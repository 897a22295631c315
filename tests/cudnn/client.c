/* A small network's forward and backward pass, called as Darknet and dlib call cuDNN. It is built
 * against NVIDIA's header, and prints a weighted sum and the norm of every tensor that it makes. */
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check((int)(call), #call)

enum { BATCH = 4, CHANNELS = 8, FILTERS = 12, SIZE = 21, MOST_VALUES = 1 << 16 };

typedef struct tensor {
    cudnnTensorDescriptor_t desc;
    float *data;
    size_t count;
} tensor;

static const float zero = 0, half = 0.5f, one = 1;
static cudnnHandle_t handle;
static float host[MOST_VALUES];

static void check(int status, const char *call) {
    if (status != 0) {
        char message[1024];
        cudnnGetLastErrorString(message, sizeof message);
        fprintf(stderr, "%s gave %d: %s\n", call, status, message);
        exit(EXIT_FAILURE);
    }
}

static tensor random_tensor(int n, int c, int h, int w) {
    static unsigned state = 1;
    tensor made = {.count = (size_t)n * c * h * w};
    for (size_t i = 0; i < made.count; i++) {
        state = state * 1664525u + 1013904223u;
        host[i] = (float)(state >> 16) / 32768 - 1;
    }
    CHECK(cudaMalloc((void **)&made.data, made.count * sizeof(float)));
    CHECK(cudaMemcpy(made.data, host, made.count * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudnnCreateTensorDescriptor(&made.desc));
    CHECK(cudnnSetTensor4dDescriptor(made.desc, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, n, c, h, w));
    return made;
}

static tensor random_like(tensor other) {
    int n, c, h, w, stride;
    cudnnDataType_t type;
    CHECK(cudnnGetTensor4dDescriptor(other.desc, &type, &n, &c, &h, &w, &stride, &stride, &stride,
                                     &stride));
    return random_tensor(n, c, h, w);
}

static void show(const char *name, tensor shown) {
    CHECK(cudaMemcpy(host, shown.data, shown.count * sizeof(float), cudaMemcpyDeviceToHost));
    double sum = 0, squares = 0;
    for (size_t i = 0; i < shown.count; i++) {
        sum += host[i] * sin((double)i + 1);
        squares += (double)host[i] * host[i];
    }
    printf("%s %.9g %.9g\n", name, sum, sqrt(squares));
}

static void *workspace(size_t bytes) {
    void *memory = NULL;
    CHECK(bytes ? cudaMalloc(&memory, bytes) : 0);
    return memory;
}

typedef struct layer {
    tensor x, w, bias, y;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t conv;
} layer;

static layer forward(cudnnConvolutionMode_t mode, int groups) {
    layer l = {.x = random_tensor(BATCH, CHANNELS, SIZE, SIZE),
               .w = random_tensor(FILTERS, CHANNELS / groups, 3, 3),
               .bias = random_tensor(1, FILTERS, 1, 1)};
    CHECK(cudnnCreateFilterDescriptor(&l.filter));
    CHECK(cudnnSetFilter4dDescriptor(l.filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, FILTERS,
                                     CHANNELS / groups, 3, 3));
    CHECK(cudnnCreateConvolutionDescriptor(&l.conv));
    CHECK(cudnnSetConvolution2dDescriptor(l.conv, 1, 2, 1, 2, 1, 1, mode, CUDNN_DATA_FLOAT));
    CHECK(cudnnSetConvolutionGroupCount(l.conv, groups));
    CHECK(cudnnSetConvolutionMathType(l.conv, CUDNN_FMA_MATH));
    int n, c, h, w, found;
    CHECK(cudnnGetConvolution2dForwardOutputDim(l.conv, l.x.desc, l.filter, &n, &c, &h, &w));
    l.y = random_tensor(n, c, h, w);

    cudnnConvolutionFwdAlgoPerf_t ranked[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    size_t bytes;
    CHECK(cudnnFindConvolutionForwardAlgorithm(handle, l.x.desc, l.filter, l.conv, l.y.desc,
                                               CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &found, ranked));
    CHECK(cudnnGetConvolutionForwardWorkspaceSize(handle, l.x.desc, l.filter, l.conv, l.y.desc,
                                                  ranked->algo, &bytes));
    CHECK(cudnnConvolutionForward(handle, &half, l.x.desc, l.x.data, l.filter, l.w.data, l.conv,
                                  ranked->algo, workspace(bytes), bytes, &zero, l.y.desc,
                                  l.y.data));
    show("forward", l.y);
    CHECK(cudnnAddTensor(handle, &half, l.bias.desc, l.bias.data, &one, l.y.desc, l.y.data));
    show("add-tensor", l.y);
    return l;
}

static void fused(layer l) {
    cudnnConvolutionFwdAlgo_t algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    cudnnActivationDescriptor_t relu;
    tensor out = random_like(l.y);
    size_t bytes;
    CHECK(cudnnCreateActivationDescriptor(&relu));
    CHECK(cudnnSetActivationDescriptor(relu, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
    CHECK(cudnnGetConvolutionForwardWorkspaceSize(handle, l.x.desc, l.filter, l.conv, out.desc,
                                                  algorithm, &bytes));
    CHECK(cudnnConvolutionBiasActivationForward(
        handle, &one, l.x.desc, l.x.data, l.filter, l.w.data, l.conv, algorithm, workspace(bytes),
        bytes, &half, out.desc, out.data, l.bias.desc, l.bias.data, relu, out.desc, out.data));
    show("fused", out);
}

/* Gradients are added to what is there. */
static void backward(layer l) {
    tensor dx = random_like(l.x), dw = random_like(l.w);
    cudnnConvolutionBwdDataAlgoPerf_t data;
    cudnnConvolutionBwdFilterAlgoPerf_t weights;
    int found;
    CHECK(cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, l.filter, l.y.desc, l.conv, dx.desc,
                                                      1, &found, &data));
    CHECK(cudnnConvolutionBackwardData(handle, &one, l.filter, l.w.data, l.y.desc, l.y.data, l.conv,
                                       data.algo, workspace(data.memory), data.memory, &one,
                                       dx.desc, dx.data));
    show("backward-data", dx);
    CHECK(cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle, l.x.desc, l.y.desc, l.conv,
                                                        l.filter, 1, &found, &weights));
    CHECK(cudnnConvolutionBackwardFilter(handle, &one, l.x.desc, l.x.data, l.y.desc, l.y.data,
                                         l.conv, weights.algo, workspace(weights.memory),
                                         weights.memory, &one, l.filter, dw.data));
    show("backward-filter", dw);
    CHECK(cudnnConvolutionBackwardBias(handle, &one, l.y.desc, l.y.data, &one, l.bias.desc,
                                       l.bias.data));
    show("backward-bias", l.bias);
}

static void normalise(tensor x, cudnnBatchNormMode_t mode) {
    tensor scale = random_like(x);
    CHECK(cudnnDeriveBNTensorDescriptor(scale.desc, x.desc, mode));
    scale = random_like(scale);
    tensor bias = random_like(scale), mean = random_like(scale), variance = random_like(scale);
    tensor y = random_like(x), dy = random_like(x), scale_gradient = random_like(scale);
    CHECK(cudnnBatchNormalizationForwardTraining(handle, mode, &one, &zero, x.desc, x.data, y.desc,
                                                 y.data, scale.desc, scale.data, bias.data, 1,
                                                 mean.data, variance.data, 1e-2, NULL, NULL));
    show("norm-training", y);
    show("norm-variance", variance);
    CHECK(cudnnBatchNormalizationForwardInference(handle, mode, &half, &one, x.desc, x.data, y.desc,
                                                  y.data, scale.desc, scale.data, bias.data,
                                                  mean.data, variance.data, 1e-2));
    show("norm-inference", y);
    CHECK(cudnnBatchNormalizationBackward(handle, mode, &one, &one, &half, &one, x.desc, x.data,
                                          dy.desc, dy.data, y.desc, y.data, scale.desc, scale.data,
                                          scale_gradient.data, bias.data, 1e-2, NULL, NULL));
    show("norm-backward", y);
    show("norm-scale-gradient", scale_gradient);
    show("norm-bias-gradient", bias);
}

static void pool_and_classify(tensor x) {
    cudnnPoolingDescriptor_t pooling;
    int n, c, h, w;
    CHECK(cudnnCreatePoolingDescriptor(&pooling));
    CHECK(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, 2, 0, 0,
                                      2, 2));
    CHECK(cudnnGetPooling2dForwardOutputDim(pooling, x.desc, &n, &c, &h, &w));
    tensor y = random_tensor(n, c, h, w);
    CHECK(cudnnPoolingForward(handle, pooling, &one, x.desc, x.data, &zero, y.desc, y.data));
    CHECK(cudnnSoftmaxForward(handle, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &one,
                              y.desc, y.data, &zero, y.desc, y.data));
    show("softmax", y);
}

int main(void) {
    CHECK(cudnnCreate(&handle));
    backward(forward(CUDNN_CONVOLUTION, 2));
    layer l = forward(CUDNN_CROSS_CORRELATION, 1);
    fused(l);
    backward(l);
    normalise(l.y, CUDNN_BATCHNORM_SPATIAL);
    normalise(l.y, CUDNN_BATCHNORM_PER_ACTIVATION);
    normalise(random_tensor(8, 2, 60, 60), CUDNN_BATCHNORM_SPATIAL);
    pool_and_classify(l.y);
    CHECK(cudnnDestroy(handle));
    return 0;
}
