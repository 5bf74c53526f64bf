"""The small language of `pattern` and `becomes`: Python expressions over the suite's ops."""

import ast
import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..graph.dtypes import DTYPES
from ..graph.node import Node, constant
from ..ops import OPS, Reduction, op
from ..ops.queries import is_elementwise, operand_dtype

SELECTED_OP = "op"  # in a formula, the op that the entry selected, with its attributes
OPERANDS = ("x", "y", "z")  # what a formula calls the operands, where no pattern names them
CONSTANTS = ("c", "d")  # in a pattern, these names match constants only
MAX_LENGTH = 400  # characters

_NUMBERS = {"inf": math.inf, "nan": math.nan, "pi": math.pi, "ln2": math.log(2)}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_ARITHMETIC = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": np.divide,
    "negative": operator.neg,
}
_VIEWS = ("reshape", "broadcast_to", "transpose", "flip", "slice")
_COMMUTATIVE = ("add", "multiply", "equal", "not_equal", "minimum", "maximum")


@dataclass(frozen=True)
class Call:
    op: str
    args: tuple["Term", ...]
    attrs: tuple[tuple[str, Any], ...] = ()


Term = Call | str | float  # an op, the name of an operand, or a number


@functools.cache
def parse(text: str) -> Term:
    """Raises ValueError. Nothing in the text is ever executed."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is longer than {MAX_LENGTH} characters")
    try:
        return _term(ast.parse(" ".join(text.split()), mode="eval").body)
    except SyntaxError as error:
        raise ValueError(f"{text!r} is not an expression: {error.msg}") from None


def _term(tree: ast.expr) -> Term:
    match tree:
        case ast.Constant(int() | float() as number):
            return number
        case ast.Name(name) if name in _NUMBERS:
            return _NUMBERS[name]
        case ast.Name(name) if len(name) == 1:
            return name
        case ast.Name(name):
            raise ValueError(f"an operand's name is one letter, not {name!r}")
        case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
            return _operation(symbol, operand)
        case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
            return _operation(symbol, left, right)
        case ast.Compare(left, [symbol], [right]) if type(symbol) in _OPERATORS:
            return _operation(symbol, left, right)
        case ast.Call(ast.Name(name), [_, *_] as args, keywords):
            if name in DTYPES:
                return Call("cast", tuple(map(_term, args)), (("dtype", name),))
            if name not in OPS and name != SELECTED_OP:
                raise ValueError(f"there is no op named {name!r}")
            attrs = tuple((str(each.arg), _attribute(each.value)) for each in keywords)
            return Call(name, tuple(map(_term, args)), attrs)
    raise ValueError(f"{ast.unparse(tree)!r} is not an op, an operand or a number")


def _attribute(tree: ast.expr) -> Any:
    try:
        return ast.literal_eval(tree)
    except (TypeError, ValueError):
        raise ValueError(f"the attribute {ast.unparse(tree)!r} is not a plain value") from None


def _operation(symbol: ast.AST, *operands: ast.expr) -> Term:
    name, args = _OPERATORS[type(symbol)], tuple(map(_term, operands))
    if name in _ARITHMETIC and all(isinstance(arg, int | float) for arg in args):
        with np.errstate(all="ignore"):
            number: float = _ARITHMETIC[name](*args)  # type: ignore[operator]
        return number
    return Call(name, args)


def check_formula(text: str, patterns: Sequence[str]) -> None:
    """Raises ValueError unless every operand that the formula uses has that name."""
    used = _names(parse(text))
    for pattern in patterns:
        if unknown := used - _names(parse(pattern)):
            raise ValueError(f"`becomes` uses {min(unknown)}, which {pattern!r} does not name")
    if not patterns and (unknown := used - {*OPERANDS}):
        raise ValueError(f"`becomes` uses {min(unknown)}; the operands are x, y and z")


def _names(term: Term) -> set[str]:
    if isinstance(term, Call):
        return set[str]().union(*map(_names, term.args))
    return {term} if isinstance(term, str) else set()


def _constant_of(node: Node) -> float | None:
    """The value of a constant, whatever shape it has been given."""
    while node.op in _VIEWS:
        node = node.args[0]
    return node.attrs["value"] if node.op == "constant" else None


def matches(pattern: Term, node: Node, named: Mapping[str, Node]) -> Iterator[Mapping[str, Node]]:
    """Each way in which the node fits: `named`, and what the pattern's other names stand for.

    The pattern's ops are among the names, so that a formula can take over their attributes.
    """
    if isinstance(pattern, str):
        is_right_kind = pattern not in CONSTANTS or _constant_of(node) is not None
        if is_right_kind and named.get(pattern, node) == node:
            yield {**named, pattern: node}
    elif not isinstance(pattern, Call):
        value = _constant_of(node)
        if value == pattern or (value != value and math.isnan(pattern)):
            yield named
    elif (
        pattern.op in (node.op, SELECTED_OP)
        and len(pattern.args) == len(node.args)
        and all(node.attrs.get(name) == value for name, value in pattern.attrs)
    ):
        for args in (node.args, node.args[::-1]) if node.op in _COMMUTATIVE else (node.args,):
            ways: list[Mapping[str, Node]] = [{node.op: node, **named}]
            for term, arg in zip(pattern.args, args, strict=True):
                term = _unless_implicit(term, arg, node)
                ways = [more for way in ways for more in matches(term, arg, way)]
            yield from ways


def _unless_implicit(term: Term, operand: Node, reader: Node) -> Term:
    """`broadcast_to(y)` also stands for an operand that an elementwise op broadcasts by itself."""
    is_implicit = is_elementwise(reader) and operand.shape != reader.shape
    if is_implicit and isinstance(term, Call) and term.op == "broadcast_to":
        return term.args[0]
    return term


def build(formula: Term, named: Mapping[str, Node], replaced: Node) -> Node:
    """The formula as a node of `replaced`'s dtype and shape. Raises ValueError if it has none."""

    def operands(terms: Sequence[Term], dtype: str) -> list[Node]:
        nodes = [None if isinstance(term, int | float) else visit(term) for term in terms]
        # A number takes the dtype of the operand beside it, unless that is a condition.
        beside = [node.dtype for node in nodes if node and node.dtype != "bool"]
        return [
            node or _number(term, beside[-1] if beside else dtype)
            for node, term in zip(nodes, terms, strict=True)
        ]

    def visit(term: Term) -> Node:
        if not isinstance(term, Call):
            if term not in named:
                raise ValueError(f"{replaced.op} has no operand {term}")
            return named[str(term)]
        source = replaced if term.op in (SELECTED_OP, replaced.op) else named.get(term.op)
        attrs = {**(source.attrs if source else _implied(term, replaced)), **dict(term.attrs)}
        args = operands(term.args, operand_dtype(replaced))
        if term.op == "cast" and args[0].dtype == attrs.get("dtype"):
            return args[0]
        return op(source.op if source else term.op, *args, **attrs)

    (result,) = operands([formula], replaced.dtype)
    if result.dtype != replaced.dtype:
        result = op("cast", result, dtype=replaced.dtype)
    if result.shape != replaced.shape:
        result = op("broadcast_to", result, shape=replaced.shape)
    return result


def _implied(term: Call, replaced: Node) -> Mapping[str, Any]:
    """The attributes that an op of a formula takes from the op that it replaces."""
    if term.op == "reshape":
        return {"shape": replaced.args[0].shape}
    if "keepdims" not in replaced.attrs or not isinstance(OPS[term.op], Reduction):
        return {}
    return {name: replaced.attrs[name] for name in ("axis", "keepdims")}


def _number(value: Any, dtype: str) -> Node:
    try:
        return constant(value, dtype)
    except OverflowError:
        raise ValueError(f"{dtype} cannot hold {value}") from None
