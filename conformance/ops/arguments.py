"""Ops that change no value, but say how an input reaches the compiled function."""

from collections.abc import Callable
from typing import Any

from ..graph.dtypes import DTYPES
from ..graph.exceptions import Unsupported
from ..graph.graph import Graph
from ..graph.node import Node, evaluate, tensor, walk
from ..graph.random import Random
from .crops import crop_alike
from .kinds.movement import Movement
from .nodes import op, with_operands
from .record import Sample
from .signatures import Signature
from .steps import reshaped

_STRIDED_VIEWS = ("slice", "transpose", "flip", "broadcast_to", "reshape")


def split_arguments(graph: Graph) -> tuple[Graph, Graph]:
    """For a graph with strided arguments: the part before the call, and the part to compile.

    The first graph's outputs are the second's inputs. Each is one of `graph.inputs`, or a view.
    """
    views = {node for node in graph.nodes if node.op == "strided_argument"}
    given = [node for node in walk(graph.roots, views) if node in views or node.op == "input"]
    inputs = {
        node: tensor(n, node.attrs.get("shape", node.shape), node.dtype)
        for n, node in enumerate(given)
    }
    try:
        inner = graph.with_roots(evaluate(graph.roots, with_operands, inputs))
    except ValueError as error:
        raise Unsupported(f"the graph cannot take its views as arguments: {error}") from None
    return Graph([node.args[0] if node in views else node for node in given]), inner


def _scalar_signature(x: Node) -> Signature:
    if x.op != "input" or x.shape:
        raise ValueError(f"{x!r} is not an input of rank 0")
    return (), x.dtype, {}


def _strided_signature(x: Node) -> Signature:
    for node in walk([x]):
        if node.sizes or node.op not in ("input", *_STRIDED_VIEWS):
            raise ValueError(f"it takes {', '.join(_STRIDED_VIEWS)} of an input, with fixed sizes")
    return x.shape, x.dtype, {}


def _strided_samples(x: Node, random: Random, view: str) -> Sample:
    rank = len(x.shape)
    if view == "unaligned":
        return Sample([op("slice", reshaped(x, [x.size]), start=[1], stop=[x.size])])
    if view == "gaps":
        return Sample([op("slice", x, start=[1] * rank, stop=x.shape, step=[2] * rank)])
    return Sample([op(view, x, **{"shape": (2, *x.shape)} if view == "broadcast_to" else {})])


def _argument(name: str, meaning: str, signature: Callable[..., Any], **facts: Any) -> Movement:
    return Movement(
        name,
        "dynamic",
        meaning,
        DTYPES,
        signature,
        move=lambda x: x,
        crop=crop_alike,
        is_view=True,
        passes_gradients=False,
        **facts,
    )


ARGUMENTS = [
    _argument(
        "scalar_argument",
        "an input of rank 0 that is passed by value at each call, and not in a buffer",
        _scalar_signature,
        shapes={"": ()},
        feature="scalars",
    ),
    _argument(
        "strided_argument",
        "views of an input that are taken before the call, so that the argument is not dense",
        _strided_signature,
        options={
            "view": {
                "": "transpose",
                "unaligned": "unaligned",
                "gaps": "gaps",
                "reversed": "flip",
                "repeated": "broadcast_to",
            }
        },
        samples=_strided_samples,
        feature="strided",
        writable=True,
    ),
]
