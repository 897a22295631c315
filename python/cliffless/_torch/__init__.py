"""Routes PyTorch's operators to the library."""

from .frozen import freeze, unfreeze
from .routing import disable, enable
from .usage import record, report, reset_stats, stats

__all__ = ["disable", "enable", "freeze", "record", "report", "reset_stats", "stats", "unfreeze"]
