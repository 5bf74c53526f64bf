"""What an input holds after a graph's updates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..graph.dtypes import Array
from ..graph.graph import Graph, Update
from ..graph.node import Node, tensor
from ..numerics.expected import Expected
from ..ops import OPS, Movement, op
from ..ops.record import Context


def nodes_needed(graph: Graph) -> list[Node]:
    """The graph's results before any update, then each update's value and indices."""
    indices = [arg for each in graph.updates for arg in each.indices]
    return [*graph.results, *(each.value for each in graph.updates), *indices]


def results(graph: Graph, known: Mapping[Node, Expected], context: Context) -> list[Expected]:
    """One for each of `graph.results`, given the expectations of `nodes_needed`."""
    state = {node: known[node] for node in graph.updated}
    for update in graph.updates:
        value = known[update.value]
        if update.value.dtype != update.input.dtype:  # written through a bitcast
            stand_in = tensor(0, update.value.shape, update.value.dtype)
            back = op("bitcast", stand_in, dtype=update.input.dtype)
            (value,) = context.expect([back], {stand_in: value})
        positions = _positions(update, known, context)
        state[update.input] = _written(state[update.input], positions, value)
    return [*(known[node] for node in graph.outputs), *state.values()]


def _positions(update: Update, known: Mapping[Node, Expected], context: Context) -> Expected:
    """For each element of the target, its place in the flattened input."""
    positions = Expected.exactly(np.arange(update.input.size).reshape(update.input.shape))
    for view in update.views:
        if isinstance(record := OPS[view.op], Movement):
            indices = [known[arg] for arg in view.args[1:]]
            positions = record.expect(view, [positions, *indices], context)
    return positions


def _written(old: Expected, positions: Expected, new: Expected) -> Expected:
    def write(whole: Array, part: Array | bool) -> Array:
        whole = np.array(whole, order="C")
        whole.reshape(-1)[positions.value] = part
        return whole

    shape = old.value.shape
    unchecked = np.zeros(shape, bool) if old.unchecked is None else old.unchecked
    unchecked = write(unchecked, False if new.unchecked is None else new.unchecked)
    # Of two writes to one place either may win, and one to an unknown place may spoil any.
    unchecked |= np.bincount(positions.value.ravel(), minlength=unchecked.size).reshape(shape) > 1
    unchecked |= positions.unchecked is not None and positions.unchecked.any()
    if old.bit_exact is not None and new.bit_exact is not None:
        return Expected.exactly(write(old.bit_exact, new.bit_exact)).with_unchecked(unchecked)
    parts = write(old.value, new.value), write(old.low, new.low), write(old.high, new.high)
    result = Expected(*parts, signed_zero=old.signed_zero and new.signed_zero)
    return replace(result, rule=new.rule, statistical=new.statistical).with_unchecked(unchecked)
