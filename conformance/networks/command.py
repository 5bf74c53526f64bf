"""The steps of `conformance model`, and what it prints."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..numerics.display import counted
from ..onnx.importer import inputs
from ..onnx.importer.model_file import load
from ..onnx.importer.network import Network, Step, import_model
from ..results import ModelRecord, Results, Run
from ..run.options import Options
from ..run.report import Conclusion, conclude
from ..run.session import Session
from ..support.console import Console, near
from ..support.errors import ExitStatus, UsageError
from ..support.privacy import public_path
from . import checking, saving
from .plan import Plan, plan

CASES_FILE = "model_cases.py"
_REASONS_SHOWN = 10
_PROGRESS_INTERVAL = 5  # seconds


def read_network(
    path: Path,
    inputs_file: Path | None,
    sizes: Mapping[str, int],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[Network, dict[str, int]]:
    """The imported model, and the lengths of its named dimensions. Raises UsageError."""
    model = load(path)
    arrays, sizes = inputs.read(model, inputs_file) if inputs_file else inputs.make_up(model, sizes)
    return import_model(model, arrays, sizes, progress), sizes


def examine(
    path: Path,
    inputs_file: Path | None,
    sizes: Mapping[str, int],
    save: Path | None,
    options: Options,
) -> ExitStatus:
    console, out = Console(), Path(options.out or ".")
    recorded = options.recorded | Run(
        patterns=["model"], case_files=[public_path(out / CASES_FILE)]
    )
    with Session(replace(options, recorded=recorded)) as session:
        network, lengths = read_network(path, inputs_file, sizes, _progress(console))
        cases = plan(network)
        record = _record(path, inputs_file, lengths, network, cases)
        _describe(console, record, network.steps)
        _write(out / CASES_FILE, saving.with_weights(out, path, inputs_file, sizes))
        if save and cases.nodes:
            source, count = saving.signatures(cases)
            _write(save, source)
            console.say(f"Saved {counted(count, 'signature')} in {near(save)}.")

        found = {name: checking.Examination(network, cases) for name in session.backends}
        session.begin(len(cases.pieces) * len(found))
        interrupted = False
        try:
            checking.check(session, network, cases, found)
        except KeyboardInterrupt:
            interrupted = True
        session.terminal.stop()

        results = session.results()
        record["backends"] = {name: each.verdict(results["run"]) for name, each in found.items()}
        results["model"] = record
        _answer(console, record)
        return session.finish(results, interrupted, _conclusion(results, network.steps, options))


def _progress(console: Console) -> Callable[[int, int], None]:
    shown = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > _PROGRESS_INTERVAL:
            shown = time.monotonic()
            console.say((f"Computing the reference: {done:,} of {total:,} nodes", "dim"))

    return show


def _write(path: Path, source: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _record(
    path: Path, inputs_file: Path | None, sizes: dict[str, int], network: Network, cases: Plan
) -> ModelRecord:
    return ModelRecord(
        name=path.name,
        sizes=sizes,
        inputs=inputs_file.name if inputs_file else "made up",
        nodes=checking.node_records(network, cases),
        windows=[{"case": piece.case.id, "nodes": list(piece.nodes)} for piece in cases.windows],
        whole=[piece.case.id for piece in cases.whole],
        backends={},
    )


def _describe(console: Console, record: ModelRecord, steps: Sequence[Step]) -> None:
    states = Counter(step.state for step in steps)
    console.say(
        (record["name"], "bold"),
        f": {counted(len(steps), 'node')}, of which {states['imported']:,} imported, "
        f"{states['folded']:,} folded and {states['not-imported']:,} not imported",
    )
    sizes = "".join(f", {name}={length}" for name, length in record["sizes"].items())
    console.say(f"Inputs: {record['inputs']}{sizes}")
    alike: dict[tuple[str, str], list[str]] = {}
    for step in steps:
        if step.state == "not-imported":
            alike.setdefault((step.op, step.reason), []).append(step.name)
    for (op, reason), names in list(alike.items())[:_REASONS_SHOWN]:
        more = f" and {len(names) - 1:,} more" * (len(names) > 1)
        console.say(("Not imported: ", "yellow"), f"{names[0]}{more} ({op}): {reason}")
    if len(alike) > _REASONS_SHOWN:
        console.say("The report names the other nodes that were not imported.")


def _answer(console: Console, record: ModelRecord) -> None:
    for name, verdict in record["backends"].items():
        console.say("")
        console.say((f"{name}: {verdict['verdict']}", "bold red" if "case" in verdict else "bold"))
        if "repro" in verdict:
            console.say((f"  {verdict['repro']}", "cyan"))


def _conclusion(results: Results, steps: Sequence[Step], options: Options) -> Conclusion:
    status, sentence = conclude(results, options.named)
    if left := sum(step.state == "not-imported" for step in steps):
        sentence += f" Not imported, and so not checked: {counted(left, 'node')}."
    return Conclusion(status, sentence)
