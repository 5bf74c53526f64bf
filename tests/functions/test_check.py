"""`conformance.check` as a user calls it, on NumPy arrays and with no framework installed."""

import re
import subprocess
import sys
import weakref
from functools import partial
from itertools import pairwise

import array_api_strict
import ml_dtypes
import numpy as np
import pytest

import conformance

check = partial(conformance.check, seconds=0)  # which still makes a dozen trials


def normal(*shapes, dtype="float16"):
    return [np.random.default_rng(n).normal(size=x).astype(dtype) for n, x in enumerate(shapes)]


def failure(*arguments, **options):
    with pytest.raises(AssertionError) as raised:
        check(*arguments, **options)
    return str(raised.value)


def reference(x, weight):
    xp = x.__array_namespace__()
    wide = xp.astype(x, xp.float32)
    scale = 1 / xp.sqrt(xp.mean(wide * wide, axis=-1, keepdims=True) + 1e-6)
    return xp.astype(wide * scale, x.dtype) * weight


def rms_norm(x, weight, inside="float32", eps=1e-6, summed=slice(None)):
    wide = x.astype(inside)
    mean = (wide * wide)[:, summed].sum(-1, keepdims=True) / x.shape[-1]
    return (wide * (weight.astype(inside) / np.sqrt(mean + eps))).astype(x.dtype)


EXAMPLES = normal((4, 256), (256,))


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32"])
@pytest.mark.parametrize("profile", ["fast-idioms", "strict"])
def test_a_kernel_that_is_more_precise_than_its_reference_is_right(dtype, profile):
    examples = normal((4, 256), (256,), dtype=dtype)
    summary = check(partial(rms_norm, inside="float64"), reference, *examples, profile=profile)
    assert summary.judged == summary.trials
    assert {1, 99} <= summary.lengths["x.shape[1]"] == summary.lengths["weight.shape[0]"]


def test_a_product_may_start_its_sum_from_the_bias():
    def kernel(x, y, bias):
        return sum((x[:, [k]] * y[k] for k in range(len(y))), start=bias)

    examples = normal((4, 8), (8, 5), (5,), dtype="float32")
    tiny = {"x": ((4, 99), "tiny"), "y": ((99, 5), "tiny"), "bias": ((5,), "ordinary")}
    assert check(kernel, lambda x, y, bias: x @ y + bias, *examples, only=tiny).judged


