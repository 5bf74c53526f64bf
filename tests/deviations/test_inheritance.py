"""Entries that select ops: the fault's own answer is excused in any graph, and no other is."""

from math import inf, nan

import numpy as np
import pytest

from conformance import Graph, Update, constant, op, tensor
from conformance.deviations import account, excuse, pack, unpack, why_not_excused
from conformance.oracle import Oracle

CASE = "mine/anything/float32/one"


def vector(index=0, dtype="float32", length=2):
    return tensor(index, (length,), dtype)


def chain(x, *steps):
    """Each step is an op's name, or a name and a constant."""
    for step in steps:
        name, *values = [step] if isinstance(step, str) else step
        x = op(name, x, *(constant(value, x.dtype) for value in values))
    return x


A, B, BYTES = vector(), vector(1), vector(dtype="uint8")
SUM_OF_BYTES = op("add", BYTES, vector(1, "uint8"))

# The entry, a graph, its inputs, what the faulty backend gives, and another wrong answer.
FAULTS = {
    "flushed operand": (
        "dtypes = 'float32'\nbehaviour = 'flushes-subnormals'",
        chain(A, ("multiply", 2.0**100), "negative"),
        [[2.0**-130, 2.0**-100]],
        [-0.0, -1],
        [-0.0, -0.0],
    ),
    "flushed result": (
        "ops = 'multiply'\nbehaviour = 'flushes-subnormals'",
        chain(A, "square", ("multiply", 2.0**-100), ("greater", 0)),
        [[2.0**-15, 1]],
        [False, True],
        [False, False],
    ),
    "NaN skipped": (
        "ops = ['max', 'min']\nbehaviour = 'skips-nan'",
        op("subtract", op("max", vector(length=3)), op("min", vector(length=3))),
        [[5, nan, 2]],
        3,
        5,
    ),
    "not wrapped": (
        "dtypes = 'uint8'\nbehaviour = 'does-not-wrap'",
        chain(op("flip", SUM_OF_BYTES), ("floor_divide", 2)),
        [[200, 1], [100, 3]],
        [2, 150],
        [2, 151],
    ),
    "wrapped at one op and not at the next": (
        "dtypes = 'uint8'\nbehaviour = 'does-not-wrap'",
        chain(SUM_OF_BYTES, ("multiply", 7), ("floor_divide", 10)),
        [[200, 1], [100, 3]],
        [30, 2],
        [31, 2],
    ),
    "not wrapped by a cast": (
        "ops = 'cast'\nresult_dtypes = '*int8'\nbehaviour = 'does-not-wrap'",
        op("cast", op("cast", vector(dtype="int32"), dtype="uint8"), dtype="int32"),
        [[-10, 300]],
        [-10, 300],
        [-10, 301],
    ),
    "held in a uint32": (
        "ops = 'cast'\nresult_dtypes = '*int8'\nbehaviour = 'does-not-wrap'",
        op("cast", op("cast", vector(dtype="int32"), dtype="uint8"), dtype="int64"),
        [[-10, 300]],
        [2**32 - 10, 300],
        [2**32 - 11, 300],
    ),
    "not wrapped inside a formula": (
        "result_dtypes = 'uint16'\nforms = [{ behaviour = 'does-not-wrap' }, { ops = 'minimum',"
        "becomes = 'bitwise_xor(maximum(bitwise_xor(x, 65535), bitwise_xor(y, 65535)), 65535)' }]",
        chain(vector(dtype="uint16"), "square", ("minimum", 1)),
        [[40000, 3]],
        [4096, 1],
        [4097, 1],
    ),
    "saturated": (
        "result_dtypes = 'uint8'\nbehaviour = 'saturates'",
        chain(SUM_OF_BYTES, ("subtract", 5)),
        [[200, 1], [100, 3]],
        [250, 0],
        [251, 0],
    ),
    "int64 as int32, wrapping": (
        "dtypes = 'int64'\ncomputes_in = 'int32'",
        chain(op("flip", vector(dtype="int64")), ("add", 1)),
        [[2**32 + 5, 7]],
        [8, 6],
        [8, 7],
    ),
    "int64 as int32, saturating": (
        "dtypes = 'int64'\ncomputes_in = 'int32'",
        chain(vector(dtype="int64"), ("floor_divide", 2)),
        [[2**40, -(2**40)]],
        [2**30 - 1, -(2**30)],
        [2**30, -(2**30)],
    ),
    "int32 through float32": (
        "dtypes = 'int32'\ncomputes_in = 'float32'",
        chain(vector(dtype="int32"), ("multiply", 3)),
        [[2**24 + 1, 2**30]],
        [3 * 2**24, -(2**31)],
        [3 * 2**24, 5],
    ),
    "float64 in float32, saturating": (
        "dtypes = 'float64'\ncomputes_in = 'float32'",
        chain(vector(dtype="float64"), "negative"),
        [[1e300, 0.1]],
        [-float(np.finfo("float32").max), -float(np.float32(0.1))],
        [-1e38, -float(np.float32(0.1))],
    ),
    "a transpose that is ignored": (
        "pattern = 'matmul(transpose(x), y)'\nbecomes = 'matmul(reshape(x), y)'",
        op("matmul", op("transpose", tensor(0, (2, 3), "float32")), B),
        [[[1, 2, 3], [4, 5, 6]], [1, 10]],
        [21, 43, 65],
        [21, 43, 66],
    ),
    "an operand that the op broadcasts": (
        "pattern = 'x / broadcast_to(y)'\nbecomes = 'x * (1 / y)'",
        op("divide", A, vector(1, length=1)),
        [[1e-41, 0], [1e-45]],
        [inf, nan],
        [inf, 1],
    ),
    "a limit by the size of the terms": (
        "ops = 'cumsum'\nmax_of_terms = 0.01",
        op("cumsum", A, axis=0),
        [[100, -100]],
        [100, 1.9],
        [101.9, 0],
    ),
    "a constant behind a view": (
        "pattern = 'x * 0'\nbecomes = '0'",
        op("multiply", A, op("broadcast_to", constant(0, "float32"), shape=(2,))),
        [[inf, 1]],
        [0, 0],
        [1, 0],
    ),
    "a derivative in a range": (
        "differentiates = 'asin'\ninput_range = [0, 0]\nsymptom = 'flushed'",
        op("gradient", chain(op("flip", A), "asin", ("multiply", 2)), A, B),
        [[0, 0.6], [1, 3]],
        [0, 2.5],
        [0, 0],
    ),
    "a derivative's error, for each unit of the cotangent": (
        "differentiates = 'cos'\nmax_abs = 1e-4",
        op("gradient", op("cos", A), A, B),
        [[0, 0], [1000, 1]],
        [0.09, 0],
        [0, 0.09],
    ),
    "not rounded": (
        "result_dtypes = 'float16'\nbehaviour = 'does-not-round'",
        op("cast", op("cast", A, dtype="float16"), dtype="float64"),
        [[2049, 1]],
        [2049, 1],
        [2050, 1],
    ),
    "overflow is open": (
        "ops = 'add'\nbehaviour = 'assumes-no-overflow'",
        chain(vector(dtype="int64"), ("add", 2**62), "negative"),
        [[2**62 + 9, 1]],
        [12345, -(2**62) - 1],
        [12345, -(2**62)],
    ),
    "regrouped": (
        "ops = 'subtract'\nbehaviour = 'regroups-constants'",
        op("subtract", chain(A, ("add", 0.25)), B),
        [[2**24, 1], [2**24, 1]],
        [0.25, 0.25],
        [0.25, 0.26],
    ),
    "integers through floats": (
        "ops = 'sum'\nbecomes = 'sum(float64(x))'",
        chain(op("sum", tensor(0, (2, 1), "int64"), axis=1), "negative"),
        [[[2**53 + 1], [3]]],
        [-(2**53), -3],
        [-(2**53), -4],
    ),
    "a pattern over two ops": (
        "pattern = '(x + y) - y'\nbecomes = 'x'",
        chain(op("subtract", op("add", B, A), B), ("multiply", 2)),
        [[1, 3], [1e30, inf]],
        [2, 6],
        [2, 7],
    ),
    "near a formula, in a range": (
        "ops = 'asin'\nbecomes = 'sign(x) * 1e-7'\ninput_range = [-1e-9, 1e-9]\nmax_abs = 1e-9",
        chain(A, "asin", "negative"),
        [[1e-20, 1e-3]],
        [-1.005e-7, -np.arcsin(1e-3)],
        [-1.005e-7, -1e-7],
    ),
    "a limit in ULP": (
        "ops = 'exp2'\nmax_ulp = 100",
        op("sum", op("exp2", A)),
        [[0, 1]],
        3.00001,
        3.0001,
    ),
    "a limit in a range": (
        "ops = 'tanh'\ninput_range = [-1, 1]\nmax_abs = 1e-6",
        chain(A, "tanh", ("multiply", 1024)),
        [[1e-8, 20]],
        [0, 1024],
        [0, 1024 - 0.0009],
    ),
    "a symptom in a range": (
        "ops = 'softplus'\ninput_range = [inf, inf]\nsymptom = 'nan-made'",
        chain(A, "softplus", ("minimum", 50)),
        [[inf, 100]],
        [nan, 50],
        [nan, nan],
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_graph_inherits_the_fault_of_its_op_and_no_other(faults, judged, name):
    body, output, inputs, faulty, other = FAULTS[name]
    loaded = faults(body)
    result = account(judged(output, inputs, faulty), CASE, loaded)
    assert (result.excused, result.entries, result.unchecked) == (True, loaded, False)
    assert excuse(judged(output, inputs, other), CASE, loaded) is None


def test_the_ops_of_a_formula_have_their_own_faults(faults, judged):
    loaded = faults("ops = 'tan'\nbecomes = 'sin(x) / cos(x)'", "ops = 'cos'\nmax_abs = 0.01")
    finding = judged(op("tan", A), [[1, 0.5]], np.sin([1, 0.5]) / (np.cos([1, 0.5]) + 0.009))
    assert set(excuse(finding, CASE, loaded)) == set(loaded)
    assert excuse(finding, CASE, loaded[:1]) is None


def test_an_answer_that_is_checked_goes_before_one_that_is_left_open(faults, judged):
    body = "ops = 'add'\n"
    loaded = faults(body + "becomes = 'x // (y - y)'", body + "behaviour = 'saturates'")
    result = account(judged(SUM_OF_BYTES, [[200, 255], [100, 3]], [255, 255]), CASE, loaded)
    assert (result.entries, result.unchecked) == (loaded[1:], False)


def test_a_cast_wraps_unless_the_entry_names_it(faults, judged):
    _, output, inputs, faulty, _ = FAULTS["not wrapped by a cast"]
    loaded = faults("result_dtypes = '*int8'\nbehaviour = 'does-not-wrap'")
    assert not excuse(judged(output, inputs, faulty), CASE, loaded)


def test_an_entry_excuses_only_the_outputs_that_its_op_leads_to(faults):
    loaded = faults("ops = 'sin'\nmax_share = 1", "reads_through = 'roll'\nmax_share = 1")
    rolled = Update(B, op("roll", B, shift=1, axis=0))
    graph = Graph([chain(A, "sin", "negative"), chain(A, "negative")], [rolled])
    oracle = Oracle(graph, [np.array([1, 2], "float32")] * 2)
    findings = oracle.judge([np.full(2, 9, "float32")] * 3, "strict").findings
    assert [excuse(each, CASE, loaded) for each in findings] == [loaded[:1], None, loaded[1:]]


def test_a_value_that_is_stored_may_also_be_read_unwrapped(faults):
    graph = Graph([SUM_OF_BYTES, chain(SUM_OF_BYTES, ("floor_divide", 2))])
    oracle = Oracle(graph, [np.array([200, 1], "uint8"), np.array([100, 3], "uint8")])
    (finding,) = oracle.judge(list(np.array([[44, 4], [150, 2]], "uint8")), "strict").findings
    assert excuse(finding, CASE, faults("dtypes = 'uint8'\nbehaviour = 'does-not-wrap'"))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("ops = 'add'\nbehaviour = 'does-not-wrap'", "only on a value that another op reads"),
        ("ops = 'add'\nbehaviour = 'skips-nan'", "changes nothing here"),
        ("ops = 'add'\nbehaviour = 'saturates'", "not the ones that the backend gave"),
        ("ops = 'add'\nmax_abs = 1", "explains 1 of the wrong values, and not the other 1"),
        ("ops = 'add'\nmax_share = 0.5", "would have to excuse 100.00%"),
        ("ops = 'add'\nmax_share = 1\nnotes = 'PADTO'", "does not show its `notes`"),
    ],
)
def test_it_says_why_an_entry_that_selects_a_case_does_not_explain_it(faults, judged, keys, reason):
    loaded = faults(keys, "ops = 'sin'\nmax_share = 1")
    finding = judged(SUM_OF_BYTES, [[200, 1], [100, 3]], [45, 9])
    ((entry, text),) = why_not_excused(finding, CASE, loaded, Graph(SUM_OF_BYTES))
    assert entry == loaded[0]
    assert reason in text


