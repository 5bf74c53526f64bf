"""Arithmetic about arithmetic: rounding, error bounds, intervals and Monte Carlo trials."""
