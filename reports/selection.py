"""What a run was asked to check, and whether one run was asked all that another was."""

import hashlib
import json
import re
from typing import NamedTuple

from conformance.results import ModelRecord, Results, narrowings
from conformance.support.text import cut

_LEVELS = ("smoke", "quick", "standard", "full")  # each includes those before it
_FUZZED_CASE = re.compile(r"seed(\d{1,30})-(\d{1,30})$")  # its seed and its index
_TITLES = {"fuzz": "fuzzing", "sweep": "sweeps", "bench": "benchmarks"}
_GRAPH_COUNTER = "graphs "  # and a status


class Subject(NamedTuple):
    """What a run checked: the catalogue, one model, or random graphs."""

    kind: str
    title: str
    identity: str = ""  # tells apart two models of one name


CATALOGUE = Subject("catalogue", "the catalogue")


def subject(results: Results) -> Subject:
    if model := results.get("model"):
        sizes = "".join(f", {name} = {size:,}" for name, size in model["sizes"].items())
        identity = json.dumps([_structure(model), model.get("digest")])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
        return Subject("model", f"the model {model['name']}{sizes}", digest)
    kind = results["run"]["kind"]
    return Subject(kind, _TITLES[kind]) if kind in _TITLES else CATALOGUE


def have_one_subject(old: Results, new: Results) -> bool:
    """A model that has no digest is taken for any other of its name and structure."""
    return subject(old).title == subject(new).title and not are_different_models(old, new)


def are_different_models(old: Results, new: Results) -> bool:
    if "model" not in old or "model" not in new:
        return False
    digests = {each["model"].get("digest") for each in (old, new)} - {None}
    return len(digests) > 1 or _structure(old["model"]) != _structure(new["model"])


def _structure(model: ModelRecord) -> list[tuple[str, str]]:
    return [(node["name"], node["op"]) for node in model["nodes"]]


def scope(results: Results) -> str:
    """Which cases the run selected, as in "smoke level, only unary/exp"."""
    run = results["run"]
    if "model" in results:
        return subject(results).title
    if "seed" in run:
        return f"fuzzing from seed {run['seed']}"
    level = [f"{run['level']} level"] if "level" in run else []
    chosen = run | {"shard_problems": []}  # what went wrong has notices of its own
    chosen.pop("stopped", None)
    return ", ".join(level + [cut(words, 80) for words in narrowings(chosen)])


def is_whole_level(results: Results) -> bool:
    """Whether it ran every case of a level of the catalogue."""
    run = results["run"]
    return "level" in run and results["complete"] and not narrowings(run)


def covers(results: Results, other: Results) -> bool:
    """Whether it ran all that the other asked for, so that a case which it lacks does not exist."""
    run, asked = results["run"], other["run"]
    if not have_one_subject(results, other) or run["kind"] == "fuzz" or not results["complete"]:
        return False
    if not set(asked.get("case_files", ())) <= set(run.get("case_files", ())):
        return run["kind"] == "model"  # whose file of cases is in each run's own folder
    if is_whole_level(results) and _rank(results) >= _rank(other):
        return True
    # What --lf selects depends on the run before, so equal filters prove nothing.
    keys = ("level", "patterns", "small", "shard")
    return not run.get("filters") and all(run.get(key) == asked.get(key) for key in keys)


def _rank(results: Results) -> int:
    level = results["run"].get("level")
    return _LEVELS.index(level) if level in _LEVELS else -1


def fuzzed_graphs(results: Results, backend: str) -> dict[str, int]:
    """How many graphs had each status. A fuzzing run keeps the rows of only some of them."""
    counters = results["backends"][backend].get("counters", {})
    return {
        name.removeprefix(_GRAPH_COUNTER): count
        for name, count in counters.items()
        if name.startswith(_GRAPH_COUNTER)
    }


def fuzzed_again(results: Results, backend: str, case: str) -> bool:
    """Whether a fuzzing run tried the graph that an earlier find was shrunk from."""
    run, found = results["run"], _FUZZED_CASE.search(case)
    if not found or int(found[1]) != run.get("seed") or not results["complete"]:
        return False
    return 0 <= int(found[2]) - run.get("start", 0) < sum(fuzzed_graphs(results, backend).values())
