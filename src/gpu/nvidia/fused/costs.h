/* The constants of the estimates for prologues and statistics. */
#pragma once

#include "gpu/device.h"

#define CLF_COSTS clf_fused_costs
#define CLF_COSTS_FILE "gpu/nvidia/fused/fused.costs"
#include "core/cost_table.h"
