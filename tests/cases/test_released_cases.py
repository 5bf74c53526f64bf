"""A released case id keeps its graph and inputs for good, whatever is added beside it.

At a release, `python tests/cases/test_released_cases.py` pins the cases that are new.
"""

import hashlib
import lzma
from pathlib import Path

from conformance.run.catalogue import select

PINS = Path(__file__).with_name("released.txt.xz")  # an id and its digest on each line


def digest(case):
    hasher = hashlib.sha256(case.graph.digest.encode())
    for array in case.arrays():
        hasher.update(array.tobytes())
    return hasher.hexdigest()[:8]


def read_pins():
    return dict(line.split() for line in lzma.decompress(PINS.read_bytes()).decode().splitlines())


def test_every_released_case_has_the_same_graph_and_inputs():
    pins, cases = read_pins(), {case.id: case for case in select(level="full").cases}
    assert len(pins) >= 25_609
    assert [name for name in pins if name not in cases] == []
    assert [name for name, pin in pins.items() if digest(cases[name]) != pin] == []


if __name__ == "__main__":
    pins = {case.id: digest(case) for case in select(level="full").cases} | read_pins()
    PINS.write_bytes(lzma.compress("".join(f"{k} {v}\n" for k, v in pins.items()).encode()))
