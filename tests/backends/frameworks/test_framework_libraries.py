"""The framework adapters. PyTorch and JAX run only in their nox targets."""

import re
import tomllib
from pathlib import Path


def test_a_missing_library_or_provider_is_unavailable_with_a_remedy(project):
    for library in ("torch", "jax"):
        project.write(f"absent/{library}.py", f"raise ImportError('no {library} here')")
    project.env["PYTHONPATH"] = str(project.path / "absent")
    done = project.conformance("backends", "torch", "torch-compile:cuda", "jax", "onnxruntime:npu9")
    assert done.out.count("unavailable") == 4
    assert done.out.count("pip install 'backend-conformance[torch]'") == 2
    assert "pip install 'backend-conformance[jax]'" in done.out
    assert "no provider 'npu9'" in done.out


def test_a_library_that_is_too_old_is_told_the_version_that_its_extra_asks_for(project):
    for library, version in (("torch", "2.1.2+cpu"), ("jax", "0.4.9")):
        project.write(f"old/{library}.py", f"__version__ = {version!r}")
    project.env["PYTHONPATH"] = str(project.path / "old")
    said = " ".join(project.conformance("backends", "torch", "jax").out.split())
    pyproject = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())
    for library in ("torch", "jax"):
        (requirement,) = pyproject["project"]["optional-dependencies"][library]
        oldest = requirement.partition(">=")[2]
        assert re.search(rf"{library} \S+ is too old: {oldest} or later is needed", said), said
