"""Faults of llvmpipe that a sweep finds: the standard level finds them too."""

import pytest

from conformance.run import catalogue
from conformance.run.checker import Checker, Reference
from conformance.support.discovery import find_backend
from conformance.worker import Worker

CASES = ["unary/exp/float32/small", "unary/exp2/float32/small", "unary/log/float32/thresholds"]


def test_each_is_found_and_recorded():
    with Worker(find_backend("gl")) as worker:
        driver = worker.probe().driver
        if "llvmpipe" not in worker.probe().device or not any(
            version in driver for version in ("Mesa 22.3.", "Mesa 26.2.")
        ):
            pytest.skip(f"these faults have not been confirmed in {driver}")
        for case in map(catalogue.find_case, CASES):
            assert case.level == "standard"
            assert Checker(worker, use_deviations=False).check(Reference(case)).unexcused
            assert Checker(worker).check(Reference(case)).row["status"] == "known"
