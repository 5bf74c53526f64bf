"""The steps of `conformance model`, and what it prints."""

import time
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..graph.graph import Graph
from ..onnx.importer.network import Network, Step
from ..ops import tensor_constant
from ..results import ModelNode, ModelRecord, Run
from ..run.arguments import cores
from ..run.backend import OpenBackend
from ..run.options import Options
from ..run.pool import process_pool
from ..run.session import Session
from ..support.cache import digest, digest_files
from ..support.console import Console, near
from ..support.errors import ExitStatus
from ..support.privacy import public_path
from ..support.text import counted, one_line
from . import saving
from .cases import CaseMaker
from .checking import ModelCheck, the_session
from .parts import Plan, Planner
from .reading import Progress, Reading, read_model

_REASONS_SHOWN = 10
_PROGRESS_INTERVAL = 5  # seconds
_CASES_PER_JOB = 100  # fewer do not repay starting another process and its backends


def check_model(
    path: Path,
    inputs_file: Path | None,
    sizes: Mapping[str, int],
    save: Path | None,
    options: Options,
) -> ExitStatus:
    console = Console()
    cases_file = saving.CasesFile(Path(options.out or "."), path, inputs_file, sizes)
    recorded = options.recorded | Run(patterns=["model"], case_files=[public_path(cases_file.path)])
    with Session(replace(options, recorded=recorded)) as session:
        reading = read_model(path, inputs_file, sizes, _progress(console))
        started = [backend for backend in session.backends.values() if backend.checker]
        one_output_too = any("outputs" not in each.record["features"] for each in started)
        plan = Planner(reading.network).plan(one_output_too)
        constant_weights = all(map(_takes_constant_tensors, started))
        maker = CaseMaker(reading, constant_weights, for_onnx=any(map(_takes_onnx, started)))

        record = _record(path, inputs_file, reading, plan)
        _describe(console, record, reading.network.steps)
        cases_file.write(constant_weights)
        if save and plan.nodes:
            count = saving.save_signatures(save, reading, plan)
            console.say(f"Saved {counted(count, 'signature')} in {near(save)}.")

        jobs = _jobs(console, session, maker, plan)
        check, interrupted = ModelCheck(session, reading, maker, plan), False
        session.begin(len(plan.parts) * len(session.backends))
        try:
            with process_pool(session, jobs, the_session) as submit:
                check.run(submit, jobs)
            session.measure_arithmetic()
        except KeyboardInterrupt:
            interrupted = True
        session.terminal.stop()

        if spans := {found.span.id: found.span for found in check.findings.values() if found.span}:
            ends = [(span.nodes[0], span.nodes[-1]) for span in spans.values()]
            cases_file.write(constant_weights, list(dict.fromkeys(ends)))
            record["windows"] += [{"case": x.id, "nodes": list(x.nodes)} for x in spans.values()]
        results = session.results()
        for name, found in check.findings.items():
            given = _what_was_given(session.backends[name], constant_weights)
            record["backends"][name] = found.verdict(results["run"], given)
        results["model"] = record
        _answer(console, record)
        return session.finish(results, interrupted)


def _takes_onnx(backend: OpenBackend) -> bool:
    return bool(backend.checker and backend.checker.capabilities.takes_onnx)


def _takes_constant_tensors(backend: OpenBackend) -> bool:
    """A backend may claim the op and yet decline it, so it is given one."""
    execution = backend.worker.run(Graph(tensor_constant(np.ones((2, 2), np.float32))), [])
    return execution.unsupported is None and not execution.findings


def _what_was_given(backend: OpenBackend, constant_weights: bool) -> str:
    if not backend.checker:
        return ""
    if _takes_onnx(backend):
        return "It was given the file itself, and nodes cut from it."
    weights = "constants" if constant_weights else "inputs, since a backend lacks tensor_constant"
    return f"It was given this project's graphs of the nodes, with the weights as {weights}."


def _jobs(console: Console, session: Session, maker: CaseMaker, plan: Plan) -> int:
    options = session.options
    usual = 1 if options.in_process else min(cores(), len(plan.parts) // _CASES_PER_JOB)
    cases = [maker.case(part) for part in plan.nodes[:_CASES_PER_JOB]]
    jobs, why_fewer = session.processes_allowed(max(1, options.jobs or usual), cases)
    if why_fewer:
        console.say(f"{why_fewer}, so the run uses -j {jobs}.")
    return jobs


def _progress(console: Console) -> Progress:
    shown = time.monotonic()

    def show(so_far: Network) -> None:
        nonlocal shown
        if time.monotonic() - shown > _PROGRESS_INTERVAL:
            shown = time.monotonic()
            console.say((f"Computing the reference: node {len(so_far.steps):,}", "dim"))

    return show


def _record(path: Path, inputs_file: Path | None, reading: Reading, plan: Plan) -> ModelRecord:
    steps = reading.network.steps
    nodes = [ModelNode(name=step.name, op=step.op, state=step.state) for step in steps]
    for node, step in zip(nodes, steps, strict=True):
        if step.reason:
            node["reason"] = step.reason
    for part in plan.nodes:
        nodes[part.nodes[0]].setdefault("cases", []).append(part.id)
    # The weights may be in other files.
    weights = [zlib.crc32(x.tobytes()) for x in reading.network.model.initializers.values()]
    return ModelRecord(
        name=path.name,
        digest=digest(digest_files([path]), weights)[:12],
        sizes=reading.sizes,
        inputs=inputs_file.name if inputs_file else "made up",
        nodes=nodes,
        windows=[{"case": part.id, "nodes": list(part.nodes)} for part in plan.windows],
        whole=[part.id for part in plan.whole],
        backends={},
    )


def _describe(console: Console, record: ModelRecord, steps: Sequence[Step]) -> None:
    states = Counter(step.state for step in steps)
    console.say(
        (one_line(record["name"]), "bold"),
        f": {counted(len(steps), 'node')}, of which {states['imported']:,} imported, "
        f"{states['folded']:,} folded and {states['not-imported']:,} not imported",
    )
    sizes = "".join(f", {name}={length}" for name, length in record["sizes"].items())
    console.say(one_line(f"Inputs: {record['inputs']}{sizes}"))
    alike: dict[tuple[str, str, str], list[str]] = {}
    for step in sorted(steps, key=lambda step: (step.state == "folded", step.is_consequence)):
        if step.reason:
            lead = "Followed: " if step.state == "folded" else "Not imported: "
            alike.setdefault((lead, step.op, step.reason), []).append(step.name)
    for (lead, operator, reason), names in list(alike.items())[:_REASONS_SHOWN]:
        more = f" and {len(names) - 1:,} more" * (len(names) > 1)
        console.say((lead, "yellow"), one_line(f"{names[0]}{more} ({operator}): {reason}"))
    if len(alike) > _REASONS_SHOWN:
        console.say("The report names the others.")


def _answer(console: Console, record: ModelRecord) -> None:
    for name, verdict in record["backends"].items():
        console.say("")
        console.say((f"{name}: {verdict['verdict']}", "bold red" if "case" in verdict else "bold"))
        if "repro" in verdict:
            console.say((f"  {verdict['repro']}", "cyan"))
