"""Einstein summation, defined by diagonals, sums and matrix products."""

import itertools
import math
import re
from collections.abc import Mapping
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from ..graph.dtypes import NUMBERS
from ..graph.node import Node
from ..graph.random import Random
from .constants import tensor_constant
from .crops import Box, Crop, InnerRanges
from .kinds.composite import Composite
from .nodes import op
from .record import Operand, Sample
from .signatures import Signature, common_dtype
from .steps import reshaped

_EQUATION = re.compile(r"[a-z]*(,[a-z]*){0,2}->[a-z]*")


class _Term(NamedTuple):
    node: Node
    labels: str  # a letter for each axis


def _parse(operands: tuple[Node, ...], equation: str) -> tuple[list[_Term], str, dict[str, int]]:
    """The operands with their labels, the result's labels, and each label's length."""
    if not _EQUATION.fullmatch(equation):
        raise ValueError(f"{equation!r} is not like 'ij,jk->ik', with one to three operands")
    sources, result = equation.split("->")
    if list(map(len, sources.split(","))) != [len(x.shape) for x in operands]:
        raise ValueError(f"{equation!r} does not have a letter for each axis of each operand")
    terms = list(map(_Term, operands, sources.split(",")))
    pairs = {pair for x, labels in terms for pair in zip(labels, x.shape, strict=True)}
    if len(lengths := dict(pairs)) < len(pairs):
        raise ValueError("axes with one letter must have one length")
    if len(set(result) & lengths.keys()) < len(result):
        raise ValueError("each letter of the result must stand once, and in an operand")
    return terms, result, lengths


def _signature(*operands: Node, equation: str) -> Signature:
    _, result, lengths = _parse(operands, equation := equation.replace(" ", ""))
    return tuple(lengths[k] for k in result), common_dtype(*operands), {"equation": equation}


def _grouped(term: _Term, lengths: Mapping[str, int], *groups: str) -> Node:
    """The term with one axis for each group of labels. It is repeated along labels it lacks."""
    x, labels = term
    order = "".join(groups)
    x = op("transpose", x, axes=[labels.index(k) for k in order if k in labels])
    x = reshaped(x, [lengths[k] if k in labels else 1 for k in order])
    x = op("broadcast_to", x, shape=[lengths[k] for k in order])
    return reshaped(x, [math.prod(lengths[k] for k in group) for group in groups])


def _diagonal(term: _Term) -> _Term:
    """The term with each label once."""
    x, labels = term
    if (distinct := "".join(dict.fromkeys(labels))) == labels:
        return term
    positions = np.arange(x.size, dtype=np.int32).reshape(x.shape)
    diagonal = tensor_constant(np.einsum(f"{labels}->{distinct}", positions))
    return _Term(op("take", reshaped(x, (x.size,)), diagonal), distinct)


def _summed(term: _Term, lengths: Mapping[str, int], kept: str) -> _Term:
    dropped = "".join(k for k in term.labels if k not in kept)
    return _Term(op("sum", _grouped(term, lengths, *kept, dropped), axis=-1), kept)


def _product(x: _Term, y: _Term, lengths: Mapping[str, int], kept: str) -> _Term:
    labels = "".join(dict.fromkeys(x.labels + y.labels))
    batch = "".join(k for k in labels if k in kept and k in x.labels and k in y.labels)
    rows = "".join(k for k in labels if k in kept and k not in y.labels)
    columns = "".join(k for k in labels if k in kept and k not in x.labels)
    dropped = "".join(k for k in labels if k not in kept)
    left = _grouped(x, lengths, batch, rows, dropped)
    product = op("matmul", left, _grouped(y, lengths, batch, dropped, columns))
    labels = batch + rows + columns
    return _Term(reshaped(product, [lengths[k] for k in labels]), labels)


def _definition(*operands: Node, equation: str) -> list[Node]:
    """Any pair may be multiplied first, and a label that one operand has may be summed before."""
    terms, result, lengths = _parse(operands, equation)
    terms = [_diagonal(term) for term in terms]
    if len(terms) == 1:
        return [_summed(terms[0], lengths, result).node]
    reduced, letters = [], "".join(term.labels for term in terms)
    for term in terms:
        shared = "".join(k for k in term.labels if k in result or letters.count(k) > 1)
        reduced.append(term if shared == term.labels else _summed(term, lengths, shared))
    forms = []
    for some in (terms, reduced):
        for pair in itertools.combinations(range(len(some)), 2):
            rest = [term for position, term in enumerate(some) if position not in pair]
            needed = result + "".join(term.labels for term in rest)
            total = _product(some[pair[0]], some[pair[1]], lengths, needed)
            total = _product(total, rest[0], lengths, result) if rest else total
            forms.append(_grouped(total, lengths, *result))
    return forms


# The last axes of x are i and j. Any before them are a batch, which takes the place of the dots.
_EQUATIONS = {
    "": ".ij,.jk->.ik",
    "transposed": ".ij,.kj->.ki",
    "shared": ".ij,ki->jk.",
    "inner": ".ij,.ji->.",
    "outer": ".ij,k->k.ji",
    "lone": ".ij,lk->.ik",
    "elementwise": ".ij,ji->.ij",
    "three": ".ij,jk,lk->.il",
    "bilinear": ".ij,i,j->.",
    "diagonal": ".ij,jkk->.ki",
    "trace": ".ij,kk->.ij",
    "sum": ".ij->j",
    "permute": ".ij->j.i",
}


def _samples(x: Node, random: Random, equation: str) -> Sample:
    batch = ascii_lowercase[: max(len(x.shape) - 2, 0)]
    equation = equation.replace(".", batch)
    lengths = dict(zip(batch + "ij", x.shape, strict=True)) | {"k": 4, "l": 6}
    others = equation.partition("->")[0].split(",")[1:]
    operands = [Operand(tuple(lengths[k] for k in labels), x.dtype) for labels in others]
    return Sample([x, *operands], {"equation": equation})


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    terms, result, lengths = _parse(node.args, node.attrs["equation"])
    kept = {k: range(length) for k, length in lengths.items()}
    kept |= {terms[0].labels[axis]: window for axis, window in inner.items()}
    kept |= dict(zip(result, box, strict=True))
    return [tuple(kept[k] for k in term.labels) for term in terms], {}


def _summed_axes(node: Node) -> list[int]:
    terms, result, _ = _parse(node.args, node.attrs["equation"])
    return [axis for axis, label in enumerate(terms[0].labels) if label not in result]


EINSUM = Composite(
    "einsum",
    "matmul",
    "NumPy's, for one to three operands, with `->`, lower-case letters and no broadcasting",
    NUMBERS,
    _signature,
    definition=_definition,
    options={"equation": _EQUATIONS},
    samples=_samples,
    crop=_crop,
    inner_axes=_summed_axes,
    adds=True,
    bound_text="as sums and matmuls, with the operands paired in any order",
    parts="matmul transpose sum",
)
