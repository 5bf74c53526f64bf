"""The PyTorch and JAX adapters in this process. `nox -s frameworks` installs the libraries."""

import importlib
from inspect import signature

import numpy as np
import pytest

from conformance import Graph, Random, Unavailable, Unsupported, Update, constant, op, tensor
from conformance.backends.frameworks.evaluation import NESTED
from conformance.backends.frameworks.jax import JaxBackend
from conformance.backends.frameworks.torch import TorchBackend, TorchCompileBackend
from conformance.backends.spelling import Speller
from conformance.generator import values
from conformance.generator.builder import Builder
from conformance.graph.profile import PROFILES
from conformance.ops import OPS, after
from conformance.oracle import Oracle


def started(library, backend, options=(), profile=None):
    pytest.importorskip(library)
    backend.configure(dict(options), PROFILES.get(profile))
    return backend, backend.probe()


@pytest.fixture(scope="module", params=["torch", "jax"])
def library(request):
    return request.param


@pytest.fixture(scope="module")
def backend(library):
    return started(library, TorchBackend() if library == "torch" else JaxBackend())[0]


def assert_right(backend, graph, inputs=None):
    random = Random(graph.digest)
    inputs = inputs or [
        values.whole(*(1, 4) if "float" in x.dtype else (0, 1))(random, x.dtype, x.size).reshape(
            x.shape
        )
        for x in graph.inputs
    ]
    kernel = backend.compile(graph)
    verdict = Oracle(graph, inputs).judge(kernel(*inputs), "relaxed")
    assert not verdict.findings, graph
    return kernel


def sample_of(name, seed=0):
    """A graph of the op alone."""
    record = OPS[name]
    dtype = next(x for x in ("float32", "int32", "int8") if x in record.dtypes)
    for shape in (*record.shapes.values(), (3, 4), (2, 3, 4, 6)):
        try:
            sample = record.sample(tensor(0, shape, dtype), Random(f"{name} {seed}"))
            builder = Builder()
            operands = [builder.new(x.shape, dtype=x.dtype) for x in sample.operands]
            return Graph(op(name, *operands, **sample.attrs))
        except ValueError:
            continue
    raise AssertionError(f"{name} has no sample")


def insist_on(monkeypatch, way):
    """Makes the speller choose this way wherever it can."""

    def choose(self, node, *ways):
        self.notes += [way] * (way in ways)
        return way if way in ways else ""

    monkeypatch.setattr(Speller, "choose", choose)


def test_every_spelling_computes_its_op(library, backend, monkeypatch):
    ops = importlib.import_module(f"conformance.backends.frameworks.{library}_ops")
    for way, table in ops.SPELLINGS.items():
        insist_on(monkeypatch, way)
        for name in table:
            assert way in assert_right(backend, sample_of(name)).notes


def test_every_axis_can_be_counted_from_the_end(library, backend, monkeypatch):
    ops = importlib.import_module(f"conformance.backends.frameworks.{library}_ops")
    insist_on(monkeypatch, "with negative axes")
    records = [OPS[name] for name in ops.TABLE.keys() & OPS.keys()]
    names = [x.name for x in records if {"axis", "axes"} & signature(x.signature).parameters.keys()]
    graphs = [sample_of(name, seed) for name in sorted(names) for seed in (0, 1)]
    tried = 0
    for graph in graphs:
        if graph.output.attrs.get("largest", True):  # JAX finds only the largest
            tried += bool(assert_right(backend, graph).notes)
    assert tried > 40


@pytest.mark.parametrize("way", ["with a Python scalar", "with implicit promotion"])
@pytest.mark.parametrize(("narrow", "wide"), [("float16", "float32"), ("uint8", "int32")])
def test_scalars_and_promotion(backend, monkeypatch, way, narrow, wide):
    insist_on(monkeypatch, way)
    x, y = tensor(0, (5,), wide), op("cast", tensor(1, (5,), narrow), dtype=wide)
    graph = Graph(op("subtract", constant(3, wide), op("multiply", x, y)))
    assert way in assert_right(backend, graph).notes


def test_a_nested_function_is_compiled(monkeypatch):
    insist_on(monkeypatch, NESTED)
    backend, _ = started("jax", JaxBackend())
    kernel = assert_right(backend, Graph(op("exp", tensor(0, (5,), "float32"))))
    assert NESTED in kernel.notes


@pytest.mark.parametrize(
    "name", ["quantize", "dequantize", "quantized_matmul", "matmul_wide", "einsum", "index"]
)
def test_ops_that_are_written_out(backend, name):
    for seed in range(3):
        assert_right(backend, sample_of(name, seed))


def test_a_buffer_is_read_between_its_updates(backend):
    a, v = tensor(0, (8,), "int32"), tensor(1, (4,), "int32")
    first = Update(op("slice", a, start=[2], stop=[6]), v)
    second = Update(op("flip", a), op("add", after(first), a))
    inputs = [np.arange(8, dtype="int32"), np.arange(10, 14, dtype="int32")]
    assert_right(backend, Graph(op("sum", after(first)), [first, second]), inputs)


