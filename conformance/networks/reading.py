"""A model with its inputs, and the reference activations for each of a kernel's two calls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..graph.dtypes import FORMATS, Array
from ..onnx.importer.model_file import Model, load
from ..onnx.importer.network import Network, import_model
from ..support.errors import UsageError
from . import inputs

Progress = Callable[[Network], None]  # called after each node, with what there is so far


@dataclass(frozen=True)
class Reading:
    network: Network
    second: Network  # on other inputs of the same shapes, or the first again if there are none
    sizes: dict[str, int]  # the lengths of the named dimensions
    has_empty_input: bool

    def why_no_check(self, name: str) -> str:
        """Why agreeing with this value would say nothing of the node that makes it, if so."""
        value = self.network.values[name]
        if not value.size:
            return "its result is empty, as an input is" if self.has_empty_input else ""
        if value.dtype.name in FORMATS:
            with np.errstate(all="ignore"):
                if np.isnan(value).mean() > 0.5 or not np.isfinite(value).any():
                    return "on these inputs its results are NaN or infinite"
        return ""


def read_model(
    path: Path,
    inputs_file: Path | None,
    wanted_sizes: Mapping[str, int],
    progress: Progress = lambda so_far: None,
) -> Reading:
    """Raises UsageError."""
    model = load(path)
    if inputs_file:
        arrays, sizes = inputs.read(model, inputs_file)
        network = import_model(model, arrays, sizes, progress)
    else:
        sizes = inputs.choose_sizes(model, wanted_sizes)
        arrays, network = _on_made_up_inputs(model, sizes, progress)
    try:
        second = import_model(model, inputs.varied(model, arrays), sizes, progress)
    except UsageError:  # these inputs mean something that varying them broke
        second = network
    return Reading(network, second, sizes, any(not x.size for x in arrays.values()))


class _NotFinite(Exception):
    """Holds how many nodes had been computed."""


def _on_made_up_inputs(
    model: Model, sizes: Mapping[str, int], progress: Progress
) -> tuple[inputs.Inputs, Network]:
    """Floats take the range that keeps the activations finite for longest."""

    def stop_if_not_finite(so_far: Network) -> None:
        progress(so_far)
        for name, formula in so_far.steps[-1].formulas.items():
            read = (so_far.values[each] for each in formula.reads)
            if not _is_finite(so_far.values[name]) and all(map(_is_finite, read)):
                raise _NotFinite(len(so_far.steps))

    reached = {}
    for interval in inputs.FLOAT_RANGES if inputs.has_floats(model) else ():
        arrays = inputs.make_up(model, sizes, interval)
        try:
            return arrays, import_model(model, arrays, sizes, stop_if_not_finite)
        except _NotFinite as stop:
            reached[interval] = stop.args[0]
    best = max(reached, key=reached.__getitem__, default=inputs.FLOAT_RANGES[0])
    arrays = inputs.make_up(model, sizes, best)
    return arrays, import_model(model, arrays, sizes, progress)


def _is_finite(array: Array) -> bool:
    return array.dtype.name not in FORMATS or bool(np.isfinite(array).all())
