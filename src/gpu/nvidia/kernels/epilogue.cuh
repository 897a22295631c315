// The activations, on values in registers.
#pragma once

#include "cliffless.h"
#include "gpu/nvidia/kernels/element.cuh"

// Comparisons keep a NaN; fmaxf would not.
template <int Count> DEVICE void clamp(const clf_tc_epilogue &epilogue, float (&v)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i++) {
        v[i] = v[i] < epilogue.clamp_min ? epilogue.clamp_min : v[i];
        v[i] = v[i] > epilogue.clamp_max ? epilogue.clamp_max : v[i];
    }
}

// The special function units set its pace, so two values share one reciprocal. Each denominator
// lies between 1 and 2, even for a NaN, which therefore stays in its own place.
template <int Sharing, int Count> DEVICE void silu(float (&v)[Count]) {
#pragma unroll
    for (int first = 0; first < Count; first += Sharing) {
        float below[] = {1, 1};
#pragma unroll
        for (int i = 0; i < Sharing; i++) {
            float &x = v[first + i], power = quick_power_of_2(-1.44269504F * fabsf(x));
            below[i] = fminf(1 + power, 2);
            x = x < 0 ? x * power : x;
        }
        float shared = quick_reciprocal(below[0] * below[1]);
#pragma unroll
        for (int i = 0; i < Sharing; i++)
            v[first + i] *= shared * below[1 - i];
    }
}

// Any but GELU, whose code is too long to repeat for a whole tile. Values that share
// may change each other's last bit, so they should have the same window.
template <int Sharing = 2, int Count>
DEVICE void activate_briefly(const clf_tc_epilogue &epilogue, float (&v)[Count]) {
    if (epilogue.activation == CLF_SILU) {
        silu<Count % 2 ? 1 : Sharing>(v);
    } else if (epilogue.activation == CLF_LEAKY_RELU) {
#pragma unroll
        for (float &x : v)
            x = x < 0 ? x * epilogue.negative_slope : x;
    } else if (epilogue.activation != CLF_ACTIVATION_NONE) { // The host gives the others as limits.
        clamp(epilogue, v);
    }
}

template <int Count> DEVICE void activate(const clf_tc_epilogue &epilogue, float (&v)[Count]) {
    if (epilogue.activation != CLF_GELU)
        return activate_briefly(epilogue, v);
#pragma unroll
    for (float &x : v)
        x = 0.5F * x * (1 + erff(x * 0.70710678F));
}
