"""What the levels cover, read from the graphs themselves and not from the rows that made them.

Building the standard level takes a while, so one test asks everything of it.
"""

import itertools
from collections import defaultdict

from conformance.generator.classes import CLASSES, TYPICAL, class_of
from conformance.generator.roles import operand_names
from conformance.graph.graph import FEATURES
from conformance.ops import OPS, Elementwise, Reduction
from conformance.run.catalogue import select

RECORDS = {name: record for name, record in OPS.items() if not record.feature}
VIEWS = {"permuted", "strided", "gapped", "offset", "flipped", "repeated"}
# No wider dtype exists for these.
WIDEST = {("matmul_wide", dtype) for dtype in ("int64", "uint64", "float64")}
# A chain takes no step whose answer is open, as the order of equal values is.
TIED = {("argsort", 0, "comparison"), ("argsort", 0, "padding"), ("argtopk", 0, "comparison")}


def view_kind(node):
    if node.op == "reshape":
        node = node.args[0]
    if not node.args or node.args[0].op != "input":
        return None
    if node.op == "slice":
        is_offset = len(node.shape) == 1 and node.attrs["start"] == (1,)
        return (
            "strided"
            if max(node.attrs["step"], default=1) > 1
            else "offset"
            if is_offset
            else "gapped"
        )
    return {"transpose": "permuted", "flip": "flipped", "broadcast_to": "repeated"}.get(node.op)


def roles_of(node):
    """What an operand is. A comparison reaches a number through a cast."""
    source = node.args[0] if node.op == "broadcast_to" else node
    roles = {view_kind(node)}
    roles |= {"constant"} if source.op in ("constant", "tensor_constant") else set()
    roles |= {"single"} if source.op == "input" and source.size == 1 else set()
    if not node.is_leaf:
        roles.add(class_of(node.op))
    if node.op in ("cast", "reshape") and not node.args[0].is_leaf:
        roles |= {class_of(node.args[0].op)} & {"comparison", "window"}
    return roles


class Coverage:
    def __init__(self, level):
        self.cases = select(level=level).cases
        self.nodes, self.roles, self.readers = (defaultdict(set) for _ in range(3))
        self.features, self.folded, self.gradients = (defaultdict(set) for _ in range(3))
        for graph in {case.graph for case in self.cases}:
            for node in (node for node in graph.nodes if not node.is_leaf):
                self.nodes[node.op].add(node)
                self.features[class_of(node.op)] |= graph.features
                self.folded[node.op] |= set() if graph.inputs else {node}
                for position, arg in enumerate(node.args):
                    self.roles[node.op, position] |= roles_of(arg)
                    self.readers[arg.op].add(class_of(node.op))
                if node.op == "gradient":
                    self.gradients[node.args[0].op].add(node)

    def missing_dtypes(self):
        met = {
            (name, node.args[-1 if name == "where" else 0].dtype if node.args else node.dtype)
            for name, nodes in self.nodes.items()
            for node in nodes
        }
        return {(name, d) for name, record in RECORDS.items() for d in record.dtypes} - met


def test_smoke_has_every_op():
    assert RECORDS.keys() <= Coverage("smoke").nodes.keys()


def test_quick_has_every_op_in_every_dtype_and_every_role_and_feature():
    quick = Coverage("quick")
    assert quick.missing_dtypes() == WIDEST
    assert set().union(*quick.roles.values()) >= {*VIEWS, *CLASSES, "constant", "single"}
    assert set().union(*quick.features.values()) == set(FEATURES)


def test_standard_has_every_op_in_every_circumstance():
    standard = Coverage("standard")
    gaps = {
        "roles": [gap for gap in missing_roles(standard) if gap not in TIED],
        "readers": list(missing_readers(standard)),
        "edges": list(missing_edges(standard)),
        "lengths": list(missing_lengths(standard)),
        "layouts": list(missing_layouts(standard)),
        "shapes": list(missing_shapes(standard)),
        "options": list(missing_option_pairs(standard)),
        "features": list(missing_features(standard)),
    }
    assert gaps == {name: [] for name in gaps}
    assert len({case.id for case in standard.cases}) == len(standard.cases)


def takes(kind, dtype):
    return any(dtype in OPS[name].dtypes for name in TYPICAL[kind].split())


def missing_roles(coverage):
    for name, record in RECORDS.items():
        for position in range(len(operand_names(record))):
            operands = [n.args[position] for n in coverage.nodes[name] if len(n.args) > position]
            dtypes = {arg.dtype for arg in operands}
            usual = next(d for d in ("float32", "int32", *dtypes) if d in dtypes)
            wanted = {*VIEWS, "constant", "single"} | {k for k in CLASSES if takes(k, usual)}
            if max(len(arg.shape) for arg in operands) < 2:
                wanted.remove("permuted")
            yield from ((name, position, role) for role in wanted - coverage.roles[name, position])


def missing_readers(coverage):
    for name in RECORDS:
        dtypes = {node.dtype for node in coverage.nodes[name]}
        usual = next(d for d in ("float32", "int32", "int8", *dtypes) if d in dtypes)
        wanted = {kind for kind in CLASSES if takes(kind, usual)}
        if max(len(node.shape) for node in coverage.nodes[name]) < 3:
            wanted.discard("window")
        yield from ((name, kind) for kind in wanted - coverage.readers[name])


