"""Counts of what was routed and what was not. Calls from several threads at once may be missed."""

from collections import Counter
from dataclasses import dataclass

import torch

from .._native import Plan, Problem

MOST_LINES = 8192


@dataclass(slots=True)
class Line:
    device: torch.device | None
    given_text: str
    plan: Plan | None
    calls: int = 0

    @property
    def problem(self) -> str:
        """Spelled as the library does, which is too slow to do for each new shape."""
        return str(Problem(self.given_text))


lines: dict[tuple[torch.device, str, bool], Line] = {}
others = Line(None, "", None)  # counts the problems that came after the ledger was full
routed: Counter[str] = Counter()  # by operator
fallbacks: Counter[str] = Counter()  # by reason
planning_seconds = 0.0


def line_for(device: torch.device, text: str, plan: Plan) -> Line:
    key = (device, text, plan.packed_bytes > 0)
    if key not in lines and len(lines) >= MOST_LINES:
        return others
    line = lines.setdefault(key, Line(device, text, plan))
    line.plan = plan
    return line
