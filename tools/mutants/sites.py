"""The small changes that can be made to tinygrad's source, and where.

Each site can be changed, or only watched. A watched site reports whenever the change would have
given its expression another value. That is finer than coverage of lines, which says little of
tinygrad: a whole rewrite rule is often one line.
"""

import ast
import re
from collections import Counter
from dataclasses import dataclass

PARTS = {
    "front-end": (
        "{dtype,tensor,mixin/{creation,dtype,elementwise,gradient,movement,op,reduce}}.py"
    ),
    "scheduler": "schedule/{__init__,allreduce,indexing,memory,multi,rangeify}.py",
    "simplifier": "{uop/{divandmod,movement,ops,symbolic,weak},codegen/simplify}.py",
    "code-generator": (
        "{codegen/{__init__,decomp/*,late/{coalesce,gater,linearizer},opt/postrange},"
        "renderer/cstyle}.py"
    ),
    "runtime": "{device,engine/{jit,realize},runtime/ops_cpu}.py",
}
# The rest of this file is the data structure itself, where any change breaks everything.
_ONLY = {"uop/ops.py": {"_min_max", "const_factor", "divides", "gcd", "divide_exact"}}
_DIAGNOSTICS = re.compile(r"\b(DEBUG|VIZ|PROFILE|SPEC|getenv)\b")
_SWAPS = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt, ast.Eq: ast.NotEq}
_INWARD = {"vmin": ast.Add, "vmax": ast.Sub}


@dataclass
class Site:
    name: str  # the file, line and kind, numbered if the line has several
    kind: str
    node: ast.expr
    detail: object  # a clause's value once it is dropped, or which operator of a comparison

    def changed(self):
        node = self.node
        if self.kind == "drop":
            return ast.Constant(self.detail)
        if self.kind == "swap":
            ops = [_SWAPS[type(x)]() if at == self.detail else x for at, x in enumerate(node.ops)]
            return ast.Compare(node.left, ops, node.comparators)
        if isinstance(node, ast.Constant):
            return ast.Constant(node.value + 1)
        return ast.BinOp(node, _INWARD[node.attr](), ast.Constant(1))

    def __str__(self):
        return f"{ast.unparse(self.node)} -> {ast.unparse(self.changed())}"


def sites(file, tree):
    """In the order of the source. `file` is the path inside the package."""
    functions = (ast.FunctionDef, ast.Lambda)
    wanted = [node for node in ast.walk(tree) if isinstance(node, functions)]
    if file in _ONLY:
        wanted = [node for node in wanted if getattr(node, "name", "") in _ONLY[file]]
    nodes = dict.fromkeys(node for function in wanted for node in _working_code(function))
    found = [each for node in nodes for each in _changes(node)]
    found.sort(key=lambda each: (each[1].lineno, each[1].col_offset))
    counts, named = Counter(), []
    for kind, node, detail in found:
        counts[start := f"{file}:{node.lineno}:{kind}"] += 1
        named.append(Site(f"{start}{counts[start]}", kind, node, detail))
    return named


def _working_code(node):
    """The nodes below, without the checks and printing that no right program depends on."""
    if isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr | ast.arguments):
        return
    is_check = isinstance(node, ast.If) and (
        isinstance(node.body[0], ast.Raise) or _DIAGNOSTICS.search(ast.unparse(node.test))
    )
    if not is_check:
        yield node
    for child in node.orelse if is_check else ast.iter_child_nodes(node):
        yield from _working_code(child)


def _changes(node):
    if isinstance(node, ast.If):
        gives_up = isinstance(node.body[0], ast.Continue) or (
            isinstance(node.body[0], ast.Return) and _is_none(node.body[0].value)
        )
        yield from _clauses(node.test, False if gives_up else None)
    elif isinstance(node, ast.IfExp):
        yield from _clauses(node.test, True if _is_none(node.orelse) else None)
    elif isinstance(node, ast.comprehension):
        for test in node.ifs:
            yield from _clauses(test, True)
    elif isinstance(node, ast.Compare):
        yield from (("swap", node, at) for at, x in enumerate(node.ops) if type(x) in _SWAPS)
    elif isinstance(node, ast.Attribute) and node.attr in _INWARD:
        yield "shift", node, None
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        is_integer = type(getattr(node.right, "value", None)) is int
        yield from [("shift", node.right, None)] * is_integer


def _clauses(test, dropped):
    """`dropped` is the value that makes the test no guard at all, or None if it is a choice."""
    if isinstance(test, ast.BoolOp):
        for clause in test.values:
            yield from _clauses(clause, isinstance(test.op, ast.And))
    elif dropped is not None and not any(isinstance(x, ast.NamedExpr) for x in ast.walk(test)):
        yield "drop", test, dropped


def _is_none(node):
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def with_change(tree, site):
    return _Replacing(lambda old, new: site.changed() if old is site.node else new).on(tree)


def with_watches(tree, watched):
    """The calls go to the builtin `mutation_watch`, a `Watch`."""
    at_node = {}
    for site in watched:
        at_node.setdefault(site.node, []).append(site)

    def watching(old, node):
        for site in sorted(at_node.get(old, ()), key=lambda site: site.kind == "drop"):
            if site.kind == "drop":
                node = _call("clause", site.name, node, ast.Constant(site.detail))
            elif site.kind == "shift" or isinstance(node.ops[site.detail], ast.Eq):
                if site.kind == "shift":
                    node = _call("always", site.name, node)
                else:
                    node.left = _call("always", site.name, node.left)
            else:
                operands, at = [node.left, *node.comparators], site.detail
                operands[at] = _call("left", site.name, operands[at])
                operands[at + 1] = _call("right", site.name, operands[at + 1])
                node.left, *node.comparators = operands
        return node

    return _Replacing(watching).on(tree)


def _call(method, name, *arguments):
    function = ast.Attribute(ast.Name("mutation_watch", ast.Load()), method, ast.Load())
    return ast.Call(function, [ast.Constant(name), *arguments], [])


class _Replacing(ast.NodeTransformer):
    def __init__(self, replacement):
        self._replacement = replacement

    def on(self, tree):
        return ast.fix_missing_locations(self.visit(tree))

    def visit(self, node):
        return self._replacement(node, self.generic_visit(node))


class Watch:
    """Which sites have been evaluated, and at which a change would have made a difference."""

    def __init__(self):
        self.evaluated, self.differed, self._left = set(), set(), {}

    def always(self, name, value):
        self.differed.add(name)
        return value

    def clause(self, name, value, dropped):
        value = bool(value)
        (self.evaluated if value == dropped else self.differed).add(name)
        return value

    def left(self, name, value):
        self._left[name] = value
        return value

    def right(self, name, value):
        left = self._left.pop(name, None)
        are_numbers = isinstance(left, int | float) and isinstance(value, int | float)
        (self.evaluated if are_numbers and left != value else self.differed).add(name)
        return value
