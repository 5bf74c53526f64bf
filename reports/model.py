"""What the reports say about the model that `conformance model` checked."""

import math
from collections import Counter
from collections.abc import Iterator

from conformance.results import ModelNode, ModelRecord, ModelVerdict
from conformance.support.text import counted

from .text import figure, listed, markdown, markdown_code, markdown_command

_PLOT_WIDTH = 72  # characters
_HEIGHTS = "▁▂▃▄▅▆▇█"
_MOST_LISTED = 10


def description(model: ModelRecord) -> str:
    states = Counter(node["state"] for node in model["nodes"])
    nodes = ", ".join(f"{count:,} {state.replace('-', ' ')}" for state, count in states.items())
    sizes = ", ".join(f"{name} = {size:,}" for name, size in model["sizes"].items())
    parts = [
        f"{counted(len(model['nodes']), 'node')}: {nodes}",
        f"inputs: {model['inputs']}",
        sizes,
    ]
    return " · ".join(filter(None, parts))


def not_imported(model: ModelRecord) -> list[tuple[str, str, list[ModelNode]]]:
    """(op, reason, nodes), the most common first."""
    groups: dict[tuple[str, str], list[ModelNode]] = {}
    for node in model["nodes"]:
        if node["state"] == "not-imported":
            groups.setdefault((node["op"], node.get("reason", "")), []).append(node)
    return sorted(((*key, nodes) for key, nodes in groups.items()), key=lambda g: -len(g[2]))


def markdown_blocks(model: ModelRecord) -> Iterator[str]:
    yield f"### Model {markdown_code(model['name'])}"
    yield markdown(description(model), 400)
    for backend, verdict in model["backends"].items():
        lines = [f"{markdown_code(backend)}: **{markdown(verdict['verdict'], 400)}**"]
        if "repro" in verdict:
            lines.append(markdown_command(verdict["repro"]))
        yield "<br>".join(lines)
        if plot := _text_plot(verdict):
            yield f"```text\n{plot}\n```"
    if groups := not_imported(model):
        count = sum(len(nodes) for *_, nodes in groups)
        yield f"Not imported, and so not checked: {counted(count, 'node')}."
        yield "\n".join(
            f"- {markdown_code(op)}: {markdown(listed((node['name'] for node in nodes), 3))} "
            f"({markdown(reason)})"
            for op, reason, nodes in groups[:_MOST_LISTED]
        )
        if len(groups) > _MOST_LISTED:
            yield "The others are in index.html."


def _text_plot(verdict: ModelVerdict) -> str:
    """Error along the model's depth, in characters, since a job summary cannot show a file."""
    errors, wrong = verdict["errors"], set(verdict["wrong"])
    measured = [error for error in errors if error]
    if not measured and not wrong:
        return ""
    least, greatest = min(measured, default=1), max(measured, default=1)
    span = (math.log(greatest) - math.log(least)) or 1
    step = max(math.ceil(len(errors) / _PLOT_WIDTH), 1)
    bars = marks = ""
    for start in range(0, len(errors), step):
        if worst := max(error or 0 for error in errors[start : start + step]):
            bars += _HEIGHTS[round((math.log(worst) - math.log(least)) / span * 7)]
        else:
            bars += "."
        marks += " " if wrong.isdisjoint(range(start, start + step)) else "^"
    key = f"Relative error, first node to last, {counted(step, 'node')} a character"
    scale = f"▁ {figure(least)} to █ {figure(greatest)}, log scale; " if measured else ""
    lines = [key, bars, marks.rstrip(), f"{scale}. exact or not measured; ^ wrong"]
    return "\n".join(filter(None, lines))
