"""Timing calls, and turning the times into figures and text."""

import random
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..graph.dtypes import ITEMSIZE
from ..graph.graph import Graph
from ..ops import OPS, Contraction

LEAST_ROUNDS = 5  # however slow a call is


def take_turns(
    turns: Mapping[str, Callable[[], Sequence[float]]], seconds: float
) -> dict[str, list[float]]:
    """Call each in turn for about `seconds` in all, and gather the times that they return.

    In turns, whatever else the machine does falls on all alike. The order is shuffled, since each
    leaves the caches as the next one finds them. One that returns no time drops out.
    """
    samples: dict[str, list[float]] = {name: [] for name in turns}
    order, shuffler, rounds = list(turns), random.Random(0), 0
    deadline = time.perf_counter() + seconds
    while order and (rounds < LEAST_ROUNDS or time.perf_counter() < deadline):
        rounds += 1
        for name in shuffler.sample(order, len(order)):
            samples[name] += (times := turns[name]())
            if not times:
                order.remove(name)
    return samples


def call_for(call: Callable[[], object], seconds: float) -> list[float]:
    """One turn: call for this long, and at least once. Returns each call's time."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline or not times:
        call()
        times.append(time.perf_counter() - start)
    return times


def median_and_spread(seconds: Sequence[float]) -> tuple[float, float]:
    """The spread is the interquartile range, which a few interrupted calls do not move."""
    lower, median, upper = np.percentile(seconds, [25, 50, 75])
    return float(median), float(upper - lower)


def throughput(graph: Graph, seconds: float) -> tuple[float, str]:
    """GFLOP/s if the graph has a matmul or the like, or else GB/s of its inputs and its output."""
    products = [node for node in graph.nodes if isinstance(OPS.get(node.op), Contraction)]
    if operations := sum(OPS[node.op].cost(node) for node in products):
        return operations / seconds / 1e9, "GFLOP/s"
    moved = sum(node.size * ITEMSIZE[node.dtype] for node in (*graph.inputs, graph.output))
    return moved / seconds / 1e9, "GB/s"


def rounded(value: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def time_text(seconds: float) -> str:
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{rounded(seconds / size)} {unit}"


def throughput_text(graph: Graph, seconds: float) -> str:
    amount, unit = throughput(graph, seconds)
    return f"{rounded(amount)} {unit}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Labels to the left and figures to the right. In a short row, the last cell is a remark."""
    full = [row for row in rows if len(row) == len(rows[0])]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    widths[0] = max(len(row[0]) for row in rows)
    lines = []
    for row in rows:
        cells = map(str.rjust, row[1:], widths[1:]) if row in full else row[1:]
        lines.append("  ".join([row[0].ljust(widths[0]), *cells]).rstrip())
    return "\n".join(lines)
