"""The shell steps of the workflows, run as GitHub would run them. Artifacts are folders here."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
# Stands in for GitHub's command line. Run 2 is the newest, and its artifact has expired.
GH = """#!/bin/sh
case "$2" in
  list) printf '2\\n1\\n' ;;
  download) cp -R "$ARTIFACTS/$3/$5" "$7" ;;
esac
"""

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the workflows need bash")


def steps(workflow, job):
    found = yaml.safe_load((ROOT / ".github/workflows" / workflow).read_text())["jobs"][job][
        "steps"
    ]
    return {step["name"]: step["run"] for step in found if "name" in step and "run" in step}


@pytest.fixture
def shell(tmp_path):
    """`shell(script, folder, **variables)` gives a step's exit status and its output."""
    (tmp_path / "gh").write_text(GH)
    (tmp_path / "gh").chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])

    def shell(script, folder, **variables):
        folder.mkdir(parents=True, exist_ok=True)
        variables |= {"PATH": path, "GITHUB_STEP_SUMMARY": "summary", "ARTIFACTS": str(tmp_path)}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    return shell


def test_the_site_is_published_with_a_lost_shard_and_keeps_that_shard_s_failure(shell, tmp_path):
    backend = f"{Path(__file__).with_name('faulty.py')}:Faulty"
    arguments = f"unary/sqrt/float32/ordinary unary/negative/float32/ordinary -b {backend} -j 1"

    def run_shard(shard, publisher):
        script, runner = steps("site.yml", "run")["Run the suite"], tmp_path / "runner"
        status, output = shell(script, runner, ARGUMENTS=arguments, LABEL="os", SHARD=f"{shard}/2")
        assert status == 0, output
        (publisher / f"shards/{shard}").mkdir(parents=True)
        shutil.copy(runner / "conformance-report/results.json", publisher / f"shards/{shard}")
        return "Does not conform" in output

    def publish(folder):
        for script in steps("site.yml", "publish").values():
            status, output = shell(script, folder)
            assert status == 0, output
        return output

    failed = [run_shard(shard, tmp_path / "1") for shard in (1, 2)]
    assert "os: 1 run; 1 new failure\n" in publish(tmp_path / "1")
    run_shard(failed.index(False) + 1, tmp_path / "3")
    output = publish(tmp_path / "3")
    assert "os: 2 runs; 1 new failure\n" in output
    assert f"Shard {failed.index(True) + 1}/2 is missing." in output
    assert "**1 fail**" in (tmp_path / "3/summary").read_text()


def test_the_gate_s_base_is_the_tip_that_the_pull_request_was_merged_into(shell, tmp_path):
    history = """
        git init -q -b main . && git config user.name a && git config user.email a@example.com
        change() { touch "$1" && git add . && git commit -qm "$1"; }
        change forked && git branch request && change since
        git switch -q request && change proposed
        git switch -q --detach main && git merge -q --no-edit request
        git clone -q --depth 2 "file://$PWD" ../head
    """
    assert shell(history, tmp_path / "origin")[0] == 0
    assert shell(steps("gate.yml", "gate")["Check out the base"], tmp_path)[0] == 0
    assert {path.name for path in tmp_path.glob("base/[!.]*")} == {"forked", "since"}


@pytest.mark.parametrize(("has_base", "status"), [(True, 1), (False, 0)])
def test_the_gate_fails_on_a_regression_and_warns_without_a_base(
    shell, results, save, tmp_path, has_base, status
):
    if has_base:
        save(results, "reports/base/results.json")
    results["results"][0]["status"] = "unsupported"
    save(results, "reports/head/results.json").with_name("summary.md").touch()
    (tmp_path / "venv-head").symlink_to(sys.prefix)
    found, output = shell(steps("gate.yml", "gate")["Compare them"], tmp_path)
    assert (found, "::warning::" in output) == (status, not has_base)
    assert ("1 regression" in (tmp_path / "summary").read_text()) == has_base
