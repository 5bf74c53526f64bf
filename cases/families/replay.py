"""Graphs that a backend captures once and replays, as a JIT or a command buffer does.

A JIT usually runs its first call plainly and captures its second, so the cases about arguments and
state make five or more.
"""

from collections.abc import Iterator, Mapping

from conformance import Call, Case, Graph, Level, Result, op

from ..kit.shorthand import (
    add,
    carrying_state,
    case,
    flipped,
    inputs,
    multiply,
    part,
    replayed,
    small,
    standard_if,
    stored,
    subtract,
    total,
    transposed,
)
from . import stateful

_CALLS = 6
_NEW_DATA = [Call()] * 5


def cases() -> Iterator[Case]:
    yield from _arguments()
    yield from _state()


def _fed_back(sources: Mapping[int, int], first: int = 1, age: int = 1) -> list[Call]:
    """From call `first` on, each input in `sources` is that result of the call `age` before."""
    return [
        Call(reuse={i: Result(number - age, at) for i, at in sources.items() if number >= first})
        for number in range(_CALLS)
    ]


def _arguments() -> Iterator[Case]:
    a, b = inputs("int32", (17, 17), (17, 17))
    middle = stored(add(transposed(a), b))
    programs = {
        "add": [add(a, b)],
        "flip": [add(flipped(a), b)],
        "sum": [subtract(b, total(a, 0))],
        "contiguous": [add(stored(add(flipped(a), b)), a)],  # reads `a` again in its last kernel
        "transpose": [middle, subtract(flipped(middle), a)],
        "slice": [add(stored(part(a, (4, 5))), b)],  # a view into an argument
        "bitcast": [add(op("cast", stored(op("bitcast", a, dtype="uint32")), dtype="int32"), b)],
    }
    twice = Call(reuse={1: 0})
    patterns = {
        "new-data": _NEW_DATA,
        "fed-back": _fed_back({0: 0}),
        "fed-back-second": _fed_back({1: 0}),
        "fed-back-late": _fed_back({0: 0}, first=3),
        "fed-back-older": _fed_back({0: 0}, first=2, age=2),
        "one-buffer-twice": [twice] * 5,
        "one-buffer-twice-early": [twice, twice, *_NEW_DATA[:3]],
        "one-buffer-twice-late": [*_NEW_DATA[:3], twice, Call()],
    }
    for name, outputs in programs.items():
        graph = Graph(outputs, replay=True)
        for pattern, calls in patterns.items():
            level = standard_if(
                name == "flip" or pattern in ("new-data", "fed-back", "fed-back-second")
            )
            if name == "flip":
                level = "smoke" if pattern in ("new-data", "fed-back") else "quick"
            yield case(f"replay/{name}/int32/{pattern}", graph, small, calls, level)
    graph = Graph(programs["transpose"], replay=True)
    yield case("replay/transpose/int32/fed-back-crossed", graph, small, _fed_back({0: 1, 1: 0}))

    many = inputs("float32", *[(9,)] * 6)
    weighted = many[0]
    for x in many[1:]:
        weighted = add(multiply(weighted, 4), x)
    yield case("replay/add/float32/six-arguments", Graph(weighted, replay=True), small, _NEW_DATA)
    graph = Graph([a, add(a, b)], replay=True)
    yield case("replay/add/int32/input-returned", graph, calls=_fed_back({1: 0}))
    for seed in range(8):
        graph = Graph(stateful.tangle(seed), replay=True)
        level = standard_if(seed < 3)
        yield case(f"replay/add/int32/lifetimes{seed}", graph, calls=_NEW_DATA, level=level)
    long = a
    for _ in range(40):  # more kernels than a backend is likely to put in one batch
        long = stored(add(flipped(long), b))
    yield case("replay/add/int32/40-kernels", Graph(long, replay=True), small, _fed_back({0: 0}))


def _state() -> Iterator[Case]:
    for name, graph in stateful.steps():
        calls = carrying_state(graph, [{}] * _CALLS)
        level: Level = "smoke" if name.endswith("optimiser") else "quick"
        yield case(f"replay/{name}", replayed(graph), calls=calls, level=level)
        restarted = [*calls[:3], Call(), *calls[4:]]  # on a new buffer, after the capture
        yield case(f"replay/{name}-restarted", replayed(graph), calls=restarted)
