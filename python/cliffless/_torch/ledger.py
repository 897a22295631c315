"""Counts of what was routed and what was not. Calls from several threads at once may be missed."""

from collections import Counter
from dataclasses import dataclass

from .._native import Plan

MOST_LINES = 8192


@dataclass(slots=True)
class Line:
    device: str
    problem: str
    plan: Plan | None
    calls: int = 0


lines: dict[tuple[str, str, bool], Line] = {}
others = Line("", "", None)  # counts the problems that came after the ledger was full
routed: Counter[str] = Counter()  # by operator
fallbacks: Counter[str] = Counter()  # by reason
planning_seconds = 0.0


def line_for(device: str, problem: str, plan: Plan) -> Line:
    key = (device, problem, plan.packed_bytes > 0)
    if key not in lines and len(lines) >= MOST_LINES:
        return others
    line = lines.setdefault(key, Line(device, problem, plan))
    line.plan = plan
    return line
