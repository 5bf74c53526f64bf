"""NumPy, directly and through the Array API, as a check on the suite itself."""

import mpmath
import numpy as np
import pytest

from conformance import Graph, op, tensor
from conformance.oracle import Oracle


def run(project, *arguments):
    return project.conformance("run", "-j", 1, *arguments), project.results()


def test_the_controls_conform_and_give_the_same_results_twice(project):
    backends = ["-b", "numpy", "-b", "array-api:numpy", "-b", "array-api:array_api_strict"]
    (done, first), (_, second) = (run(project, "--level", "smoke", *backends) for _ in range(2))
    assert done.status == 0, done.out
    assert first["results"] == second["results"]
    for backend in first["backends"]:
        rows = [row for row in first["results"] if row["backend"] == backend]
        assert sum(row["status"] == "pass" for row in rows) > len(rows) * 2 / 3


@pytest.mark.parametrize(
    ("module", "reason"), [("no_such_library", "cannot import"), ("json", "does not follow")]
)
def test_a_module_that_is_no_array_library_is_unavailable(project, module, reason):
    done, results = run(project, "unary/abs/int8/ordinary", "-b", f"array-api:{module}")
    assert done.status == 3
    assert reason in results["backends"][f"array-api:{module}"]["reason"]


def test_the_error_of_numpys_log_is_as_mpmath_has_it():
    x = np.array([float.fromhex("0x1.90d28ap-1")], np.float32)
    with mpmath.workprec(100):
        error = abs(float(np.log(x)[0]) - mpmath.log(float(x[0]))) / 2.0**-26
    verdict = Oracle(Graph(op("log", tensor(0, (1,), "float32"))), [x]).judge(np.log(x), "strict")
    assert verdict.max_ulp == pytest.approx(float(error), abs=0.001)


def test_casts_to_bfloat16_conform_with_the_installed_ml_dtypes(project):
    done, results = run(project, "cast/to_bfloat16", "-b", "numpy")
    assert done.status == 0, done.out
    assert sum(row["status"] == "pass" for row in results["results"]) > 30


def test_numpy_conforms_with_the_math_functions_of_the_c_library(project):
    found = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    project.env["NPY_DISABLE_CPU_FEATURES"] = " ".join(found)
    done, results = run(project, "unary/*/float64", "-b", "numpy")
    assert done.status == 0, done.out
    assert "SVML" not in results["backends"]["numpy"]["driver"]
    assert sum(row["status"] == "pass" for row in results["results"]) > 400


def test_an_array_library_runs_on_the_device_that_is_named(project):
    """Its arrays on `device1` refuse to mix with others, or to be read as NumPy arrays."""
    backends = [f"array-api:array_api_strict:{device}" for device in ("device1", "device9")]
    patterns = ["layout/pad/float32", "binary/add/float32", "binary/floor_divide/float32"]
    done, results = run(project, *patterns, "-b", backends[0], "-b", backends[1])
    assert done.status == 3, done.out
    found, absent = (results["backends"][name] for name in backends)
    assert "device1" in found["device"]
    assert "device1" in absent["remedy"]
    statuses = {row["status"] for row in project.rows("device1").values()}
    assert statuses - {"unjudged", "unsupported"} == {"pass"}
