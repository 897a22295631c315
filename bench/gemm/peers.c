#include "peers.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* MKL keeps its best kernels for Intel's processors, and asks one of these functions, by version,
 * whether it is on one. MKL_AS_SHIPPED=1 gives it the true answer. */
typedef int vendor_check(void);

#pragma GCC visibility push(default)
vendor_check mkl_serv_intel_cpu_true;
vendor_check *mkl_serv_get_cpu_true(void);
#pragma GCC visibility pop

int mkl_serv_intel_cpu_true(void) {
    static _Atomic int answer = -1;
#if defined(__x86_64__)
    if (answer < 0)
        answer = !getenv("MKL_AS_SHIPPED") || __builtin_cpu_is("intel");
#endif
    return answer > 0;
}

vendor_check *mkl_serv_get_cpu_true(void) { return mkl_serv_intel_cpu_true; }

/* A setting left in the environment must not hold a peer back, unless it holds Cliffless too. */
static void choose_peers_kernels(void) {
    const char *limit = getenv("CLIFFLESS_ISA");
    if (limit && strcmp(limit, "avx2") == 0) {
        setenv("OPENBLAS_CORETYPE", "Haswell", 1);
        setenv("MKL_ENABLE_INSTRUCTIONS", "AVX2", 1);
    } else {
        unsetenv("OPENBLAS_CORETYPE");
        unsetenv("MKL_ENABLE_INSTRUCTIONS");
    }
}

bool load_peer(const char *path, library *peer) {
    choose_peers_kernels();
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        fprintf(stderr, "bench_gemm: %s\n", dlerror());
        return false;
    }
    const char *(*openblas_version)(void);
    void (*mkl_version)(char *text, int capacity);
    *(void **)&openblas_version = dlsym(handle, "openblas_get_config");
    *(void **)&mkl_version = dlsym(handle, "MKL_Get_Version_String");
    *(void **)&peer->sgemm = dlsym(handle, "cblas_sgemm");
    *(void **)&peer->set_threads =
        dlsym(handle, mkl_version ? "MKL_Set_Num_Threads" : "openblas_set_num_threads");
    if (!peer->sgemm || !peer->set_threads || (!mkl_version && !openblas_version)) {
        fprintf(stderr, "bench_gemm: %s is neither OpenBLAS nor MKL\n", path);
        return false;
    }
    char text[256] = ""; /* MKL writes nothing into a shorter one */
    if (mkl_version)
        mkl_version(text, sizeof text - 1);
    snprintf(peer->name, sizeof peer->name, "%.90s", mkl_version ? text : openblas_version());
    return true;
}
