"""Which clang is used, and what happens when there is none."""

import json
import shlex

import pytest

from conformance.support import toolchain


@pytest.fixture
def clang(monkeypatch):
    """The command for the clang that is used when there is no CC."""
    monkeypatch.delenv("CC", raising=False)
    return shlex.join(toolchain.clang().command)


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_cc_comes_first_and_may_be_a_script_in_a_folder_with_spaces(clang, tmp_path, monkeypatch):
    wrapper = script(tmp_path / "my tools" / "cc", f'exec {clang} "$@"')
    monkeypatch.setenv("CC", str(wrapper))
    assert (toolchain.clang().origin, toolchain.clang().command) == ("CC", (str(wrapper),))


@pytest.mark.parametrize("body", ["echo 'gcc version 12.2.0'", "echo 'clang version 20'; exit 1"])
def test_a_cc_that_does_not_answer_as_clang_is_passed_over(clang, tmp_path, monkeypatch, body):
    monkeypatch.setenv("CC", str(script(tmp_path / "cc", body)))
    assert shlex.join(toolchain.clang().command) == clang


@pytest.mark.parametrize("text", ["no-such-compiler", "unbalanced 'quote", " "])
def test_a_cc_that_is_no_command_is_passed_over(clang, monkeypatch, text):
    monkeypatch.setenv("CC", text)
    assert shlex.join(toolchain.clang().command) == clang


def test_the_fingerprint_sees_through_a_wrapper(clang, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(script(tmp_path / "cc", f'exec {clang} $EXTRA "$@"')))
    plain = toolchain.clang().fingerprint
    monkeypatch.chdir(tmp_path)
    assert toolchain.clang().fingerprint == plain
    monkeypatch.setenv("EXTRA", "-ffast-math")
    assert toolchain.clang().fingerprint != plain


def test_without_the_toolchain_the_systems_clang_is_used(clang, tmp_path, monkeypatch):
    script(tmp_path / "bin" / "clang", f'exec {clang} "$@"')
    monkeypatch.setenv("CONFORMANCE_CACHE_DIR", str(tmp_path / "empty"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert toolchain.clang().origin == "system"


def test_a_cc_of_several_words_compiles_the_kernels_and_is_recorded(clang, project):
    launcher = script(project.path / "launcher", f'echo "$@" >> {project.path}/calls; exec "$@"')
    project.env |= {"CC": f"{launcher} {clang}", "CONFORMANCE_NO_CACHE": "1"}
    done = project.conformance("backends", "--json", "ctypes", "tinygrad:CPU")
    assert [b["compiler"].split()[-1] for b in json.loads(done.out).values()] == ["(CC)", "(CC)"]
    calls = (project.path / "calls").read_text().splitlines()
    assert any("-shared" in call for call in calls)  # ours
    assert any("-none-unknown-elf" in call for call in calls)  # tinygrad's


def test_with_no_clang_at_all_backends_are_unavailable_with_a_remedy(project):
    project.env |= {"CONFORMANCE_CACHE_DIR": str(project.path / "empty"), "PATH": ""}
    project.env.pop("CC", None)
    done = project.conformance("backends", "--json", "numpy", "ctypes", "tinygrad:CPU:CLANG")
    records = json.loads(done.out)
    assert done.status == 3
    assert records.pop("numpy")["available"]
    for record in records.values():
        assert not record["available"]
        assert "clang" in record["reason"]
        assert "conformance setup" in record["remedy"]
