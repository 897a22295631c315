#include "gpu/architecture.h"

#include "gpu/nvidia/costs.h"

#include <string.h>

enum { CORES = CLF_FRAGMENTS | CLF_BFLOAT16_FRAGMENTS };
enum { TURING = CLF_FRAGMENTS | CLF_NVIDIA_FRAGMENTS };

#define WITH_MMA CLF_MMA, .fewest_weight_stages = 2, .tensor_core_costs = clf_hopper_costs

/* The first row that matches counts. Only Hopper's costs have been measured. GeForce cards sum in
 * float32 at half the rate of the others. */
static const clf_gpu_architecture architectures[] = {
    /* These have Turing's instructions, but no tensor cores behind them. */
    {"sm_75", .model = "GTX", .float_lanes = 64},
    {"sm_75", .model = " MX", .float_lanes = 64},
    {"sm_75", TURING, "GeForce", .float_lanes = 64, .matrix_lanes = 256},
    {"sm_75", TURING, "RTX", .float_lanes = 64, .matrix_lanes = 512},
    {"sm_75", TURING, "Tesla", .float_lanes = 64, .matrix_lanes = 512},
    {"sm_75", .float_lanes = 64},
    {"sm_80", WITH_MMA, .float_lanes = 64, .matrix_lanes = 1024},
    {"sm_90", CORES | CLF_NVIDIA_FRAGMENTS | CLF_MMA | CLF_WGMMA | CLF_TMA | CLF_CLUSTERS,
     .float_lanes = 128, .matrix_lanes = 2048, .fewest_weight_stages = 3,
     .clusters = {0, 132, 66, 39, 30, 22, 17, 15, 15}, .tensor_core_costs = clf_hopper_costs},
    {"sm_10", WITH_MMA, .float_lanes = 128, .matrix_lanes = 2048},
    {"sm_", WITH_MMA, .model = "GeForce", .float_lanes = 128, .matrix_lanes = 256},
    {"sm_", WITH_MMA, .float_lanes = 128, .matrix_lanes = 512},

    {"gfx908", .float_lanes = 64, .matrix_lanes = 512, .least_threads = 512},
    {"gfx90a", CORES, .float_lanes = 64, .matrix_lanes = 512, .flushes_subnormals = true,
     .least_threads = 512},
    {"gfx94", CORES, .float_lanes = 64, .matrix_lanes = 1024, .least_threads = 512},
    {"gfx95", CORES, .float_lanes = 64, .matrix_lanes = 2048, .least_threads = 512},
    /* From here on, HIP counts compute units in pairs. */
    {"gfx110", CORES, .float_lanes = 128, .matrix_lanes = 512},
    {"gfx115", CORES, .float_lanes = 128, .matrix_lanes = 512},
    {"gfx120", CORES, .float_lanes = 128, .matrix_lanes = 1024},
    {"gfx1", .float_lanes = 128},

    /* OpenCL does not tell the chip, so these are typical of each maker. */
    {"nvidia", .float_lanes = 128},
    {"intel", .float_lanes = 8},
    {"cpu", .float_lanes = 8},
    {"", .float_lanes = 64}};

const clf_gpu_architecture *clf_gpu_architecture_of(const char *chip, const char *model) {
    const clf_gpu_architecture *row = architectures;
    while (strncmp(chip, row->name, strlen(row->name)) != 0 ||
           (row->model && !strstr(model, row->model)))
        row++;
    return row;
}
