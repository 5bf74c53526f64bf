"""The framework adapters. PyTorch and JAX run only in their nox targets."""


def test_a_missing_library_or_provider_is_unavailable_with_a_remedy(project):
    for library in ("torch", "jax"):
        project.write(f"absent/{library}.py", f"raise ImportError('no {library} here')")
    project.env["PYTHONPATH"] = str(project.path / "absent")
    done = project.conformance("backends", "torch", "torch-compile:cuda", "jax", "onnxruntime:npu9")
    assert done.out.count("unavailable") == 4
    assert done.out.count("pip install 'backend-conformance[torch]'") == 2
    assert "pip install 'backend-conformance[jax]'" in done.out
    assert "no provider 'npu9'" in done.out