def drops_the_tail(x, weight):
    return rms_norm(x, weight, summed=slice(x.shape[1] // 64 * 64))


def test_a_failure_says_what_is_special_and_how_to_repeat_it():
    message = failure(drops_the_tail, reference, *EXAMPLES)
    assert message.startswith("drops_the_tail is wrong: the result: 1 of 1 values is wrong")
    assert "fails only when x.shape[1] is not a multiple of 64." in message
    assert "x      = float16[1, 1] [[1]]" in message
    assert "wanted = float16[1, 1] [[1]]" in message
    names = globals() | dict(zip(("x", "weight"), EXAMPLES, strict=True))
    with pytest.raises(AssertionError) as again:
        eval(message.splitlines()[-1].strip(), names)
    assert str(again.value).splitlines()[0] == message.splitlines()[0]
    assert failure(drops_the_tail, reference, *EXAMPLES) == message


def test_the_user_can_say_what_the_kernel_supports():
    rules = [256, [64, 256, 320], range(64, 5_000, 64), lambda n: n % 64 == 0]
    for rule in rules:
        summary = check(drops_the_tail, reference, *EXAMPLES, lengths={"weight.shape[-1]": rule})
        assert (len(summary.lengths["x.shape[1]"]) == 1) == (rule == 256)


def test_a_kernel_may_decline_a_trial():
    def kernel(x, weight):
        if x.shape[1] % 64:
            raise conformance.Unsupported("only whole blocks")
        return drops_the_tail(x, weight)

    assert check(kernel, reference, *EXAMPLES).not_judged["only whole blocks"]


def ignores_strides(x, weight):
    dense = np.lib.stride_tricks.as_strided(x, strides=(x.shape[1] * x.itemsize, x.itemsize))
    return rms_norm(dense, weight)


def writes_past_the_end(x, weight):
    np.lib.stride_tricks.as_strided(weight, (len(weight) + 1,))[-1] = 7
    return rms_norm(x, weight)


def changes_its_input(x, weight):
    result = rms_norm(x, weight)
    x *= 2
    return result


def raises_for_one_row(x, weight):
    return rms_norm(x + 0 * x[1], weight)


@pytest.mark.parametrize(
    ("kernel", "said"),
    [
        (ignores_strides, "only when x has gaps between its rows"),
        (partial(rms_norm, eps=1e-5), "only when the values of x are tiny"),
        (lambda x, w: rms_norm(x, w, summed=slice(100)), "only when x.shape[1] is 101 or more"),
        (writes_past_the_end, "wrote 1 element outside weight"),
        (changes_its_input, "changed 1 element of x, which the reference only reads"),
        (raises_for_one_row, "only when x.shape[0] is 1"),
        (lambda x, w: rms_norm(x, w).astype("float32"), "got float32, wanted float16"),
        (lambda x, w: None, "the reference gives the result, and the kernel gives nothing"),
    ],
)
def test_a_bug_is_named_by_its_condition(kernel, said):
    assert said in failure(kernel, reference, *EXAMPLES)


def test_contiguous_tensors_are_laid_out_as_their_examples():
    assert check(ignores_strides, reference, *EXAMPLES, contiguous=["x"]).judged

    def needs_columns(x, y):
        assert y.flags.f_contiguous
        return x @ y

    x, y = normal((8, 16), (4, 16), dtype="float32")
    summary = check(needs_columns, lambda x, y: x @ y, x, y.T, contiguous=True)
    assert len(summary.lengths["y.shape[1]"]) > 2


def test_a_right_answer_that_is_left_in_memory_hides_nothing():
    freed = {}

    def kernel(x):
        """Takes its output from a caching allocator, and writes it only if x is dense."""
        memory = freed.pop(x.shape, None) or bytearray(x.nbytes)
        out = np.ndarray(x.shape, x.dtype, memory)
        weakref.finalize(out, freed.__setitem__, x.shape, memory)
        return np.negative(x, out=out) if x.flags.c_contiguous else out

    assert "only when x has gaps" in failure(kernel, lambda x: -x, *normal((4, 8)))


def test_state_that_is_kept_between_calls_is_found():
    calls = []

    def forgets_to_clear(x):
        calls.append(x.sum(-1))
        return calls[-1] + (calls[-2] if len(calls) % 2 == 0 else 0)

    examples = normal((4, 8), dtype="float32")
    message = failure(forgets_to_clear, lambda x: np.sum(x, axis=-1), *examples, contiguous=True)
    assert "only when the kernel was called with the same values before" in message


def test_several_results_and_one_that_is_written_in_place():
    def fused_add(x, residual):
        residual += x
        return residual * 2, {"largest": residual.argmax(axis=-1)}

    def kernel(x, residual, rows=slice(None)):
        results = fused_add(x, residual.copy())
        residual[rows] += x[rows]
        return results

    examples = normal((4, 8), (4, 8), dtype="float32")
    assert check(kernel, fused_add, *examples).values.keys() == {
        *("the result[0]", "the result[1]['largest']", "residual")
    }
    assert "wrong: residual: " in failure(partial(kernel, rows=slice(1)), fused_add, *examples)


def test_indices_lengths_and_offsets_stay_valid():
    def pooled(table, ids, lengths):
        is_used = np.arange(ids.shape[1]) < lengths[:, None]
        return np.sum(table[ids] * is_used[..., None], axis=1)

    def strictly(table, ids, lengths):
        assert 0 <= ids.min() <= ids.max() < len(table)
        assert 1 <= lengths.min() <= lengths.max() <= ids.shape[1]
        seen.append((ids.max(), lengths.max()))
        return pooled(table, ids, lengths)

    seen, ids = [], np.arange(12).reshape(3, 4)[::-1] % 10
    check(strictly, pooled, *normal((10, 5), dtype="float32"), ids, np.array([4, 1, 2]))
    assert (np.max(seen, axis=0) > (9, 4)).all()

    def segments(x, starts):
        return np.stack([np.sum(x[int(a) : int(b)]) for a, b in pairwise(starts)])

    def by_reduceat(x, starts):
        assert (starts[0], starts[-1]) == (0, len(x))
        return np.add.reduceat(x, starts[:-1])

    summary = check(by_reduceat, segments, *normal((12,), dtype="float32"), np.array([0, 5, 9, 12]))
    assert len(summary.lengths["x.shape[0]"]) > 2


def test_lengths_that_change_in_proportion_or_are_equal_by_chance():
    def rotated(x, cos):
        a, b = np.split(x, 2, axis=-1)
        return np.concatenate([a * cos, b * cos], axis=-1)

    lengths = check(rotated, rotated, *normal((8, 16), (8,))).lengths
    assert {2 * n for n in lengths["cos.shape[0]"]} == lengths["x.shape[1]"] > {16}

    shapes = set()
    check(lambda a, b: shapes.add(a.shape + b.shape) or a @ b, np.matmul, *normal((8, 8), (8, 8)))
    assert any(len({m, k, n}) == 3 for m, k, _, n in shapes)


def test_limits_and_fixed_values_are_kept():
    def kernel(p, table):
        assert 0.25 <= p.min() <= p.max() <= 0.5
        assert table.tolist() == [1, 2]
        return p[:, None] * table

    p, table = np.array([0.3, 0.4, 0.5], "float32"), np.array([1, 2], "float32")
    options = {"limits": {"p": (0.25, 0.5)}, "fixed": "table"}
    assert check(kernel, lambda p, table: p[:, None] * table, p, table, **options).judged


def test_another_library_gets_its_own_arrays():
    def kernel(x):
        return array_api_strict.exp(x)

    def exp(x):
        return x.__array_namespace__().exp(x)

    assert check(kernel, exp, array_api_strict.asarray(*normal((9,), dtype="float32"))).judged


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_check_that_judges_nothing_raises():
    def undefined(x):
        return np.log(-np.abs(x) - 1)

    assert "nothing was checked of the result" in failure(undefined, undefined, *normal((9,)))

    def reads_a_rounded_value(x):
        return x * float(np.sum(np.exp(x)))

    message = failure(reads_a_rounded_value, reads_a_rounded_value, *normal((9,)))
    assert "reads a value into Python" in message


@pytest.mark.parametrize(
    ("function", "options", "error", "said"),
    [
        (lambda x, weight: np.fft.fft(x), {}, TypeError, "cannot be traced: it uses fft"),
        (lambda x, weight: np.asarray(x), {}, TypeError, "conversion to another library's array"),
        (lambda x, weight: None, {}, TypeError, "returns nothing"),
        (reference, {"lengths": {"x[1]": 8}}, ValueError, "such as 'x.shape[-1]'"),
        (reference, {"lengths": {"x.shape[2]": 8}}, ValueError, "no axis 2"),
        (reference, {"lengths": {"x.shape[1]": 8}}, ValueError, "rules out the example's own"),
        (lambda x, weight: np.broadcast_to(x, (2**15, 4, 256)), {}, ValueError, "smaller examples"),
        (reference, {"only": {"x": ((1, 1), "tinny")}}, ValueError, "such as ((2, 3), 'tiny')"),
        (reference, {"contiguous": ["wieght"]}, ValueError, "weight"),
    ],
)
def test_a_mistake_in_the_call_is_named(function, options, error, said):
    with pytest.raises(error, match=re.escape(said)):
        check(rms_norm, function, *EXAMPLES, **options)


def test_no_framework_is_imported():
    code = (
        "import sys, conformance; conformance.check; assert not {'torch', 'jax'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
