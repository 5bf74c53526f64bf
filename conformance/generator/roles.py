"""Applying an op to operands that each have a role.

A row names the operands a, b, c and so on. An operand that it leaves out is a plain input.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from ..graph.dtypes import FORMATS, Shape
from ..graph.node import Node, constant, tensor
from ..graph.random import Random
from ..ops import Elementwise, Op, Operand, op
from . import views
from .builder import Builder
from .classes import CLASSES, typical
from .values import within

OPERANDS = "abcde"
# A tensor constant, a scalar constant, a one-element tensor, and the operand before it again.
FIXED = ("constant", "scalar", "single", "same")
ROLES = (*views.KINDS, *FIXED, *CLASSES)

# Makes an operand, given the operands before it. None leaves it to the row.
Supply = Callable[[Operand, Sequence[Node]], Node | None]


def operand_names(record: Op) -> str:
    """The operands that can be given roles: the optional ones too, and two of any number."""
    return _operand_names(record.signature)


@cache
def _operand_names(signature: Callable[..., object]) -> str:
    parameters = inspect.signature(signature).parameters.values()
    count = sum(2 if p.kind == p.VAR_POSITIONAL else p.kind < p.VAR_POSITIONAL for p in parameters)
    return OPERANDS[:count]


def apply(
    builder: Builder,
    record: Op,
    x: Node | Operand,
    random: Random,
    row: Mapping[str, str] = {},
    supply: Supply | None = None,
) -> Node:
    """The op on `x`, with the row's options and roles. Raises ValueError if they do not fit.

    If `x` is an Operand, it is made as the others are. `supply` may give a node for any of them.
    """
    stand_in = x if isinstance(x, Node) else tensor(0, x.shape, x.dtype)
    sample = record.sample(stand_in, random, row)
    if any(row.get(name) for name in OPERANDS[len(sample.operands) :]):
        raise ValueError("an operand that has a role is not there")
    args: list[Node] = []
    for position, each in enumerate(sample.operands):
        wanted = x if each is stand_in else each
        role = row.get(OPERANDS[position : position + 1], "")
        if isinstance(wanted, Node):
            args.append(wanted)
        else:
            supplied = supply and supply(wanted, args)
            args.append(supplied or in_role(builder, role, record, random, wanted, args))
    return op(record.name, *args, **sample.attrs)


def _earlier(args: Sequence[Node], wanted: Operand) -> Node:
    for node in reversed(args):
        if (node.shape, node.dtype) == (wanted.shape, wanted.dtype):
            return node
    raise ValueError("no earlier operand is like it")


def in_role(
    builder: Builder, role: str, record: Op, random: Random, wanted: Operand, before: Sequence[Node]
) -> Node:
    """An operand for the op. Raises ValueError if the role cannot give what is wanted."""
    shape, dtype, limits = wanted
    if limits and limits[0] > limits[1]:
        raise ValueError("no value is within its limits, as for an index into an empty axis")
    values = within(*limits) if limits else None
    if not role or role in views.VIEWS:
        return builder.view(role, shape, values, dtype)
    if role == "same":
        return _earlier(before, wanted)
    if role == "constant":
        # Equal operands could be swapped without a trace.
        alike = sum((x.op, x.shape, x.dtype) == ("tensor_constant", shape, dtype) for x in before)
        return builder.known(shape, values, dtype, alike)
    if role in ("scalar", "single"):
        one = (
            constant((values or builder.values)(random, dtype, 1).item(), dtype)
            if role == "scalar"
            else builder.new((1,) * len(shape), values, dtype)
        )
        broadcasts = isinstance(record, Elementwise) and record.arity > 1
        return one if broadcasts else op("broadcast_to", one, shape=shape)
    if limits:  # lower values leave room for what the producer adds to them
        low, high = limits
        wanted = wanted._replace(limits=(low, low + (high - low) / random.pick([1, 2, 4])))
    node = _produced(builder, role, wanted, random)
    if (node.shape, node.dtype) != (shape, dtype):
        raise ValueError(f"this {role} does not give {dtype}{list(shape)}")
    return node


def _produced(builder: Builder, role: str, wanted: Operand, random: Random) -> Node:
    """The result of an op of a class, in the shape and dtype that are wanted."""
    shape, dtype, limits = wanted
    new = partial(builder.new, values=within(*limits) if limits else None, dtype=dtype)
    match role:
        case "comparison" | "cast":
            other = "int32" if dtype == "float32" else "float32"
            x = builder.new(shape, within(*limits) if limits and role == "cast" else None, other)
            if role == "comparison":
                x = op(typical(role, other, random).name, x, builder.new(shape, None, other))
            return x if x.dtype == dtype else op("cast", x, dtype=dtype)
        case "layout":
            return op("reshape", op("transpose", new(shape)), shape=shape)
        case "padding" | "padded":
            return _padded(new, shape)
        case "scaled":
            return op("multiply", new(shape), constant(0.5 if dtype in FORMATS else 2, dtype))
        case "reduction":
            return op(typical(role, dtype, random).name, new((*shape, 2)), axis=-1)
        case "product":
            return op("matmul", new((*shape[:-1], 2)), new((2, *shape[-1:])))
        case "window":
            return _pooled(typical(role, dtype, random), new, shape)
        case "index":
            picks = builder.new(shape[:1], within(0, 3), "int32")
            return op("take", new((4, *shape[1:])), picks)
    record = typical(role, dtype, random)
    labels = {"other": random.pick(["", "row"]), "axis": "last"}

    def within_limits(each: Operand, before: Sequence[Node]) -> Node | None:
        return new(each.shape) if each.dtype == dtype else None

    return apply(builder, record, wanted, random, labels, within_limits)


def _padded(new: views.Source, shape: Shape) -> Node:
    """Zeros around the axes after the channels, as a convolution or a pool would add them."""
    space = range(min(2, len(shape) - 1), len(shape))
    widths = [(int(i in space and n > 2), int(i in space and n > 1)) for i, n in enumerate(shape)]
    if not any(map(any, widths)):
        raise ValueError(f"{shape} has no room for padding")
    inner = tuple(n - sum(pair) for n, pair in zip(shape, widths, strict=True))
    return op("pad", new(inner), pad_width=widths)


def _pooled(record: Op, new: views.Source, shape: Shape) -> Node:
    image = (*(1,) * (3 - len(shape)), *shape)
    window = (*(1,) * (len(image) - 3), 2)
    pooled = op(record.name, new((*image[:-1], 2 * image[-1])), window=window)
    return pooled if image == shape else op("reshape", pooled, shape=shape)
