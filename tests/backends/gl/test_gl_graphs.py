"""What the generated shaders compute, where the answer is exact."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conformance import constant, op
from conformance.dtypes import INTEGERS, bits, integer_range

LAYOUTS = [
    ("contiguous", {}, lambda x: x),
    ("reshape", {"shape": (21, 5)}, lambda x: x.reshape(21, 5)),
    ("transpose", {"axes": (2, 0, 1)}, lambda x: x.transpose(2, 0, 1)),
    ("broadcast_to", {"shape": (2, 3, 5, 7)}, lambda x: np.broadcast_to(x, (2, 3, 5, 7))),
    (
        "slice",
        {"start": (1, 0, 2), "stop": (3, 5, 7), "step": (1, 2, 3)},
        lambda x: x[1:, ::2, 2::3],
    ),
    ("flip", {"axis": (0, 2)}, lambda x: x[::-1, :, ::-1]),
    ("pad", {"pad_width": ((1, 0), (0, 0), (2, 3))}, lambda x: np.pad(x, ((1, 0), (0, 0), (2, 3)))),
    ("tile", {"reps": (2, 1, 3)}, lambda x: np.tile(x, (2, 1, 3))),
    ("roll", {"shift": -9, "axis": 1}, lambda x: np.roll(x, -9, 1)),
    ("triu", {"k": 1}, lambda x: np.triu(x, 1)),
    ("tril", {"k": -2}, lambda x: np.tril(x, -2)),
]


def patterns(shape, dtype, seed=0):
    """Random bits, with a signalling NaN, a subnormal and a negative zero first for floats."""
    size = np.dtype(dtype).itemsize
    words = np.random.default_rng(seed).integers(0, 256**size, shape, f"u{size}")
    if dtype not in INTEGERS:
        words.flat[:3] = bits(np.array(np.inf, dtype)) + 1, 1, 256**size // 2
    return words.view(dtype)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
@pytest.mark.parametrize(("name", "attrs", "expected"), LAYOUTS, ids=[row[0] for row in LAYOUTS])
def test_layout_keeps_every_bit(run, name, attrs, expected, dtype):
    x = patterns((3, 5, 7), dtype)
    got = run(lambda a: op(name, a, **attrs), x)
    assert got.dtype == x.dtype
    assert_array_equal(bits(got), expected(bits(x)), strict=True)


def test_take(run):
    x, indices = patterns((3, 5, 7), "bfloat16"), np.array([[4, 0], [2, 4]], "int32")
    got = run(lambda a, b: op("take", a, b, axis=1), x, indices)
    assert_array_equal(bits(got), bits(x).take(indices, 1), strict=True)


def test_bitcast_keeps_every_pattern(run):
    x = np.arange(65536).astype("uint16")
    assert_array_equal(bits(run(lambda a: op("bitcast", a, dtype="float16"), x)), x)


@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_more_inputs_than_a_shader_has_buffers(run, name):
    parts = [patterns((2, 3), "int16", seed) for seed in range(41)]
    got = run(lambda *xs: op(name, *xs, axis=1), *parts)
    assert_array_equal(got, getattr(np, name)(parts, 1), strict=True)


def test_a_graph_whose_expansion_is_exponential(run):
    def build(a):
        for _ in range(40):
            a = op("add", a, op("roll", a, shift=1))
        return a

    x = expected = patterns((9,), "int32")
    for _ in range(40):
        expected = expected + np.roll(expected, 1)
    assert_array_equal(run(build, x), expected)


def test_narrow_integers_wrap_at_every_node(run):
    x = np.arange(256).astype("uint8")
    hundred, two = constant(100, "uint8"), constant(2, "uint8")
    got = run(lambda a: op("floor_divide", op("add", a, hundred), two), x)
    assert_array_equal(got, (x + np.uint8(100)) // 2, strict=True)


@pytest.mark.parametrize(
    ("wide", "narrow"), [("float32", "float16"), ("float32", "bfloat16"), ("float64", "float32")]
)
def test_a_cast_inside_a_chain_rounds(run, wide, narrow):
    x = np.array([1 + np.finfo(wide).eps], wide)
    got = run(lambda a: op("cast", op("cast", a, dtype=narrow), dtype=wide), x)
    assert got != x
    assert_array_equal(got, got.astype(narrow).astype(wide))


def test_a_chain_is_not_reassociated(run):
    big = constant(2.0**24, "float32")
    got = run(lambda a: op("subtract", op("add", a, big), big), np.array([0.25], "float32"))
    assert got[0] in (0, 2)


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint32", "int64"])
@pytest.mark.parametrize(
    "name", ["floor_divide", "remainder", "fmod", "power", "left_shift", "right_shift"]
)
def test_integer_ops_mean_what_they_do_in_numpy(run, name, dtype):
    low, high = integer_range(dtype)
    values = [n for n in (low, -70, -7, -2, 0, 1, 2, 3, 7, 31, 33, 70, high) if n >= low]
    x, y = (grid.ravel() for grid in np.meshgrid(*[np.array(values, dtype)] * 2))
    defined = y >= 0 if name == "power" else y != 0
    got = run(lambda a, b: op(name, a, b), x[defined], y[defined])
    assert_array_equal(got, getattr(np, name)(x[defined], y[defined]), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["remainder", "fmod"])
def test_float_remainders_are_exact_over_the_whole_range(run, name, dtype):
    random, limits = np.random.default_rng(1), np.finfo(dtype)
    exponents = random.integers(limits.minexp + 1, limits.maxexp, (2, 2000))
    x, y = np.ldexp(random.uniform(-1, 1, exponents.shape), exponents).astype(dtype)
    expected = getattr(np, name)(x, y)
    normal = np.minimum.reduce([abs(x), abs(y), abs(expected)]) >= limits.smallest_normal
    assert_array_equal(run(lambda a, b: op(name, a, b), x, y)[normal], expected[normal])


def test_a_negative_base_to_a_large_fractional_power_is_nan(run):
    y = 2.0**30 + np.array([0, 0.5, 1])
    assert_array_equal(run(lambda a, b: op("power", a, b), np.full(3, -1.0), y), [1, np.nan, -1])


def test_sixteen_bit_floats_accumulate_in_float32(run):
    x = np.ones(4096, "bfloat16")
    assert run(lambda a: op("sum", a), x) == 4096
    assert run(lambda a: op("matmul", a, a), x) == 4096
    assert run(lambda a: op("cumsum", a), x)[-1] == 4096


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2), (), None])
def test_sum_over_axes(run, axis):
    x = patterns((3, 200, 5), "int16")
    assert_array_equal(run(lambda a: op("sum", a, axis=axis), x), x.sum(axis, "int16"), strict=True)


def test_argmax_takes_the_first_of_equals(run):
    x = np.random.default_rng(2).integers(0, 90, (300, 7)).astype("float32")
    assert_array_equal(run(lambda a: op("argmax", a, axis=0), x), x.argmax(0))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((3, 5), (5,)),
        ((5,), (2, 5, 3)),
        ((16, 8), (8, 24)),
        ((9, 7), (7, 11)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ],
)
def test_matmul(run, left, right, dtype):
    random = np.random.default_rng(3)
    x, y = (random.integers(-99, 99, shape).astype(dtype) for shape in (left, right))
    assert_array_equal(run(lambda a, b: op("matmul", a, b), x, y), x @ y, strict=True)


@pytest.mark.parametrize("name", ["sum", "prod", "any", "all"])
def test_an_empty_reduction_gives_its_identity(run, name):
    x = np.zeros((3, 0), "float16")
    assert_array_equal(run(lambda a: op(name, a, axis=1), x), getattr(np, name)(x, 1), strict=True)


def test_empty_parts_are_never_read(run):
    empty, x = np.zeros(0, "int32"), np.array([4, 5], "int32")
    assert run(lambda a, b: op("concatenate", a, b, a), empty, x).tolist() == [4, 5]
    assert run(lambda a: op("pad", a, pad_width=[(1, 1)], value=7), empty).tolist() == [7, 7]


def test_scalars(run):
    x = np.array(3, "int8")
    assert_array_equal(run(lambda a: op("negative", a), x), np.array(-3, "int8"), strict=True)
    assert_array_equal(run(lambda a: a, x), x, strict=True)
    assert_array_equal(run(lambda: constant(2.5, "float64")), np.array(2.5), strict=True)