def test_torch_takes_views_and_scalars_as_arguments():
    backend, _ = started("torch", TorchBackend())
    a, n = tensor(0, (3, 4), "int64"), op("scalar_argument", tensor(1, (), "int64"))
    view = op("strided_argument", op("transpose", a))
    inputs = [np.arange(12).reshape(3, 4), np.array(2**33 + 5)]
    assert_right(
        backend, Graph(op("sum", view, axis=0), [Update(view, op("add", view, n))]), inputs
    )
    with pytest.raises(Unsupported, match="would pass a copy"):
        backend.compile(Graph(op("negative", op("strided_argument", op("flip", a)))))(inputs[0])


@pytest.mark.parametrize(
    ("profile", "tf32", "narrow_sums"),
    [("tf32", True, False), ("reduced-accumulation", True, True), (None, False, False)],
)
def test_a_gpu_may_trade_precision_only_as_the_profile_says(profile, tf32, narrow_sums):
    started("torch", TorchBackend(), profile=profile)
    started("jax", JaxBackend(), profile=profile)
    import jax
    import torch

    assert torch.backends.cudnn.allow_tf32 == torch.backends.cuda.matmul.allow_tf32 == tf32
    assert torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction == narrow_sums
    assert jax.config.jax_default_matmul_precision == ("tensorfloat32" if tf32 else "highest")


def test_options_reach_the_library(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    started("torch", TorchBackend(), {"backends.cudnn.benchmark": "true"})
    assert torch.backends.cudnn.benchmark is True
    graph = Graph(op("isnan", op("subtract", *[tensor(0, (4,), "float32")] * 2)))
    nans = np.full(4, np.nan, "float32")
    for fast, wanted in (("false", True), ("true", False)):
        backend, _ = started("jax", JaxBackend(), {"xla_cpu_enable_fast_math": fast})
        assert backend.compile(graph)(nans).all() == wanted


@pytest.mark.parametrize(
    ("library", "kind", "name"),
    [
        ("torch", TorchBackend, "backends.cudnn.bench"),
        ("torch", TorchCompileBackend, "inductor.max_autotoon"),
        ("jax", JaxBackend, "xla_nonsense"),
    ],
)
def test_an_unknown_option_is_named(library, kind, name):
    with pytest.raises(Unavailable, match=name.rpartition(".")[2]):
        started(library, kind(), {name: "true"})


def test_a_dtype_that_the_device_cannot_allocate_is_not_claimed(monkeypatch):
    torch = pytest.importorskip("torch")
    empty = torch.empty

    def as_on_an_apple_gpu(*args, dtype=None, **options):
        if dtype == torch.float64:
            raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
        return empty(*args, dtype=dtype, **options)

    monkeypatch.setattr(torch, "empty", as_on_an_apple_gpu)
    dtypes = started("torch", TorchBackend())[1].dtypes
    assert "float32" in dtypes
    assert "float64" not in dtypes


def test_a_subclass_in_another_folder_keeps_the_deviations(project, library):
    pytest.importorskip(library)
    base = f"{library.title()}Backend"
    source = f"from conformance.backends.frameworks.{library} import {base}\n"
    project.write("mine.py", f"{source}class Mine({base}): pass\n")
    done = project.conformance("run", "unary/abs/int8/ordinary", "-b", "mine.py:Mine", "-j", 1)
    assert done.status == 0, done.out + done.err


def test_the_listing_of_jax_names_no_python_file():
    backend, _ = started("jax", JaxBackend())
    listing = backend.compile(Graph(op("exp", tensor(0, (4,), "float32")))).listings["HLO"]
    assert "exponential(" in listing
    assert ".py" not in listing


def test_inductor_rebuilds_a_library_that_an_interrupt_left_empty(project):
    pytest.importorskip("torch")
    project.env["TORCHINDUCTOR_CACHE_DIR"] = str(project.path / "inductor")
    arguments = ("run", "unary/abs/float32/ordinary", "-b", "torch-compile", "--timeout", "300")
    assert project.conformance(*arguments).status == 0
    (library,) = project.path.glob("inductor/*/*.main.so")
    library.write_bytes(b"")
    assert project.conformance(*arguments).status == 0
    assert library.stat().st_size


def test_torch_compile_is_given_only_what_dynamo_takes(project):
    """Many nested functions, one whose operands share memory, and an index of rank 0."""
    pytest.importorskip("torch")
    cases = ["fused/known/int32/identities-exact", "layout/take/float32/one-ordinary"]
    cases += ["matmul/matmul/float32/matrix-vector-shared-exact"]
    done = project.conformance("run", *cases, "-b", "torch-compile", "--timeout", "300")
    assert [row["status"] for row in project.results()["results"]] == ["pass"] * 3, done.out
