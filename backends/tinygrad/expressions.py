"""Writes one node as a tinygrad expression, in one of the ways that users write it.

For example, `subtract(cast(a), 2.0)` on an int8 `a` may become any of these:

    t1 - 2.0        t1.sub(2)        t1 - Tensor(2.0, dtype=dtypes.float32)        (a - 2.0).float()
"""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from conformance import Node
from conformance.dtypes import FLOATS, ITEMSIZE

from ..spelling import Speller, pick
from .spellings import PROMOTING, REDUCTIONS, SPELLINGS, SUMMING, TAKES_SCALARS, dtype

T = TypeVar("T")


def choose(node: Node, topic: str, options: Sequence[T]) -> T:
    """One of the options, the plainest first. Lengths play no part, so shrinking keeps it."""
    operands = [(arg.op, arg.dtype, len(arg.shape)) for arg in node.args]
    return pick(f"{topic} {node.op} {node.dtype} {operands}", options)


def expression(node: Node, names: Mapping[Node, str]) -> str:
    """The source of a node's value. `names` has its operands, and may have earlier nodes."""
    if node.op == "constant":
        return _constant_tensor(node)
    spelling = SPELLINGS[node.op]
    templates = spelling(node) if callable(spelling) else spelling
    template = templates if isinstance(templates, str) else choose(node, "template", templates)

    uncast = _left_to_promotion(node, names)
    operands = [
        _constant(node, position, template, keep_float=uncast is not None)
        if arg.op == "constant"
        else names[arg.args[0] if arg == uncast else arg]
        for position, arg in enumerate(node.args)
    ]
    fields = {name: literal(value) for name, value in (dict(node.attrs) | _axes(node)).items()}
    fields |= {"shape": str(node.shape), "dtype": dtype(node.dtype), "all": ", ".join(operands)}
    text = template.format(*operands, **fields)

    # Only where tinygrad's own rules give another dtype, so that a wrong dtype is not hidden.
    widens = node.op in SUMMING and "int" in node.dtype and ITEMSIZE[node.dtype] < 4
    is_weak = uncast and node.dtype != "bool" and any(arg.op == "constant" for arg in node.args)
    return f"({text}).cast({dtype(node.dtype)})" if widens or is_weak else text


def literal(value: object) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{'-' if math.copysign(1, value) < 0 else ''}{abs(value)}')"
    return repr(value)


def perhaps_nested(node: Node, text: str, defined: Collection[str]) -> str:
    """Now and then an op is the body of a `function`, which tinygrad inlines as it schedules."""
    if node.feature or not node.args or not choose(node, "nested", [0] * 7 + [1]):
        return text
    words = dict.fromkeys(re.findall(r"\w+", text))
    names = ", ".join(word for word in words if word in defined)
    return f"function(lambda {names}: {text})({names})" if names else text


def _constant_tensor(node: Node) -> str:
    return f"Tensor({literal(node.attrs['value'])}, dtype={dtype(node.dtype)})"


def _constant(node: Node, position: int, template: str, keep_float: bool) -> str:
    """A constant operand: a Python scalar where another operand supplies the dtype, or a Tensor."""
    constant = node.args[position]
    peers = node.args[1:] if node.op == "where" else node.args
    is_receiver = f"{{{position}}}." in template or (node.op, position) == ("where", 0)
    if node.op not in TAKES_SCALARS or is_receiver or all(arg.op == "constant" for arg in peers):
        return _constant_tensor(constant)
    value = whole = constant.attrs["value"]
    if isinstance(value, float) and 0 < abs(value) < 256 and value.is_integer() and not keep_float:
        whole = int(value)
    scalars = [f"({text})" if text[0] == "-" else text for text in map(literal, (value, whole))]
    return choose(node, "constant", [*scalars, *scalars, _constant_tensor(constant)])


def _left_to_promotion(node: Node, names: Mapping[Node, str]) -> Node | None:
    """An operand whose cast is left out, because tinygrad's type promotion does the same."""
    if node.op not in PROMOTING or node.args[0] == node.args[1]:
        return None
    for arg, other in (node.args, node.args[::-1]):
        if arg.op == "cast" and (source := arg.args[0]) in names:
            if other.op == "constant":  # a Python float makes integers float32
                promotes = arg.dtype == "float32" and "float" not in source.dtype
            else:
                promotes = _promotes(source.dtype, arg.dtype)
            if promotes:
                return choose(node, "promotion", [None, arg])
    return None


def _promotes(source: str, target: str) -> bool:
    """Whether an op on tensors of both dtypes computes in `target`."""
    if target in FLOATS:
        return "float" not in source or ITEMSIZE[source] < ITEMSIZE[target]
    return "float" not in source + target and bool(np.can_cast(source, target))


def _axes(node: Node) -> dict[str, Any]:
    """A node's axes: counted from the front or the back, and perhaps in a shorter form."""
    fields = Speller().axes(node)
    if node.op in REDUCTIONS and (axes := fields.get("axis", node.attrs["axis"])):
        forms = [axes, axes[0]] if len(axes) == 1 else [axes]
        forms += [None] * (len(axes) == len(node.args[0].shape))
        fields["axis"] = choose(node, "axes", forms)
    return fields
