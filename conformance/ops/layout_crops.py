"""The `crop` rules of the layout ops. See crops.py."""

import math

import numpy as np

from ..graph.node import Node
from .crops import Box, Crop, InnerRanges, broadcast_box, narrowed, shape_of


def _overlap(span: range, offset: int, length: int) -> range:
    """The part of an axis of this length, placed at `offset`, that is inside the span."""
    return range(max(span.start - offset, 0), min(span.stop - offset, length))


def broadcast_to(node: Node, box: Box, inner: InnerRanges) -> Crop:
    return [broadcast_box(node.args[0].shape, box)], {"shape": shape_of(box)}


def transpose(node: Node, box: Box, inner: InnerRanges) -> Crop:
    return [tuple(box[node.attrs["axes"].index(axis)] for axis in range(len(box)))], {}


def flip(node: Node, box: Box, inner: InnerRanges) -> Crop:
    for axis in node.attrs["axis"]:
        length = node.shape[axis]
        box = narrowed(box, axis, range(length - box[axis].stop, length - box[axis].start))
    return [box], {}


def reshape(node: Node, box: Box, inner: InnerRanges) -> Crop:
    """No box has just these elements, so take one of the same size that starts near them."""
    source, size = node.args[0].shape, math.prod(shape_of(box))
    first = np.unravel_index(np.ravel_multi_index([w.start for w in box], node.shape), source)
    spans = []
    for length, start in zip(reversed(source), reversed(first), strict=True):
        count = next(n for n in range(min(length, size), 0, -1) if size % n == 0)
        size //= count
        begin = min(int(start), length - count)
        spans.append(range(begin, begin + count))
    return [tuple(reversed(spans))], {"shape": shape_of(box)}


def slice_(node: Node, box: Box, inner: InnerRanges) -> Crop:
    """What lies before and after the slice stays, since an offset is often the fault."""
    spans, starts, stops = [], [], []
    for axis, (span, length) in enumerate(zip(box, node.args[0].shape, strict=True)):
        start, stop, step = (node.attrs[name][axis] for name in ("start", "stop", "step"))
        dropped = (node.shape[axis] - len(span)) * step
        kept = range(span.start * step, span.start * step + length - dropped)
        stop -= dropped
        if axis in inner:
            kept = inner[axis]
            start, stop = start - kept.start, min(stop, kept.stop) - kept.start
        spans.append(kept)
        starts.append(start)
        stops.append(stop)
    return [tuple(spans)], {"start": starts, "stop": stops}


def pad(node: Node, box: Box, inner: InnerRanges) -> Crop:
    spans, widths = [], []
    for span, length, pair in zip(box, node.args[0].shape, node.attrs["pad_width"], strict=True):
        kept = _overlap(span, pair[0], length)
        if length and not kept:
            raise ValueError("only padding is left")
        before = len(_overlap(span, 0, pair[0]))
        spans.append(kept if length else range(0))
        widths.append((before, len(span) - before - len(kept)))
    return [tuple(spans)], {"pad_width": widths}


def concatenate(node: Node, box: Box, inner: InnerRanges) -> Crop:
    axis, offset = node.attrs["axis"], 0
    boxes = []
    for arg in node.args:
        kept = _overlap(box[axis], offset, arg.shape[axis]) if arg.shape[axis] else range(0)
        boxes.append(narrowed(box, axis, kept) if kept or not arg.shape[axis] else None)
        offset += arg.shape[axis]
    return boxes, {}


def stack(node: Node, box: Box, inner: InnerRanges) -> Crop:
    axis = node.attrs["axis"]
    rest = (*box[:axis], *box[axis + 1 :])
    return [rest if index in box[axis] else None for index in range(len(node.args))], {}


def tile(node: Node, box: Box, inner: InnerRanges) -> Crop:
    spans, reps = [], []
    for axis, (span, length) in enumerate(zip(box, node.args[0].shape, strict=True)):
        if len(span) < length:
            start = min(span.start % length, length - len(span))
            spans.append(range(start, start + len(span)))
            reps.append(1)
        else:
            spans.append(inner.get(axis, range(length)))
            reps.append(len(span) // length if length else node.attrs["reps"][axis])
    return [tuple(spans)], {"reps": reps}


def take(node: Node, box: Box, inner: InnerRanges) -> Crop:
    (x, indices), axis = node.args, node.attrs.get("axis", 0)
    end = axis + len(indices.shape)
    return [(*box[:axis], inner.get(axis, range(x.shape[axis])), *box[end:]), box[axis:end]], {}


def triangle(node: Node, box: Box, inner: InnerRanges) -> Crop:
    return [box], {"k": node.attrs["k"] + box[-2].start - box[-1].start}
