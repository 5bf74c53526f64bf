"""An SVG badge for a backend.

Its counts are those of the catalogue. A model or fuzzing can turn it red, and never green.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from conformance.results import UNCHECKED, Status
from conformance.support.errors import ExitStatus
from conformance.support.text import counted

from . import overview
from .history import Platform
from .standing import Standing
from .templating import render_template
from .text import short_line

_RED = "#c0212f"
_VIOLET = "#6547c4"
_AMBER = "#96590a"
_GREY = "#5a6473"
_BLUE = "#2456d6"
_GREEN = "#157347"
_BEST_FIRST = (_GREEN, _BLUE, _GREY, _AMBER, _VIOLET, _RED)
_ENOUGH = 0.9  # the share of a level's cases that a green badge needs


class _Badge(NamedTuple):
    label: str
    message: str
    colour: str
    faults: int  # failures and regressions
    passing: float  # a share of the catalogue's cases
    is_present: bool  # a platform that simply lacks the backend is not its worst


def render(backend: str, platforms: Sequence[Platform]) -> str:
    """The badge of one platform, or of the worst of several where the backend is available."""
    badges = [_badge(backend, platform) for platform in platforms]
    present = [badge for badge in badges if badge.is_present]
    worst = max(
        present or badges, key=lambda b: (_BEST_FIRST.index(b.colour), b.faults, -b.passing)
    )
    message = worst.message + f" (worst of {len(present)} platforms)" * (len(present) > 1)
    return render_template(
        "badge.svg",
        label=worst.label,
        message=message,
        colour=worst.colour,
        label_width=_width(worst.label),
        message_width=_width(message),
    )


def _badge(backend: str, platform: Platform) -> _Badge:
    standings = [each.backends[backend] for each in platform.series if backend in each.backends]
    catalogue = platform.catalogue.backends.get(backend)
    about = [overview.kind(standings[0].record), standings[0].profile]
    about = [short_line(word, 40) for word in about if word]
    label = short_line(backend, 60) + (f" ({', '.join(about)})" if about else "")

    facts = _facts(catalogue) if catalogue else ["catalogue not run"]
    colour = _colour(catalogue) if catalogue else _GREY
    for kind, where in (("model", "in models"), ("fuzz", "in fuzzing")):
        others = [
            each.backends.get(backend) for each in platform.others if each.subject.kind == kind
        ]
        if count := sum(each.runs_at_fault().total() for each in others if each):
            facts.append(f"{count:,} failing {where}")
            colour = _RED
    faults = sum(each.failures + len(each.regressions) for each in standings)
    counts = catalogue.counts if catalogue else {}
    passing = counts.get(Status.PASS, 0) / max(sum(counts.values()), 1)
    is_present = bool(faults or (catalogue and catalogue.present))
    return _Badge(label, " · ".join(facts), colour, faults, passing, is_present)


def _facts(standing: Standing) -> list[str]:
    counts = standing.counts
    parts = [f"{standing.failures:,} failing"] if standing.failures else []
    shown = (Status.PASS, Status.KNOWN, UNCHECKED, Status.COMPILED)
    parts += [f"{counts[each]:,} {each}" for each in shown if each in counts]
    if parts:
        facts = [f"{', '.join(parts)} of {counted(len(standing.outcomes), 'case')}"]
    else:
        facts = ["nothing checked" if standing.record["available"] else "unavailable"]
    if standing.regressions:
        facts.append(counted(len(standing.regressions), "regression"))
    if parts:
        verdict = standing.headline
        facts += [verdict.title.lower()] * (verdict.status == Status.NOT_RUN)
        if verdict.status != Status.NOT_RUN and (lost := standing.record.get("lost")):
            facts.append(short_line(f"without {', '.join(lost)}", 60))
        facts.append(short_line(standing.scope, 120))
    return facts


def _colour(standing: Standing) -> str:
    counts = standing.counts
    if standing.failures or standing.regressions:
        return _RED
    if not standing.present:
        return _GREY
    if standing.conclusion.status != ExitStatus.CONFORMS:
        return _VIOLET
    if Status.KNOWN in counts or UNCHECKED in counts:
        return _AMBER
    for status, colour in ((Status.PASS, _GREEN), (Status.COMPILED, _BLUE)):
        if standing.whole and counts.get(status, 0) >= _ENOUGH * len(standing.outcomes):
            return colour
    return _GREY


def _width(text: str) -> int:
    """About the width in pixels of 11px Verdana. The badge fits the text to it exactly."""

    def of(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in ("W", "F") or letter in "mwMW":
            return 10.5
        return 4 if letter in " ,.:()-·fijlrt" else 6.8

    return round(sum(map(of, text)))
