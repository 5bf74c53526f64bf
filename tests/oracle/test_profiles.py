"""Each choice of a profile frees what it names and nothing else."""

import numpy as np
import pytest

from conformance import Graph, Profile, op, tensor
from conformance.oracle import Oracle
from conformance.oracle.profiles import find_profile
from conformance.support.errors import UsageError

NAN, INF, TINY = np.nan, np.inf, 1e-40
SIGNALLING = np.array([0x7F800001], "uint32").view("float32")
# A choice, and an answer that only it allows: the op, its operands and what was returned.
LIBERTIES = {
    "subnormals": ("add", [[TINY], [TINY]], [0.0]),
    "nan": ("add", [[NAN], [1.0]], [7.0]),
    "infinity": ("multiply", [[1e30], [1e30]], [3e38]),
    "signed_zero": ("negative", [[0.0]], [0.0]),
    "signalling_nan": ("contiguous", [SIGNALLING], [NAN]),
    "integer_overflow": ("add", [[2**31 - 1], [1]], [2**31 - 1]),
}


def allows(profile, name, operands, answer):
    dtype = "int32" if type(answer[0]) is int else "float32"
    inputs = [np.array(x, dtype) for x in operands]
    output = op(name, *(tensor(i, x.shape, dtype) for i, x in enumerate(inputs)))
    returned = np.array(answer, dtype).reshape(output.shape)
    return not Oracle(Graph(output), inputs).judge(returned, profile).findings


@pytest.mark.parametrize("choice", LIBERTIES)
def test_a_choice_allows_its_own_liberty_alone(choice):
    profile = Profile("mine", **{choice: "optional"})
    assert [name for name, taken in LIBERTIES.items() if allows(profile, *taken)] == [choice]


def test_strict_ftz_is_otherwise_strict():
    assert allows("strict-ftz", "sum", [[TINY, TINY]], [0.0])
    assert allows("strict-ftz", "multiply", [[TINY], [1e30]], [0.0])
    assert not allows("strict-ftz", "max", [[1.0, NAN]], [1.0])
    assert not allows("strict-ftz", "negative", [[0.0, TINY]], [0.0, -0.0])
    assert not allows("strict-ftz", "flip", [[TINY]], [0.0])


def test_optional_overflow_still_checks_sums_that_fit():
    profile = Profile("mine", integer_overflow="optional")
    assert allows(profile, "sum", [[2**31 - 1, 5, -9]], [0])
    assert not allows(profile, "sum", [[2**31 - 9, 5, -9]], [0])


def test_a_profile_can_bound_one_op():
    profile = Profile("mine", bounds={"exp/float32": {"ulp": 100}, "sin": {"absolute": 1e-3}})
    assert allows(profile, "exp", [[1.0]], [np.e + 2e-5])
    assert not allows(profile, "exp", [[1.0]], [np.e + 3e-5])
    assert allows(profile, "sin", [[0.0]], [9e-4])
    assert not allows(profile, "cos", [[0.0]], [0.9999])


def test_relaxed_follows_its_sources():
    assert allows("relaxed", "maximum", [[TINY], [-3 * TINY]], [-3 * TINY])
    assert allows("relaxed", "max", [[TINY, -3 * TINY, -1.0]], [-3 * TINY])
    assert not allows("relaxed", "maximum", [[1.0], [TINY]], [TINY])
    assert allows("relaxed", "atan2", [[TINY], [-1.0]], [7.0])
    assert allows("relaxed", "tanh", [[60.0]], [1 + 2e-5])
    assert not allows("relaxed", "tanh", [[200.0]], [NAN])


def test_a_file_gives_a_profile(tmp_path):
    path = tmp_path / "npu.toml"
    path.write_text('subnormals = "optional"\n[bounds]\n"tanh/float32" = { ulp = 8 }\n', "utf-16")
    bounds = {"tanh/float32": {"ulp": 8}}
    assert find_profile(path) == Profile("npu", subnormals="optional", bounds=bounds)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('subnormal = "optional"', "Did you mean 'subnormals'"),
        ("nan = false", '`nan` is "required" or "optional"'),
        ('base = "loose"', "`base` is"),
        ("fast_idioms = 1", "true or false"),
        ("products = 11", "a table with a key for each dtype"),
        ("products.f32.operand_bits = 11", "not one of float16"),
        ("products.float32.bits = 11", "any of operand_bits"),
        ("products.float32.operand_bits = 10.0", "a whole number from 2 to 53"),
        ('products.float8.rounding = "zero"', '"nearest" or "truncate"'),
        ("bounds = { exp = 4 }", "a table with `ulp`"),
        ("bounds = { exp = { ulp = inf } }", "finite number"),
        ("bounds = { sum = { ulp = 4 } }", "not an elementwise op"),
        ('bounds = { "exp/f32" = { ulp = 4 } }', "not one of float16"),
        ("base = strict", "line 1"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, text, words):
    (tmp_path / "npu.toml").write_text(text + "\n")
    with pytest.raises(UsageError, match=f"npu.toml: .*{words}"):
        find_profile(tmp_path / "npu.toml")


def test_a_file_named_like_a_bundled_profile_does_not_pass_for_it(tmp_path):
    (tmp_path / "tf32.toml").write_text('subnormals = "optional"\n')
    assert find_profile(tmp_path / "tf32.toml") == Profile("own-tf32", subnormals="optional")


def test_one_8_bit_float_can_differ_from_the_others(tmp_path):
    text = "[products]\nfloat8.accumulator_bits = 14\nfloat8_e5m2.accumulator_bits = 22\n"
    (tmp_path / "npu.toml").write_text(text)
    profile = find_profile(tmp_path / "npu.toml")
    dtypes = ["float8_e4m3fn", "float8_e5m2", "float16"]
    assert [profile.products_of(dtype).accumulator_bits for dtype in dtypes] == [14, 22, None]


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'strict-ftz'"):
        find_profile("strict_ftz")


@pytest.mark.parametrize("profile", ["relaxed", "strict-ftz", "fast-idioms"])
def test_a_looser_profile_accepts_what_strict_does(profile):
    """The variance and eps are subnormal in float16, and a backend need not flush them."""
    x, mean, variance, scale, bias = inputs = [
        np.linspace(-0.01, 0.01, 64).reshape(16, 4).astype("float16"),
        *np.array([[0.002] * 4, [1e-5, 2e-5, 3e-5, 5e-5], [1.7] * 4, [0.3] * 4], "float16"),
    ]
    output = op("batch_norm", *(tensor(i, each.shape, "float16") for i, each in enumerate(inputs)))
    answer = (x - mean) / np.sqrt(variance + np.float16(1e-5)) * scale + bias
    oracle = Oracle(Graph(output), inputs)
    assert oracle.compare(answer, profile).wrong.size
    assert not oracle.judge(answer, "strict").findings
    assert not oracle.judge(answer, profile).findings
    assert oracle.judge(answer * np.float16(0.9), profile).findings
