"""Which op each failure is most likely the fault of, from what else failed and what passed."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ..ops import parts_of
from .evidence import CARRIERS, Trial

# Failures of this many ops, all behind one view or cast, are too many for chance.
_MANY_OPS = 6


def blame(failures: Sequence[Trial], trials: Sequence[Trial]) -> dict[Trial, str]:
    """The op at fault for each failure of one check, given all that the backend attempted."""
    simple = [trial for trial in failures if trial.subject]
    direct = _subjects_or_carriers(simple, [trial for trial in trials if trial.subject])
    direct |= {trial: op for trial in simple if (op := trial.proven)}
    guilty = _Guilty(direct, trials)
    blamed = {trial: guilty.deepest_part(op, trial) for trial, op in direct.items()}

    roots = Counter(blamed.values())
    unexplained = []
    for chain in (trial for trial in failures if not trial.subject):
        within = chain.ops.union(*map(parts_of, chain.ops))
        suspects = [op for op in sorted(within) if op in roots and guilty.fails_like(op, chain)]
        if chain.proven:
            blamed[chain] = guilty.deepest_part(chain.proven, chain)
        elif suspects and "failing_parts" not in chain.row:  # else each op was right by itself
            blamed[chain] = max(suspects, key=lambda op: (op in chain.ops, guilty.rate(op, chain)))
        else:
            unexplained.append(chain)
    return blamed | _common_ops(unexplained, [trial for trial in trials if not trial.subject])


def _by_op(trials: Iterable[Trial]) -> defaultdict[str, list[Trial]]:
    index = defaultdict(list)
    for trial in trials:
        for op in trial.ops:
            index[op].append(trial)
    return index


def _subjects_or_carriers(failures: Sequence[Trial], trials: Sequence[Trial]) -> dict[Trial, str]:
    """Blame each case's subject, unless it fails only behind a view or cast that is at fault."""
    failing, tried = _by_op(failures), _by_op(trials)
    # (op, dtype) -> the ops that every one of its failures has
    always: dict[tuple[str, str], frozenset[str]] = {}
    for op, group in failing.items():
        for trial in group:
            always[op, trial.dtype] = always.get((op, trial.dtype), trial.ops) & trial.ops

    rates = {}
    for carrier in sorted(CARRIERS & failing.keys()):
        dtypes = {trial.dtype for trial in failing[carrier]}
        chances = [trial for trial in tried[carrier] if trial.dtype in dtypes]
        victims = {
            t.subject
            for t in failing[carrier]
            if t.subject and carrier in always[t.subject, t.dtype]
        }
        fails_alone = any(t.ops <= {carrier, "contiguous"} for t in failing[carrier])
        most = len(victims) >= max(3, len({trial.subject for trial in chances}) / 2)
        if fails_alone or most or len(victims) >= _MANY_OPS:
            rates[carrier] = len(failing[carrier]) / len(chances)

    blamed = {}
    for trial in failures:
        subject = str(trial.subject)
        suspects = [
            op
            for op in rates
            if op in always[subject, trial.dtype] and len(failing[op]) > len(failing[subject])
        ]
        # A subject that fails only behind one of several faulty carriers is still not at fault.
        if not suspects and all(t.ops & rates.keys() - {subject} for t in failing[subject]):
            suspects = [op for op in rates if op in trial.ops]
        blamed[trial] = max(suspects, key=rates.__getitem__, default=subject)
    return blamed


class _Guilty:
    """The ops that fail in cases of their own."""

    def __init__(self, blamed: dict[Trial, str], trials: Sequence[Trial]) -> None:
        self._dtypes: defaultdict[str, set[frozenset[str]]] = defaultdict(set)
        self._variants: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._failed = Counter((op, trial.dtype) for trial, op in blamed.items())
        self._tried = Counter((op, t.dtype) for t in trials if t.subject for op in t.ops)
        for trial, op in blamed.items():
            self._dtypes[op].add(trial.dtypes if op == "cast" else frozenset([trial.dtype]))
            self._variants[op, trial.dtype].add(trial.variant)

    def fails_like(self, op: str, trial: Trial) -> bool:
        """Whether the op fails on dtypes that the trial computes in."""
        return any(dtypes <= _working_dtypes(trial) for dtypes in self._dtypes.get(op, ()))

    def rate(self, op: str, trial: Trial) -> float:
        """The share of its cases that the op fails, in the trial's dtype where that is worst."""
        return max(self._failed[op, d] / max(self._tried[op, d], 1) for d in _working_dtypes(trial))

    def deepest_part(self, op: str, trial: Trial) -> str:
        """The most primitive part of the op whose failures can explain this one, else the op."""
        suspects = [part for part in sorted(parts_of(op)) if self._explains(part, trial)]
        primitive = [part for part in suspects if parts_of(part).isdisjoint(suspects)]
        return max(primitive, key=lambda part: self.rate(part, trial), default=op)

    def _explains(self, part: str, trial: Trial) -> bool:
        if not self.fails_like(part, trial):
            return False
        # A part that is wrong only for NaN, say, is no reason for wrong answers to large inputs.
        variants = {v for d in _working_dtypes(trial) for v in self._variants.get((part, d), ())}
        return (
            trial.check != "value"
            or not variants.isdisjoint({trial.variant, "ordinary"})
            or self.rate(part, trial) >= 0.5
        )


def _working_dtypes(trial: Trial) -> frozenset[str]:
    is_half = not trial.dtypes.isdisjoint(("float16", "bfloat16"))
    return trial.dtypes | {"float32"} if is_half else trial.dtypes


def _common_ops(failures: Sequence[Trial], chains: Sequence[Trial]) -> dict[Trial, str]:
    """For chains whose ops all pass alone: the ops that best tell them from chains that pass."""
    blamed: dict[Trial, str] = {}
    passing = _by_op(trial for trial in chains if not trial.failed)
    while failing := _by_op(trial for trial in failures if trial not in blamed):
        scores = {}
        for op, group in sorted(failing.items()):
            dtypes = {trial.dtype for trial in group}
            passes = sum(trial.dtype in dtypes for trial in passing[op])
            named = sum(op in trial.named_op for trial in group)
            # An op is suspect if it is in many failing chains and few passing ones.
            scores[op] = (len(group) + named) / math.sqrt(len(group) + passes)
        op = max(scores, key=scores.__getitem__)
        blamed |= dict.fromkeys(failing[op], op)
    return blamed
