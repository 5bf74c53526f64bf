"""Deviations: recorded faults that do not fail a run. docs/deviations.md describes the files."""

from .drafting import Measurement, draft, measure
from .entry import Deviation, applicable, excuse, staleness
from .loading import load

__all__ = [
    "Deviation",
    "Measurement",
    "applicable",
    "draft",
    "excuse",
    "load",
    "measure",
    "staleness",
]
