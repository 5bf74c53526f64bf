"""The shape of results.json, format 1. docs/reference/results-format.md describes each key."""

from typing import Any, NotRequired, TypedDict

FORMAT = 1

# [x, ulp, bound]: the worst error among the inputs near x, and what was allowed there, in ULP.
# None is an error that is not finite, or no bound.
CurvePoint = tuple[float, float | None, float | None]


class JointError(TypedDict):
    """A statistic of all of a result's values that is over its limit."""

    statistic: str  # rms or bias
    measured: float  # a bias is relative: 0.02 is 2% too large
    limit: float


class Sample(TypedDict):
    """One output element. Numbers are text, as in "0.1 (0x1.99999ap-4)"."""

    index: list[int]
    inputs: list[str]  # empty unless the element has its own input elements
    got: str
    wanted: str
    ulp: float | None  # None: not finite
    bound: float | None  # in ULP
    rule: str  # where the bound comes from
    subnormal: NotRequired[bool]  # an operand or the right answer is
    joint: NotRequired[JointError]  # if each value is within its bound, but together they are not


class ErrorMap(TypedDict):
    """Where a matrix is wrong: rows of digits, 0 for a block that is right to 9 for all wrong."""

    shape: list[int]  # of the matrix; leading axes are folded into its rows
    rows: list[str]


class FindingRecord(TypedDict):
    check: str
    message: str
    wrong: NotRequired[int]  # how many values
    compared: NotRequired[int]  # of how many
    symptom: NotRequired[str]  # of the worst of them, if they are floats
    where: NotRequired[str]  # in which result and call, if there are several
    deviations: NotRequired[list[str]]  # keys of Results.deviations; present only if excused


class Smallest(TypedDict):
    """A failing graph without the ops and features that its fault does not need."""

    graph: str  # one readable line
    ops: list[str]  # in the order in which they are computed
    dtype: str  # that the last op works on
    dtypes: list[str]
    features: list[str]


class Row(TypedDict):
    """One case on one backend."""

    backend: str
    case: str
    status: str
    values: NotRequired[int]
    max_ulp: NotRequired[float]
    meets: NotRequired[str]
    modelled: NotRequired[bool]
    reason: NotRequired[str]  # for unsupported, unavailable, unjudged and not-run
    allowed_by: NotRequired[list[str]]  # for wrong values: the bundled profiles that allow them
    declined: NotRequired[bool]  # unsupported, although the backend's capabilities cover it
    statistical: NotRequired[bool]  # held to a bound from modelled noise, not from intervals
    unchecked: NotRequired[bool]  # known, but only by an entry that would accept anything
    unstable: NotRequired[str]  # for a failure that a new process did not repeat: flaky or order
    after: NotRequired[list[str]]  # for `order`: the earlier cases that bring the failure about
    smallest: NotRequired[Smallest]  # for a failure of several ops, or with a feature
    habits: NotRequired[list[str]]  # common behaviours that give exactly its wrong values, in words
    findings: NotRequired[list[FindingRecord]]
    checks: NotRequired[dict[str, bool]]  # static checks, by name
    notes: NotRequired[list[str]]  # from informational checks
    stderr: NotRequired[str]  # the end of it
    worst: NotRequired[Sample]
    curve: NotRequired[list[CurvePoint]]
    error_map: NotRequired[ErrorMap]
    listings: NotRequired[dict[str, str]]  # title -> key of Results.listings


class CaseRecord(TypedDict):
    graph: str  # one readable line
    ops: list[str]
    # "GRAPH-INPUTS": of its graph and calls, then of its inputs if any backend executed it
    digest: NotRequired[str]
    dtypes: NotRequired[list[str]]
    size: NotRequired[int]  # the elements of its largest input
    features: NotRequired[list[str]]
    position: NotRequired[int]  # in a shard: the case's place in the whole run
    # output index, as "3,5" -> backend -> its value there, for each failing backend's worst index
    answers: NotRequired[dict[str, dict[str, str]]]


class Arithmetic(TypedDict):
    """How a backend computes an op in a dtype. What could not be measured is left out."""

    op: str  # matmul, conv or sum
    dtype: str  # of the operands
    operand_bits: NotRequired[int]  # the significant bits that are read of each
    accumulator_bits: NotRequired[int]  # significant bits
    accumulator_wider: NotRequired[bool]  # it has at least that many, and the dtype shows no more
    rounding: NotRequired[str]  # the accumulator's: nearest or truncate
    block: NotRequired[int]  # how many products a matrix unit aligns and adds at once
    block_bits: NotRequired[int]  # the significant bits that they are aligned to
    flushes_subnormals: NotRequired[bool]
    fused: NotRequired[bool]  # a product is added without being rounded first
    repeatable: NotRequired[bool]  # three calls gave the same bits
    batch_invariant: NotRequired[bool]  # a row alone gave the same bits as in a batch


