// A stand-in for the CUDA driver, linked in place of the real one's loader. Its GPU is a Hopper
// with few multiprocessors, or as CLIFFLESS_EMULATED_CARD says, and runs the emulator's builds of
// the tensor-core modules.
#include "machine.h"

#define _Alignas alignas
extern "C" {
#include "gpu/embedded.h"
#include "gpu/nvidia/kernels/band.h"
#include "gpu/nvidia/kernels/fused.h"
#include "gpu/nvidia/kernels/halo_gradient.h"
#include "gpu/nvidia/kernels/halved.h"
#include "gpu/nvidia/kernels/product.h"
#include "gpu/nvidia/kernels/small.h"
#include "gpu/nvidia/kernels/thin.h"
#include "gpu/runtimes/cuda/driver.h"
}

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <string>

namespace {

constexpr int INVALID_VALUE = 1, NOT_FOUND = 500;

struct Function {
    std::string name;
    void *entry;
};

std::map<void *, Function> functions;
std::vector<void *> contexts;

bool is_hopper() {
    const char *card = std::getenv("CLIFFLESS_EMULATED_CARD");
    return !card || std::string(card) != "sm_86";
}

int attribute_of(int which) {
    const std::map<int, int> values = {{CLF_CU_DEVICE_MULTIPROCESSORS, 12},
                                       {CLF_CU_DEVICE_CLOCK_KHZ, 1980000},
                                       {CLF_CU_DEVICE_MAJOR, is_hopper() ? 9 : 8},
                                       {CLF_CU_DEVICE_MINOR, is_hopper() ? 0 : 6},
                                       {CLF_CU_DEVICE_MAX_SHARED, (is_hopper() ? 227 : 99) * 1024}};
    return values.count(which) ? values.at(which) : 0;
}

int load_module(void **module, const void *image) {
    const clf_embedded_file *file = clf_embedded_files;
    while (file->begin != image)
        file++;
    *module = dlopen((std::string(MODULE_FOLDER "/") + file->name + ".so").c_str(), RTLD_NOW);
    return *module ? 0 : NOT_FOUND;
}

int find_function(void **function, void *module, const char *name) {
    void *entry = dlsym(module, name);
    *function = &(functions[entry] = {name, entry});
    return entry ? 0 : NOT_FOUND;
}

template <typename Parameters, size_t... Buffer>
void call(void *entry, void **arguments, std::index_sequence<Buffer...>) {
    using Kernel = void (*)(decltype((void)Buffer, (void *)nullptr)..., Parameters);
    reinterpret_cast<Kernel>(entry)(*static_cast<void **>(arguments[Buffer])...,
                                    *static_cast<Parameters *>(arguments[sizeof...(Buffer)]));
}

int launch(const clf_cu_launch_config *config, void *handle, void **arguments, void **) {
    const Function &function = *static_cast<Function *>(handle);
    if (contexts.empty() || int(config->shared_bytes) > attribute_of(CLF_CU_DEVICE_MAX_SHARED))
        return INVALID_VALUE;
    unsigned cluster = 1;
    for (unsigned i = 0; i < config->attribute_count; i++)
        if (config->attributes[i].id == CLF_CU_LAUNCH_CLUSTER)
            cluster = config->attributes[i].value[0];
    emulator::launch(config->blocks[0], config->threads[0], cluster, config->shared_bytes, [&] {
        if (function.name == "pack")
            call<clf_tc_packing>(function.entry, arguments, std::make_index_sequence<2>());
        else if (function.name == "split_k_gradient")
            call<clf_tc_adding>(function.entry, arguments, std::make_index_sequence<2>());
        else if (function.name == "repair_phases")
            call<clf_tc_repair>(function.entry, arguments, std::make_index_sequence<4>());
        else if (function.name == "im2col")
            call<clf_tc_im2col>(function.entry, arguments, std::make_index_sequence<2>());
        else if (function.name.rfind("sum_products", 0) == 0)
            call<clf_tc_gradient>(function.entry, arguments, std::make_index_sequence<3>());
        else if (function.name == "sum_pixels" || function.name == "sum_planes")
            call<clf_halo_gradient>(function.entry, arguments, std::make_index_sequence<3>());
        else if (function.name.rfind("sum_", 0) == 0)
            call<clf_band_gradient>(function.entry, arguments, std::make_index_sequence<4>());
        else if (function.name.rfind("band_", 0) == 0)
            call<clf_band_forward>(function.entry, arguments, std::make_index_sequence<5>());
        else if (function.name.rfind("thin_sums", 0) == 0)
            call<clf_thin>(function.entry, arguments, std::make_index_sequence<3>());
        else if (function.name.rfind("thin_", 0) == 0)
            call<clf_thin>(function.entry, arguments, std::make_index_sequence<4>());
        else if (function.name.rfind("product_", 0) == 0)
            call<clf_product>(function.entry, arguments, std::make_index_sequence<5>());
        else if (function.name.rfind("small_", 0) == 0)
            call<clf_small>(function.entry, arguments, std::make_index_sequence<5>());
        else if (function.name.rfind("prepare_", 0) == 0)
            call<clf_halving>(function.entry, arguments, std::make_index_sequence<2>());
        else if (function.name.rfind("fused_", 0) == 0)
            call<clf_fused>(function.entry, arguments, std::make_index_sequence<5>());
        else if (function.name.rfind("merge_", 0) == 0)
            call<clf_merging>(function.entry, arguments, std::make_index_sequence<2>());
        else if (function.name.rfind("halved_", 0) == 0 || function.name.rfind("redo_", 0) == 0)
            call<clf_halved>(function.entry, arguments, std::make_index_sequence<6>());
        else
            call<clf_tc_forward>(function.entry, arguments, std::make_index_sequence<5>());
    });
    return 0;
}

int encode_map(void *opaque, int type, uint32_t rank, void *base, const uint64_t *size,
               const uint64_t *stride, const uint32_t *box, const uint32_t *step, int, int swizzle,
               int, int) {
    constexpr int TYPE_16_BITS = 1, TYPE_TF32 = 11;
    emulator::Map map = {static_cast<char *>(base),
                         {1, 1, 1, 1, 1},
                         {type == TYPE_16_BITS ? 2U : 4U},
                         {box[0], box[1]},
                         type == TYPE_TF32,
                         false,
                         {int16_t(step[1]), int16_t(step[2]), int16_t(step[3])}};
    map.swizzled_bytes = uint8_t(16 << swizzle);
    uint64_t row_bytes = box[0] * map.stride[0];
    bool valid = !contexts.empty() && (rank == 4 || rank == 5) && uintptr_t(opaque) % 64 == 0 &&
                 uintptr_t(base) % 16 == 0 && box[0] <= 256 &&
                 (swizzle ? row_bytes == 16U << swizzle : row_bytes % 16 == 0) && box[1] <= 256 &&
                 step[1] <= 8;
    for (uint32_t i = 0; i < rank; i++) {
        map.size[i] = size[i];
        map.stride[i] = i ? stride[i - 1] : map.stride[0];
        valid &= size[i] > 0 && size[i] <= 1ULL << 32 &&
                 (!i || (map.stride[i] % 16 == 0 && map.stride[i] < 1ULL << 40));
    }
    static_assert(sizeof map <= sizeof(clf_tensor_map));
    std::memcpy(opaque, &map, sizeof map);
    return valid ? 0 : INVALID_VALUE;
}

int encode_windows(void *opaque, int type, uint32_t rank, void *base, const uint64_t *size,
                   const uint64_t *stride, const int *lower, const int *upper, uint32_t channels,
                   uint32_t pixels, const uint32_t *step, int, int swizzle, int, int) {
    const uint32_t box[] = {channels, pixels};
    int result = encode_map(opaque, type, rank, base, size, stride, box, step, 0, swizzle, 0, 0);
    auto &map = *static_cast<emulator::Map *>(opaque);
    map.has_windows = true;
    for (int i = 0, limit = rank == 5 ? 16 : 128; i < int(rank) - 2; i++) {
        if (std::min(lower[i], upper[i]) < -limit || std::max(lower[i], upper[i]) >= limit)
            return INVALID_VALUE;
        map.lower[i] = lower[i];
        map.upper[i] = upper[i];
    }
    return result;
}

} // namespace

