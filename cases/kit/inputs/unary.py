"""Input classes for elementwise ops of one operand."""

from functools import partial

from conformance import Node
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE, UNSIGNED
from conformance.generator import floats, integers, values
from conformance.generator.values import Values
from conformance.ops import OPS, Elementwise


def classes(node: Node) -> dict[str, Values]:
    record, dtype = OPS[node.op], node.args[0].dtype
    assert isinstance(record, Elementwise)
    if dtype not in FLOATS:
        # A test for zero would be true of nearly all ordinary integers.
        return of_integers(dtype) | ({"ordinary": values.few} if node.dtype == "bool" else {})
    result: dict[str, Values] = {
        "ordinary": values.within(*record.domain),
        "special": floats.special,
        "tiny": floats.tiny,
        "large": floats.large,
        "huge": floats.huge,
        "subnormal": floats.subnormal,
        "exact": floats.exact,
    }
    if node.dtype == "bool":
        result["ordinary"] = values.sprinkled(result["ordinary"], floats.special, 2)
    if record.landmarks:
        result["thresholds"] = partial(floats.near, points=record.landmarks(FORMATS[dtype]))
    is_exact = record.strict.of(dtype).tolerance is None
    return result | ({"ties": floats.halves} if is_exact else {"small": floats.small})


def of_integers(dtype: str) -> dict[str, Values]:
    if dtype == "bool":
        return {"ordinary": integers.ordinary}
    result: dict[str, Values] = {"ordinary": integers.ordinary, "extremes": integers.extremes}
    result |= {"wide": integers.wide} if ITEMSIZE[dtype] > 1 else {}
    return result | ({"upper-half": integers.upper_half} if dtype in UNSIGNED else {})
