"""Deviations: recorded faults that do not fail a run. See docs/guide/deviations.md."""

from .drafting import draft
from .entry import MEASURABLE, Deviation, applicable
from .excusing import Account, account, excuse, for_other_data, left_over
from .loading import load
from .measuring import Measurement, measure
from .staleness import staleness

__all__ = [
    "MEASURABLE",
    "Account",
    "Deviation",
    "Measurement",
    "account",
    "applicable",
    "draft",
    "excuse",
    "for_other_data",
    "left_over",
    "load",
    "measure",
    "staleness",
]