def missing_edges(coverage):
    """Every op is folded. It meets rank 0 and each empty axis, and so does its gradient."""
    for name, record in RECORDS.items():
        if not coverage.folded[name]:
            yield name, "constants"
        if record.family not in ("unary", "binary", "reduce", "softmax", "cast", "layout"):
            continue  # the signatures of the layers refuse most of these
        shapes = {node.args[0].shape if node.args else node.shape for node in coverage.nodes[name]}
        if record.arity and not {shape.index(0) for shape in shapes if 0 in shape} >= {0, 1}:
            yield name, "empty"
        if isinstance(record, Elementwise) and () not in shapes:
            yield name, "rank 0"
        if gradients := coverage.gradients[name]:
            sizes = {node.size if node.shape else "rank 0" for node in gradients}
            if 0 not in sizes or (isinstance(record, Elementwise) and "rank 0" not in sizes):
                yield name, "gradient"


def missing_lengths(coverage):
    """Every op that treats its axes apart meets a long one, and each class's gradient does."""
    for name, record in RECORDS.items():
        shapes = [(node.args or [node])[0].shape for node in coverage.nodes[name]]
        least = 2**10 if name == "matmul_wide" else 2**16
        if not isinstance(record, Elementwise) and max(itertools.chain(*shapes)) < least:
            yield name
    for kind in ("row", "product", "window", "index"):
        nodes = (node for name in TYPICAL[kind].split() for node in coverage.gradients[name])
        if max(node.size for node in nodes) < 2**12:
            yield f"gradient of {kind}"


def missing_layouts(coverage):
    """In each common dtype: a tail, a view and a broadcast; an outer axis. A view in a gradient."""
    for name, record in RECORDS.items():
        for dtype in {"float16", "bfloat16", "int8", "int64"}.intersection(record.dtypes):
            nodes = [n for n in coverage.nodes[name] if n.args and n.args[-1].dtype == dtype]
            found = {}
            if isinstance(record, Elementwise):
                found["tail"] = any(n.size > 16 and n.size % 2 for n in nodes)
                found["view"] = any(view_kind(n.args[0]) for n in nodes)
                if record.arity > 1:
                    found["broadcast"] = any(1 < n.args[-1].size < n.size for n in nodes)
            elif isinstance(record, Reduction):
                outer = [n for n in nodes if n.attrs["axis"] in (0, (0,)) and n.args[0].shape[1:]]
                found["outer axis"] = any(n.args[0].shape[0] > 256 for n in outer)
            yield from ((name, dtype, what) for what, is_there in found.items() if not is_there)
    for kind in set(CLASSES) - {"comparison"}:
        nodes = [node for name in TYPICAL[kind].split() for node in coverage.gradients[name]]
        if not any(view_kind(node.args[2]) for node in nodes):
            yield kind, "a cotangent that is a view"


def missing_shapes(coverage):
    """A middle axis is broadcast, an axis has five after it, and a layer has each of length 1."""
    for name, record in RECORDS.items():
        nodes = [node for node in coverage.nodes[name] if node.args and node.size]
        if isinstance(record, Elementwise) and record.arity == 2:
            if not any(n.args[1].shape == (2, 1, 9) != n.shape for n in nodes):
                yield name, "a middle axis broadcast"
        elif "axis" in record.options:
            if not any(len(n.args[0].shape) == 6 and n.attrs["axis"] in (0, (0,)) for n in nodes):
                yield name, "six axes"
        elif record.family in ("conv", "attention"):
            images = [n.args[0].shape for n in nodes if len(n.args[0].shape) == 4]
            if not any(shape[0] > 1 == shape[2] < shape[3] for shape in images):
                yield name, "one row"
    for name in ("conv", "conv_transpose", "max_pool", "avg_pool"):
        if {len(node.args[0].shape) for node in coverage.gradients[name]} != {3, 4, 5}:
            yield name, "a gradient at each rank"


def missing_option_pairs(coverage):
    """Of the properties that the attributes of convolutions and pools really have."""

    def properties(node):
        attrs = node.attrs
        yield "strided", max(attrs["stride"]) > 1
        yield "uneven", any(before != after for before, after in attrs["padding"])
        for key, usual in (("groups", 1), ("count_padding", True)):
            if key in attrs:
                yield key, attrs[key] != usual
        if "dilation" in attrs:
            yield "dilated", max(attrs["dilation"]) > 1
        yield "after a pad", node.args[0].op == "pad"

    for name in ("conv", "max_pool", "avg_pool"):
        rows = [list(properties(node)) for node in coverage.nodes[name] if node.size]
        met = {pair for row in rows for pair in itertools.combinations(row, 2)}
        for one, other in itertools.combinations([key for key, _ in rows[0]], 2):
            for pair in itertools.product(
                [(one, False), (one, True)], [(other, False), (other, True)]
            ):
                if pair not in met:
                    yield name, pair


def missing_features(coverage):
    wanted = {"outputs", "updates", "replay", "dynamic", "devices", "schedules", "strided"}
    for kind in CLASSES:
        differentiable = {"gradients"} if kind != "comparison" else set()
        yield from ((kind, each) for each in (wanted | differentiable) - coverage.features[kind])
