"""Faults that belong to no one op: they follow a dtype, a size, a layout or a message."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from .evidence import SUBNORMAL, Trial

# How many ops must fail independently before a common cause is likelier than a fault in each.
_OPS_WITH_ONE_MESSAGE = 4
_OPS_WITH_WRONG_VALUES = 8

_Scope = tuple[str, str]  # a dtype and a trait; "" is any


@dataclass(frozen=True)
class Spread:
    failures: list[Trial]
    trait: str


def find_spread(blamed: Mapping[Trial, str], trials: Sequence[Trial]) -> Spread | None:
    """The failures of one check that share a cause wider than the op each was blamed on."""
    own = [trial for trial, op in blamed.items() if trial.subject == op]
    if not own:
        return None
    if own[0].check != "value":
        return _one_message(own, blamed, trials)
    return _nearly_every_op(own, blamed, trials) or _flushing(own, blamed)


def _ops(trials: Iterable[Trial]) -> int:
    return len({trial.subject for trial in trials})


def _one_message(
    own: Sequence[Trial], blamed: Mapping[Trial, str], trials: Sequence[Trial]
) -> Spread | None:
    by_complaint = defaultdict(list)
    for trial in own:
        by_complaint[trial.complaint].append(trial)
    complaint = max(by_complaint, key=lambda text: _ops(by_complaint[text]))
    if _ops(by_complaint[complaint]) < _OPS_WITH_ONE_MESSAGE:
        return None
    failures = [trial for trial in blamed if trial.complaint == complaint]
    dtypes = {trial.dtype for trial in failures}
    others = [t for t in trials if t.dtype in dtypes and not t.failed]
    shared = frozenset.intersection(*(trial.traits for trial in by_complaint[complaint]))
    passes = {trait: sum(trait in t.traits for t in others) for trait in sorted(shared)}
    telling = [trait for trait, count in passes.items() if count < min(len(failures), len(others))]
    return Spread(failures, min(telling, key=passes.__getitem__, default=""))


def _scopes(trial: Trial) -> Iterator[_Scope]:
    for dtype in ("", trial.dtype):
        for trait in ("", *trial.traits):
            yield dtype, trait


def _nearly_every_op(
    own: Sequence[Trial], blamed: Mapping[Trial, str], trials: Sequence[Trial]
) -> Spread | None:
    if _ops(own) < _OPS_WITH_WRONG_VALUES:
        return None
    roots = set(own)
    inside: defaultdict[_Scope, list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.subject:
            for scope in _scopes(trial):
                inside[scope].append(trial)

    scores = {}
    for scope, tried in sorted(inside.items()):
        failed = [trial for trial in tried if trial in blamed]
        if (
            _ops(trial for trial in failed if trial in roots) >= _OPS_WITH_WRONG_VALUES
            and _ops(failed) >= 0.75 * _ops(tried)
            and len(failed) >= 0.5 * len(tried)
        ):
            scores[scope] = len(failed) ** 2 / len(tried)  # as many as can be, with few passes
    if not scores:
        return None
    best = max(scores, key=scores.__getitem__)
    return _with_users([t for t in blamed if best in _scopes(t)], blamed, best[1])


def _flushing(own: Sequence[Trial], blamed: Mapping[Trial, str]) -> Spread | None:
    """Flushed subnormals show in too few ops for the rule above, but plain arithmetic tells."""
    affected = [trial for trial in own if SUBNORMAL in trial.traits]
    arithmetic = [trial for trial in affected if trial.subject in ("add", "multiply")]
    dtypes = {trial.dtype for trial in arithmetic}
    if _ops(trial for trial in affected if trial.dtype in dtypes) < _OPS_WITH_ONE_MESSAGE:
        return None
    failures = [t for t in blamed if SUBNORMAL in t.traits and t.dtypes & dtypes]
    return _with_users(failures, blamed, SUBNORMAL)


def _with_users(failures: list[Trial], blamed: Mapping[Trial, str], trait: str) -> Spread:
    """Add the chains that were blamed on an op whose own failures these explain most of.

    An op's own failure without the trait stays apart, since it is probably another fault.
    """
    taken = set(failures)
    inside = Counter(blamed[trial] for trial in failures if trial.subject == blamed[trial])
    total = Counter(op for trial, op in blamed.items() if trial.subject == op)
    explained = {op for op, count in inside.items() if count >= total[op] / 2}
    users = {trial for trial, op in blamed.items() if op in explained and not trial.subject}
    return Spread([trial for trial in blamed if trial in taken or trial in users], trait)