extern "C" clf_status __wrap_clf_cuda_load_driver() { // NOLINT(bugprone-reserved-identifier)
    clf_cu.error_name = [](int, const char **name) { return *name = "emulator error", 0; };
    clf_cu.version = [](int *version) { return *version = 99000, 0; };
    clf_cu.device_count = [](int *count) { return *count = 1, 0; };
    clf_cu.device_get = [](int *handle, int) { return *handle = 0; };
    // The name spares each run the check of its kernels at first use.
    clf_cu.device_name = [](char *name, int size, int) {
        return std::snprintf(name, size, "NVIDIA H100, emulated"), 0;
    };
    clf_cu.device_attribute = [](int *value, int which, int) {
        return *value = attribute_of(which), 0;
    };
    clf_cu.primary_retain = [](void **context, int) { return *context = &contexts, 0; };
    clf_cu.primary_release = [](int) { return 0; };
    clf_cu.context_current = [](void **context) {
        return *context = contexts.empty() ? nullptr : contexts.back(), 0;
    };
    clf_cu.context_push = [](void *context) { return contexts.push_back(context), 0; };
    clf_cu.context_pop = [](void **) { return contexts.pop_back(), 0; };
    clf_cu.allocate = [](void **base, size_t bytes) { return posix_memalign(base, 256, bytes); };
    clf_cu.release = [](void *base) { return std::free(base), 0; };
    clf_cu.write = clf_cu.read =
        clf_cu.copy = [](void *to, const void *from, size_t bytes, void *) {
            return std::memcpy(to, from, bytes), 0;
        };
    clf_cu.stream_create = [](void **stream, unsigned) { return *stream = &functions, 0; };
    clf_cu.stream_destroy = clf_cu.stream_synchronize =
        clf_cu.module_unload = [](void *) { return 0; };
    clf_cu.capture_exchange_mode = [](int *) { return 0; };
    clf_cu.module_load = load_module;
    clf_cu.module_function = find_function;
    clf_cu.function_get = [](int *value, int, void *) { return *value = 0; };
    clf_cu.function_set = [](void *, int, int) { return 0; };
    clf_cu.launch = launch;
    clf_cu.encode_tensor_map = encode_map;
    clf_cu.encode_window_map = encode_windows;
    return CLF_OK;
}