def test_an_entry_for_cases_is_not_inherited(faults, judged):
    finding = judged(chain(A, "tanh", ("multiply", 1024)), [[1e-8, 0]], [0, 0])
    assert excuse(finding, CASE, faults("ops = 'tanh'\nmax_abs = 1e-6"))
    assert excuse(finding, CASE, faults("cases = '*'\nmax_abs = 1e-6")) is None


def test_a_limit_on_a_lone_op_is_not_added_to_its_bound(faults, judged):
    loaded = faults("ops = 'exp2'\nmax_ulp = 10", "ops = 'exp2'\nbecomes = 'exp2(x)'")
    assert excuse(judged(op("exp2", A), [[0.5, 0]], [2**0.5 + 9 * 2**-23, 1]), CASE, loaded)
    assert not excuse(judged(op("exp2", A), [[0.5, 0]], [2**0.5 + 11 * 2**-23, 1]), CASE, loaded)


def test_a_deep_graph_inherits_under_the_statistical_bound(faults, judged):
    random = np.random.default_rng(0)
    inputs = [random.normal(size=(32, 32)).astype("float32") / 5 for _ in range(9)]
    output = tensor(0, (32, 32), "float32")
    for index in range(1, 9):
        output = op("tanh", op("matmul", output, tensor(index, (32, 32), "float32")))

    def answer(error):
        x = inputs[0]
        for weights in inputs[1:]:
            x = np.tanh(x @ weights) + np.float32(error)
        return judged(output, inputs, x)

    loaded = faults("ops = 'tanh'\nmax_abs = 3e-4")
    assert excuse(answer(3e-4), CASE, loaded)
    assert not excuse(answer(5e-2), CASE, loaded)


