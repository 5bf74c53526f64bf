"""An SVG badge for a backend."""

import unicodedata
from collections.abc import Sequence

from conformance.results import UNCHECKED, Status

from . import overview
from .history import Standing
from .templating import render_template
from .text import one_line, plural

_RED = "#c0212f"
_VIOLET = "#6547c4"
_AMBER = "#96590a"
_GREY = "#5a6473"
_BLUE = "#2456d6"
_GREEN = "#157347"
_WORST_FIRST = (_RED, _VIOLET, _AMBER, _GREY, _BLUE, _GREEN)
_ENOUGH = 0.9  # the share of a level's cases that a green badge needs


def render(backend: str, standings: Sequence[Standing]) -> str:
    """The badge of one platform, or of the worst of several where the backend is available."""
    present = [each for each in standings if each.present or each.regressions] or standings
    worst = max(present, key=_badness)
    message = _message(worst)
    if len(present) > 1 and (worst.present or worst.regressions):
        message += f" (worst of {len(present)} platforms)"
    about = [overview.kind(worst.record), worst.record.get("profile", "")]
    about = [one_line(word, 20) for word in about if word]
    label = one_line(backend, 40) + (f" ({', '.join(about)})" if about else "")
    return render_template(
        "badge.svg",
        label=label,
        message=message,
        colour=_colour(worst),
        label_width=_width(label),
        message_width=_width(message),
    )


def _badness(standing: Standing) -> tuple[int, int, int, float]:
    passed = standing.counts.get(Status.PASS, 0) / max(len(standing.outcomes), 1)
    rank = -_WORST_FIRST.index(_colour(standing))
    return rank, standing.failures, standing.regressions, -passed


def _message(standing: Standing) -> str:
    counts = standing.counts
    parts = [f"{standing.failures:,} failing"] if standing.failures else []
    shown = (Status.PASS, Status.KNOWN, UNCHECKED, Status.COMPILED)
    parts += [f"{counts[each]:,} {each}" for each in shown if each in counts]
    if parts:
        facts = [f"{', '.join(parts)} of {plural(len(standing.outcomes), 'case')}"]
    else:
        facts = ["nothing checked" if standing.record["available"] else "unavailable"]
    if standing.regressions:
        facts.append(plural(standing.regressions, "regression"))
    if parts:
        facts += ["incomplete"] * standing.incomplete + [one_line(standing.scope, 60)]
    return " · ".join(facts)


def _colour(standing: Standing) -> str:
    counts = standing.counts
    if standing.failures or standing.regressions:
        return _RED
    if standing.incomplete and standing.present:
        return _VIOLET
    if Status.KNOWN in counts or UNCHECKED in counts:
        return _AMBER
    if any(run.is_whole for run in standing.runs):
        for status, colour in ((Status.PASS, _GREEN), (Status.COMPILED, _BLUE)):
            if status in counts and counts[status] >= _ENOUGH * len(standing.outcomes):
                return colour
    return _GREY


def _width(text: str) -> int:
    """About the width in pixels of 11px Verdana. The badge fits the text to it exactly."""

    def of(letter: str) -> float:
        if unicodedata.east_asian_width(letter) in ("W", "F") or letter in "mwMW":
            return 10.5
        return 4 if letter in " ,.:()-·fijlrt" else 6.8

    return round(sum(map(of, text)))
