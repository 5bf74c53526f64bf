"""Timing: the workloads of `conformance bench`, how they are measured, and the figures."""
