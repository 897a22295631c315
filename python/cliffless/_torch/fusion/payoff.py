"""Whether fusing a model's call saves more time than watching it takes. Hosts differ fivefold, so
their costs count in paces: the time that this one took to make a stand-in."""

from __future__ import annotations

from statistics import median

import torch

from .. import devices, ledger, routes
from ..binding import internals
from .scope import Scope

# A call without the scope, what the scope adds to it, and what deferring it adds.
_PLAIN_CALL, _SEEN_CALL, _DEFERRED_CALL = 2.5, 1.0, 14.0
_REPRODUCIBLE_PACE = 4e-6
_CORE_BYTES = 2e10  # a second
_GPU_SHARE = 0.42  # of its ceiling for memory, that unfused operators reach
_FLOPS_FOR_A_BYTE = 100  # of that ceiling


def repays(scope: Scope, tally: ledger.Tally) -> bool:
    if not tally.spared_bytes or not scope.paces:
        return False
    is_reproducible = routes.is_reproducible(internals._get_cudnn_deterministic())
    pace = _REPRODUCIBLE_PACE if is_reproducible else median(scope.paces)
    overhead = pace * (scope.calls * _SEEN_CALL + len(scope.paces) * _DEFERRED_CALL)
    if not (scope.gpu and (gpu := devices.gpu(scope.gpu.index))):
        return overhead < tally.spared_bytes / (_CORE_BYTES * min(torch.get_num_threads(), 8))
    unfused = (
        tally.flops / _FLOPS_FOR_A_BYTE + tally.spared_bytes / _GPU_SHARE
    ) / gpu.bytes_per_second
    return pace * scope.calls * _PLAIN_CALL + overhead < unfused
