"""Measuring how a backend multiplies and adds. See docs/guide/arithmetic.md."""

from .explanation import as_toml, explain
from .kernels import NoAnswer, Subject, schedule
from .measurements import measure

__all__ = ["NoAnswer", "Subject", "as_toml", "explain", "measure", "schedule"]
