"""A failure in words, with the code that repeats it."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..graph.dtypes import FORMATS, Array, dtype_of
from .calling import Failure
from .dimensions import Shapes
from .operands import AS_GIVEN, CLASSES
from .reference import Trial
from .tensors import LAYOUTS

_SHOWN = 12  # elements of an array, beyond which its middle is left out


def name_of(function: Callable[..., Any], default: str) -> str:
    """That of a `functools.partial` is its function's. A lambda and a module have none."""
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name if name.isidentifier() else default


def describe(
    failure: Failure, conditions: Sequence[str], names: Sequence[str], options: Mapping[str, Any]
) -> str:
    """`names` are those of the kernel, the reference and the examples. `options` are `check`'s."""
    lines = [f"{names[0]} is wrong: {failure.message}"]
    if conditions:
        needs = ", and ".join(conditions)
        lines += ["", f"Of the calls that were tried, it fails only when {needs}."]
        if failure.check == "error":
            lines += ["If the kernel does not support that, say so with `lengths` or `contiguous`."]
    width = max(map(len, failure.arrays))
    lines += ["", "The smallest call that fails:"]
    lines += (f"  {name:{width}} = {_as_text(x, width + 5)}" for name, x in failure.arrays.items())
    keywords = [f"{name}={value!r}" for name, value in options.items() if value]
    keywords += [f"only={_as_literal(failure.trial)!r}", f"seed={failure.trial.seed}"]
    repeat = f"conformance.check({', '.join([*names, *keywords])})"
    return "\n".join([*lines, "", "To repeat just this call:", f"  {repeat}"])


def _as_text(x: Array, indent: int) -> str:
    """Such as `bfloat16[1, 2] [[1, 0.5]]`."""
    numbers = x.astype(np.float64) if dtype_of(x) in FORMATS else x
    digits = 4 if x.itemsize <= 2 else 8
    text = np.array2string(
        numbers,
        separator=", ",
        threshold=_SHOWN,
        edgeitems=2 if x.ndim > 1 else 3,
        formatter={"float": lambda value: f"{value:.{digits}g}"},
    )
    kind = f"{dtype_of(x)}{list(x.shape)}"
    one_line = textwrap.shorten(text, 100 - indent - len(kind), placeholder=" ...")
    return f"{kind} {one_line}"


def _as_literal(trial: Trial) -> dict[str, Any]:
    """Each argument's shape, input class and layout, without the defaults at the end."""
    literal: dict[str, Any] = {}
    for name, shape in trial.shapes.items():
        parts = [shape, trial.values.get(name, "ordinary"), trial.layouts.get(name, "dense")]
        literal[name] = tuple(parts if parts[2] != "dense" else parts[:2])
    return literal


def from_literal(literal: Mapping[str, Any], examples: Shapes, seed: int) -> Trial:
    """Raises ValueError. A tensor that is left out has its example's shape."""
    shapes, values, layouts = dict(examples), {}, {}
    for name, parts in literal.items():
        match parts:
            case [[*shape], str(kind), *layout] if (
                kind in (*CLASSES, AS_GIVEN) and {*layout} <= LAYOUTS.keys()
            ):
                shapes[name], values[name] = tuple(shape), kind
                layouts[name] = layout[0] if layout else "dense"
            case _:
                raise ValueError(f"`only`: {name} is such as ((2, 3), 'tiny'), not {parts!r}")
    return Trial(shapes, values, layouts, seed)
