"""docs/guide/tutorial.md, step by step, in a project that has its own backends/ and reports/."""

import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
BACKEND = "backends/my_npu.py:MyNpuBackend"
RIGHT = '"sqrt": np.sqrt,'
WRONG = '"sqrt": lambda x: np.where(x > 50, np.sqrt(x) * 1.001, np.sqrt(x)),'


@pytest.fixture
def project(project):
    for package in ("backends", "reports", "cases"):
        project.write(f"{package}/__init__.py", "MINE = True\n")
    project.env["PYTHONPATH"] = str(project.path)
    return project


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_from_nothing_to_a_gate(project):
    done = project.conformance("new", "backends/my_npu")
    assert done.status == 0
    assert f"conformance run -b {BACKEND}" in done.out
    adapter = project.path / "backends/my_npu.py"
    run = ["run", "-b", BACKEND, "--level", "smoke", "-j", 1, "--out"]
    done = project.conformance(*run, "before")
    assert done.status == 0, done.out
    passed = [case for case, row in project.rows("", "before").items() if row["status"] == "pass"]
    assert {case.split("/")[0] for case in passed} >= {"unary", "binary", "reduce", "matmul"}

    edit(adapter, RIGHT, WRONG)
    done = project.conformance(*run, "after")
    assert done.status == 1
    assert f"{BACKEND}: sqrt on float32: wrong values" in done.out
    (command,) = re.findall(r"^  conformance (repro .*)", done.out, re.MULTILINE)

    done = project.conformance(*command.split())
    assert done.status == 1
    assert int(re.search(r"to (\d+) input element", done.out)[1]) <= 4
    assert "Wrote repro_sqrt_float32.py, which fails in the same way." in done.out
    done = project.python("repro_sqrt_float32.py")
    assert (done.status, "AssertionError: got " in done.err) == (1, True)

    done = project.conformance("diff", "before", "after")
    assert done.status == 1
    assert "unary/sqrt/float32/ordinary" in done.out

    edit(adapter, WRONG, RIGHT)
    assert project.python("repro_sqrt_float32.py").status == 0
    assert project.conformance(*run, "after").status == 0
    assert project.conformance("diff", "before", "after").status == 0


def test_a_drafted_deviation_needs_a_reason_and_goes_stale_with_the_fix(project):
    project.conformance("new", "backends/my_npu")
    adapter = project.path / "backends/my_npu.py"
    edit(adapter, RIGHT, WRONG)
    run = ["run", "unary/sqrt/float32", "-b", "backends.my_npu:MyNpuBackend"]
    assert project.conformance(*run, "--draft-deviations", "draft.toml").status == 1

    deviations = project.path / "backends/my_npu.deviations.toml"
    (project.path / "draft.toml").replace(deviations)
    done = project.conformance(*run)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert re.search(r"my_npu.deviations.toml, entry 1 \(line \d+\): `reason`", done.err)

    # As Notepad saves it.
    text = deviations.read_text().replace('reason = ""', 'reason = "A short table."')
    deviations.write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = project.conformance(*run)
    assert done.status == 0
    assert project.rows("")["unary/sqrt/float32/ordinary"]["status"] == "known"
    assert "Stale" not in done.out

    edit(adapter, "1.001", "1.003")
    assert project.conformance(*run).status == 1

    edit(adapter, "1.003", "1")
    done = project.conformance(*run)
    assert done.status == 0
    assert re.search(r"Stale deviations.*\n  my_npu.deviations.toml: value of unary/sqrt", done.out)


def test_the_tutorials_feature_is_checked_once_it_is_claimed(project):
    project.conformance("new", "backends/my_npu")
    adapter = project.path / "backends/my_npu.py"
    tutorial = (EXAMPLES.parent / "docs/guide/tutorial.md").read_text("utf-8")
    (method,) = re.findall(r"^    def compile.*?(?=```)", tutorial, re.MULTILINE | re.DOTALL)
    adapter.write_text(adapter.read_text().partition("    def compile")[0] + method)
    edit(adapter, '{"outputs",', '{"updates", "outputs",')
    edit(adapter, "import Capabilities", "import Capabilities, Unsupported")
    done = project.conformance("run", "state", "dynamic", "-b", BACKEND, "-j", 1)
    assert done.status == 0, done.out
    cases = project.results()["cases"]
    passed = [case for case, row in project.rows("").items() if row["status"] == "pass"]
    features = {feature for case in passed for feature in cases[case].get("features", ())}
    assert features == {"outputs", "updates", "dynamic"}


def test_the_examples_run_and_a_partial_backend_conforms(project):
    backend = f"{EXAMPLES / 'matmul_only.py'}:MatmulOnly"
    arguments = ["matmul/matmul/float32", "unary/abs", "mine", "--cases", EXAMPLES / "my_cases.py"]
    done = project.conformance("run", *arguments, "-b", backend, "-b", "numpy", "-j", 1)
    assert done.status == 0, done.out
    rows = project.rows("MatmulOnly")
    assert rows["mine/matmul/float32/3000-exact"]["status"] == "pass"
    assert rows["unary/abs/float32/ordinary"]["reason"] == "no abs"
    assert {row["status"] for row in rows.values()} == {"pass", "unsupported"}
    assert project.rows("numpy")["mine/attention/float32/sharp"]["status"] == "pass"


def test_an_installed_entry_point_is_a_backend_in_any_letter_case(project):
    project.write("npu-1.0.dist-info/METADATA", "Name: npu\nVersion: 1.0\n")
    points = "[conformance.backends]\nMyNPU = misbehaving:Right\nlost = misbehaving:Absent\n"
    project.write("npu-1.0.dist-info/entry_points.txt", points)
    done = project.conformance("backends", "mynpu", "LOST")
    assert done.status == 3
    assert [line for line in done.out.splitlines() if "It lists no" not in line] == [
        "MyNPU  software, strict: a test",
        "lost   unavailable: there is no NPU",
        "       plug one in",
    ]


def test_a_new_adapter_never_hides_the_library_that_it_is_named_after(project):
    assert "numpy_backend.py:NumpyBackend" in project.conformance("new", "numpy").out
    assert not (project.path / "numpy.py").exists()
