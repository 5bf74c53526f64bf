"""Graphs as JSON: a flat list of nodes, in which each names its arguments by position."""

import base64
import math
from dataclasses import astuple
from typing import Any

import numpy as np

from ..graph.graph import Graph, Update
from ..graph.node import Node, constant, tensor
from ..graph.size import Size
from .nodes import op


def graph_to_json(graph: Graph) -> dict[str, Any]:
    """Data that `json.dumps` takes, and from which `graph_from_json` makes an equal graph."""
    numbers = {node: number for number, node in enumerate(graph.nodes)}
    return {
        "nodes": [
            {
                "op": node.op,
                "args": [numbers[arg] for arg in node.args],
                "attrs": {name: _encoded(value) for name, value in node.attrs.items()},
                "shape": list(node.shape),
                "dtype": node.dtype,
            }
            for node in graph.nodes
        ],
        "outputs": [numbers[node] for node in graph.outputs],
        "updates": [[numbers[each.target], numbers[each.value]] for each in graph.updates],
        "replay": graph.replay,
        "seed": graph.seed,
        "fetch": graph.fetch,
    }


def graph_from_json(data: dict[str, Any]) -> Graph:
    """Each op is checked as `op` checks it. Raises ValueError."""
    nodes: list[Node] = []
    try:
        for each in data["nodes"]:
            attrs = {name: _decoded(value) for name, value in each["attrs"].items()}
            if each["op"] == "input":
                node = tensor(attrs["index"], attrs.get("shape", each["shape"]), each["dtype"])
            elif each["op"] == "constant":
                node = constant(attrs["value"], each["dtype"])
            else:
                node = op(each["op"], *(nodes[number] for number in each["args"]), **attrs)
            nodes.append(node)
        updates = [Update(nodes[target], nodes[value]) for target, value in data["updates"]]
        outputs = [nodes[number] for number in data["outputs"]]
        return Graph(outputs, updates, data["replay"], data["seed"], data.get("fetch", "together"))
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"this is not a graph: {error!r} after {len(nodes)} nodes") from None


def _encoded(value: Any) -> Any:
    if isinstance(value, Size):
        return {"size": list(astuple(value))}
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and not math.isfinite(value):  # which JSON cannot spell
        return {"bits": hex(np.float64(value).view(np.uint64))}
    return [_encoded(item) for item in value] if isinstance(value, tuple) else value


def _decoded(value: Any) -> Any:
    match value:
        case {"size": fields}:
            return Size(*fields)
        case {"base64": text}:
            return base64.b64decode(text)
        case {"bits": text}:
            return float(np.uint64(int(text, 16)).view(np.float64))
    return tuple(map(_decoded, value)) if isinstance(value, list) else value
