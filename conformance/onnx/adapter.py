"""A base adapter for any runtime that reads ONNX. docs/guide/onnx.md shows how to use it."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..graph.dtypes import DTYPES, FLOAT8, Array
from ..graph.exceptions import Unsupported
from ..graph.graph import Graph
from ..graph.protocol import Capabilities, Kernel
from .conventions import SIZE_PREFIX
from .models import Runnable, require_onnx, runnable

# From a model's inputs, by name, to its outputs, in order.
Session = Callable[[dict[str, Array]], Sequence[Array]]

FEATURES = ("outputs", "dynamic", "ceil_mode")  # those that a model can express

_LISTED_BYTES = 2**18  # a larger model is mostly weights, which nobody will read

_SCRIPT = """\
from pathlib import Path

{imports}


{load}


run = load(Path(__file__).with_suffix(".onnx").read_bytes(){settings})


def kernel(*inputs, **sizes):
    feed = dict(np.load(Path(__file__).with_suffix(".npz")))
    feed.update(zip({inputs}, inputs))
    feed.update(({prefix!r} + name, np.array([n], "int64")) for name, n in sizes.items())
    outputs = run({{name: feed[name].view(dtype) for name, dtype in {dtypes}.items()}})
    return {results}
"""


class OnnxBackend:
    """A subclass gives `load`, and should give a `probe` that calls `capabilities`."""

    opset: int | None = None  # as for `to_onnx`
    settings: Mapping[str, Any] = {}  # keyword arguments for `load`, as plain Python values

    @staticmethod
    def load(model: bytes, *args: Any, **settings: Any) -> Session:
        """Load a serialized model.

        If this is a static method that has its imports inside it, `conformance repro` copies it
        into a script that needs only the runtime.
        """
        raise NotImplementedError

    def lacks(self, error: Exception) -> str | None:
        """If `load` raised this for want of an operator or a dtype, and not by a fault: why."""
        return None

    def capabilities(self, device: str, **fields: Any) -> Capabilities:
        """What any ONNX runtime can claim, with `fields` in the place of those claims."""
        fields["versions"] = {**fields.get("versions", {}), "onnx": require_onnx()}
        from .exporter import RULES

        usual = Capabilities(device, ops=RULES, dtypes=(*DTYPES, *FLOAT8), features=FEATURES)
        return replace(usual, **{"may_decline": True, "takes_onnx": True, **fields})

    def probe(self) -> Capabilities:
        return self.capabilities(type(self).__name__)

    def settings_for(self, graph: Graph) -> Mapping[str, Any]:
        """A subclass with the feature `schedules` chooses them here, by the graph's seed."""
        return self.settings

    def compile(self, graph: Graph) -> Kernel:
        source = runnable(graph, self.opset)
        try:
            session = self.load(source.model, **self.settings_for(graph))
        except Exception as error:
            if reason := self.lacks(error):
                raise Unsupported(reason) from error
            raise
        return _Kernel(graph, source, session)

    def runnable(self, graph: Graph) -> Runnable:
        """What `conformance repro` saves beside the script."""
        return runnable(graph, self.opset)

    def script(self, graph: Graph) -> str:
        """It reads the .onnx and .npz files that have its own name."""
        if not isinstance(inspect.getattr_static(self, "load"), staticmethod):
            raise Unsupported("`load` is not a static method")
        source = self.runnable(graph)
        dtypes = {k: x.dtype for k, x in zip(source.inputs, graph.inputs, strict=True) if k}
        dtypes |= {SIZE_PREFIX + size.name: "int64" for size in graph.sizes}
        dtypes |= {name: x.dtype.name for name, x in source.other_inputs.items()}
        # In a script, a dtype that NumPy lacks goes in and out as its bits.
        as_bits = {"bfloat16": ".view('uint16')", **dict.fromkeys(FLOAT8, ".view('uint8')")}
        results = [
            f"outputs[{position}]{as_bits.get(y.dtype, '')}"
            for position, y in zip(source.outputs, graph.outputs, strict=True)
        ]
        needs_ml_dtypes = bool(as_bits.keys() & {*dtypes.values(), *graph.dtypes})
        return _SCRIPT.format(
            imports="import ml_dtypes\n" * needs_ml_dtypes + "import numpy as np",
            load=_plain_function(self.load),
            settings="".join(f", {k}={v!r}" for k, v in self.settings_for(graph).items()),
            inputs=list(source.inputs),
            prefix=SIZE_PREFIX,
            dtypes=dtypes,
            results=", ".join(results),
        )


class _Kernel:
    def __init__(self, graph: Graph, source: Runnable, session: Session) -> None:
        self._returns_tuple, self._source, self._session = graph.returns_tuple, source, session

    def __call__(self, *inputs: Array, **sizes: int) -> Any:
        outputs = self._session(self._source.feed(inputs, sizes))
        results = tuple(outputs[position] for position in self._source.outputs)
        return results if self._returns_tuple else results[0]

    @property
    def listings(self) -> dict[str, str]:
        import onnx

        model = onnx.ModelProto.FromString(self._source.model)
        if len(self._source.model) > _LISTED_BYTES:
            model.graph.ClearField("initializer")
        return {"ONNX": onnx.printer.to_text(model)}


def _plain_function(function: Callable[..., Any]) -> str:
    """Its source as `load`, without the decorators and annotations, which need other names."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            node.decorator_list, node.returns = [], None
        elif isinstance(node, ast.arg):
            node.annotation = None
    return f"def load({ast.unparse(tree).partition('(')[2]}"
