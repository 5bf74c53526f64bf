"""One run of the standard level, and one of the fuzzer, that note what each graph reaches."""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from conformance.fuzz.graphs import Generator
from conformance.results import Status, shown_status
from conformance.run.catalogue import select
from conformance.support.discovery import find_backend
from conformance.worker import Worker

ADAPTERS = Path(__file__).with_name("mutated.py")
FUZZ_SEED = 1
FUZZED = 300  # graphs: about what two cores check in a minute
_FUZZ = ["fuzz", f"--seed={FUZZ_SEED}", f"--count={FUZZED}", "--shrink-time=0.1", "--timeout=20"]


@dataclass(eq=False)
class Reach:
    """What one graph reaches."""

    cases: list = field(default_factory=list)  # those that could still fail: they do not already
    seconds: float = 0.0
    differed: set = field(default_factory=set)  # sites at which a change makes a difference
    evaluated: set = field(default_factory=set)  # the other sites that were met
    fired: set = field(default_factory=set)  # rules
    offered: set = field(default_factory=set)  # rules that some graph of the run could have fired


def survey(name, folder):
    """A `Reach` for each graph. Only the cases that the folder does not hold yet are run."""
    folder = folder / name
    if not any(_rows(folder)):
        _run(_FUZZ if name == "fuzz" else ["run"], folder)
    elif name != "fuzz" and (new := _new_cases(folder)):
        _run(["run", *new], folder)
    reaches = defaultdict(Reach)
    for line in _lines(folder):
        reach = reaches[line.pop("graph")]
        reach.seconds += line.pop("seconds")
        for key, names in line.items():
            getattr(reach, key).update(map(sys.intern, names))
    ids = {row["case"] for row in _rows(folder) if shown_status(row) in (Status.PASS, Status.KNOWN)}
    for case in _fuzzed(ids) if name == "fuzz" else select().cases:
        if case.id in ids:
            reaches[case.graph.digest].cases.append(case)
    return list(reaches.values())


def _new_cases(folder):
    """The ids that the folder does not hold, or holds with another graph."""
    statuses = {row["case"]: row["status"] for row in _rows(folder)}
    graphs = {line["graph"] for line in _lines(folder)}
    offered = (case for case in select().cases if statuses.get(case.id) != Status.UNSUPPORTED)
    return [
        case.id for case in offered if case.id not in statuses or case.graph.digest not in graphs
    ]


def _lines(folder):
    for file in folder.glob("*.jsonl"):
        yield from map(json.loads, file.read_text("utf-8").splitlines())


def _run(arguments, folder):
    folder.mkdir(parents=True, exist_ok=True)
    out = tempfile.mkdtemp(dir=folder)
    command = [sys.executable, "-m", "conformance", *arguments, "-b", f"{ADAPTERS}:Surveyed"]
    run = subprocess.run([*command, "--out", out], env=os.environ | {"SURVEY": str(folder)})
    if run.returncode not in (0, 1):
        sys.exit(f"the survey ended with status {run.returncode}")


def _rows(folder):
    for file in folder.glob("*/results.json"):
        yield from json.loads(file.read_text("utf-8"))["results"]


def _fuzzed(ids):
    with Worker(find_backend("tinygrad:CPU")) as worker:
        generator = Generator(worker.probe(), FUZZ_SEED)
    indices = sorted(int(case_id.rpartition("-")[2]) for case_id in ids)
    return [generator.case(index) for index in indices]