class BackendRecord(TypedDict):
    available: bool
    kind: NotRequired[str]
    device: NotRequired[str]
    driver: NotRequired[str]
    compiler: NotRequired[str]
    versions: NotRequired[dict[str, str]]
    profile: NotRequired[str]
    profile_rules: NotRequired[dict[str, Any]]  # the profile's choices
    features: NotRequired[list[str]]
    lost: NotRequired[dict[str, str]]  # checks and features that it should have, with the reason
    # by `Category`: the rows that fuzzing counted, and left out of the results
    omitted_rows: NotRequired[dict[str, int]]
    notes: NotRequired[list[str]]
    arithmetic: NotRequired[list[Arithmetic]]  # for the ops and dtypes that the cases use
    counters: NotRequired[dict[str, int]]
    # for a counter of distinct things, such as opcodes: which they are, so that shards can merge
    members: NotRequired[dict[str, list[str]]]
    reason: NotRequired[str]
    remedy: NotRequired[str]


class DeviationRecord(TypedDict):
    file: str  # its name, without the folder
    cases: list[str]
    check: str
    reason: str
    limits: str  # in words
    stale: NotRequired[bool]
    selects: NotRequired[str]  # in words
    unmatched: NotRequired[list[str]]  # those of `cases` that match no case of the catalogue
    excuses_anything: NotRequired[bool]


class Platform(TypedDict):
    label: str
    os: NotRequired[str]
    machine: NotRequired[str]
    cpu: NotRequired[str]
    python: NotRequired[str]
    numpy: NotRequired[str]


class Run(TypedDict, total=False):
    kind: str  # catalogue, model, fuzz, sweep or bench
    started: str  # ISO 8601, UTC
    seconds: float
    version: str  # of this project
    catalogue: str  # a digest that changes when the catalogue does
    level: str
    patterns: list[str]
    small: bool
    case_files: list[str]
    shard: list[int]  # [I, N]
    shard_problems: list[str]  # in a merged run: the shards that were missing or repeated
    filters: list[str]  # what had pytest deselect cases, such as "-k sqrt" or "--lf"
    stopped: str  # why it ended before its last case
    interrupted: bool
    suite_faults: int  # exceptions in the suite's own code, which make the exit status 4
    default_backends: bool  # none was named with -b, so one that is absent is no gap
    min_checked: float
    waived: list[str]  # names from the backends' `lost`
    options: dict[str, str]  # given to the adapters with --option
    deviations: bool  # false under --no-deviations
    seed: int  # of `conformance fuzz`
    start: int  # the index of its first graph, if that is not 0
    deviation_files: list[str]
    timeout: float  # this and the next two are present only if they were given
    memory_limit: float  # in GB
    profile: str  # a name or a file


class Benchmark(TypedDict):
    """One timed case on one backend. Times are in seconds."""

    name: str
    backend: str
    status: str  # the times are present only if the answer was right
    reason: NotRequired[str]
    compile: NotRequired[float]
    first_call: NotRequired[float]
    median: NotRequired[float]
    spread: NotRequired[float]  # the interquartile range
    kernel: NotRequired[float]  # the median without transfers, where the backend measures it
    throughput: NotRequired[float]
    unit: NotRequired[str]  # GB/s or GFLOP/s
    speed_vs_numpy: NotRequired[float]
    total: NotRequired[float]  # of all rounds, for the program cache


class Sweep(TypedDict):
    """A unary op over a range of float32 inputs on one backend."""

    op: str
    backend: str
    status: str
    values: int
    wrong: int
    complete: bool
    max_ulp: NotRequired[float]
    worst: NotRequired[Sample]
    curve: list[CurvePoint]  # one point for each sign and binade that has any error
    unexcused: NotRequired[int]  # how many of the wrong values are in no deviation
    worst_unexcused: NotRequired[Sample]
    range: NotRequired[list[str]]  # the least and greatest input; absent for all patterns
    modelled: NotRequired[bool]
    reason: NotRequired[str]  # why it stopped, or never started


class ModelNode(TypedDict):
    name: str
    op: str  # ONNX's name for it
    state: str  # imported, folded or not-imported
    cases: NotRequired[list[str]]
    reason: NotRequired[str]


class ModelWindow(TypedDict):
    """Neighbouring nodes that were checked together."""

    case: str
    nodes: list[int]  # indices into ModelRecord.nodes


class ModelVerdict(TypedDict):
    verdict: str
    wrong: list[int]  # indices into ModelRecord.nodes
    case: NotRequired[str]
    repro: NotRequired[str]
    errors: list[float | None]  # for each node: its largest error over its largest right value


class ModelRecord(TypedDict):
    """The model that `conformance model` checked."""

    name: str
    digest: NotRequired[str]  # of the model's file and its weights
    sizes: dict[str, int]
    inputs: str  # where they came from
    nodes: list[ModelNode]
    windows: list[ModelWindow]
    whole: list[str]  # the ids of the cases that run the whole model
    backends: dict[str, ModelVerdict]


class Results(TypedDict):
    format: int
    complete: bool
    platform: Platform
    backends: dict[str, BackendRecord]
    results: list[Row]
    run: NotRequired[Run]
    cases: NotRequired[dict[str, CaseRecord]]
    deviations: NotRequired[dict[str, DeviationRecord]]
    listings: NotRequired[dict[str, str]]
    benchmarks: NotRequired[list[Benchmark]]
    sweeps: NotRequired[list[Sweep]]
    model: NotRequired[ModelRecord]
