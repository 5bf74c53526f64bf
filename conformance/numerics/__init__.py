"""Arithmetic about arithmetic: rounding, error bounds, intervals and profiles."""