def test_an_update_inherits_the_faults_of_its_value(faults):
    loaded = faults("dtypes = 'uint8'\nbehaviour = 'does-not-wrap'")
    graph = Graph(
        [], [Update(BYTES, chain(BYTES, ("add", 100), ("floor_divide", 2), ("multiply", 3)))]
    )
    oracle = Oracle(graph, [np.array([200, 2], "uint8")])
    for answer, excused in [([450 % 256, 153], True), ([0, 153], False)]:
        (finding,) = oracle.judge([np.array(answer, "uint8")], "strict").findings
        assert bool(excuse(finding, CASE, loaded)) == excused


@pytest.mark.parametrize(
    ("keys", "excuses_anything", "unchecked"),
    [
        ("max_share = 1", True, True),
        ("input_range = [-inf, inf]", True, True),
        ("max_abs = 1e300", True, True),
        ("input_range = [0, 5]", False, True),
        ("max_ulp = 1e9", False, True),
        ("max_abs = 2\nchaotic = true", False, True),
        ("max_abs = 0.2", False, False),
        ("forms = [{ max_abs = 0.2 }, { max_share = 1 }]", True, False),
    ],
)
def test_an_excuse_that_would_take_nonsense_says_so(
    faults, judged, keys, excuses_anything, unchecked
):
    (entry,) = faults(f"ops = 'abs'\n{keys}")
    result = account(judged(op("abs", A), [[1, 2]], [1.1, 2.1]), CASE, [entry])
    assert (result.excused, result.unchecked) == (True, unchecked)
    assert entry.record().get("excuses_anything", False) == excuses_anything


def test_an_entry_is_recorded_in_words_and_travels_as_plain_data(faults):
    (entry,) = faults(
        "ops = 'cast'\nforms = [{ dtypes = 'int64', becomes = 'float32(x)' }, { max_ulp = 2 }]"
    )
    assert repr(unpack(pack([entry]))) == repr([entry])
    assert entry.record()["selects"] == "cast of int64; cast"
    assert entry.record()["limits"] == (
        "for cast of int64: it is computed as float32(x). Or for cast: at most 2 ULP"
    )


def test_a_formula_is_not_undone_by_its_inverse(faults, judged):
    loaded = faults(
        "forms = [{ ops = 'divide', becomes = 'x * reciprocal(y)' },"
        "{ pattern = 'x * reciprocal(y)', becomes = 'x / y' }]"
    )
    finding = judged(op("divide", A, B), [[1e-41, 1], [1e-45, 1]], [inf, 1])
    assert excuse(finding, CASE, loaded)
