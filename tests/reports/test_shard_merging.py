import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.reports.overview import caveats
from conformance.reports.shards import read_one_run

# The first entry matches a pass and a failure that it does not excuse, so it is not stale,
# though the shard with the pass will think so. The second is stale, and the third is in use.
DEVIATIONS = """
format = 1
[[deviation]]
cases = "unary/{sqrt,negative}/float32/ordinary"
check = "value"
max_ulp = 5
reason = "Too small to excuse the planted fault."
[[deviation]]
cases = "unary/negative"
check = "shape"
reason = "Stale."
[[deviation]]
cases = "matmul"
check = "value"
max_share = 0.5
reason = "Drops a corner."
"""
CASES = [
    "unary/negative/float32/ordinary",
    "unary/sqrt/float32/ordinary",
    "matmul/matmul/float32/16x16x16-exact",
    "matmul/matmul/float32/17x33x19-ordinary",
]


def test_real_shards_merge_to_exactly_the_unsharded_results(tmp_path):
    (tmp_path / "known.toml").write_text(DEVIATIONS)
    faulty = f"{Path(__file__).with_name('faulty.py')}:Faulty"
    command = [sys.executable, "-m", "conformance", "run", *CASES, "-j", "1"]
    command += ["-b", "numpy", "-b", faulty, "--deviations", "known.toml"]
    for more in ["--out=whole", "--out=shards/1 --shard=1/2", "--out=shards/2 --shard=2/2"]:
        done = subprocess.run([*command, *more.split()], cwd=tmp_path, capture_output=True)
        assert done.returncode in (0, 1), done.stderr

    whole, merged = read_one_run(tmp_path / "whole"), read_one_run(tmp_path / "shards")
    for results in (whole, merged):
        del results["run"]["started"], results["run"]["seconds"]
    assert merged == whole
    assert list(merged["cases"]) == list(whole["cases"])
    assert [e["reason"] for e in whole["deviations"].values() if e.get("stale")] == ["Stale."]
    shards = [read_one_run(path) for path in tmp_path.glob("shards/*/results.json")]
    assert sum("stale" in e for shard in shards for e in shard["deviations"].values()) > 1


@pytest.mark.parametrize(("count", "is_part"), [(1, False), (2, True)])
def test_only_one_of_several_shards_is_called_a_part(results, count, is_part):
    results["run"]["shard"] = [1, count]
    assert any("only shard" in note for note in caveats(results)) == is_part


@pytest.fixture
def shard(results, save):
    """Saves part of the sample run as a shard."""
    cases = list(results["cases"])

    def shard(index, count, folder="shards", started=None):
        part = copy.deepcopy(results)
        mine = cases[index - 1 :: count]
        part["run"] |= {"shard": [index, count], "started": started or part["run"]["started"]}
        part["results"] = [row for row in part["results"] if row["case"] in mine]
        part["cases"] = {id: part["cases"][id] | {"position": cases.index(id)} for id in mine}
        return save(part, f"{folder}/{index}/results.json")

    return shard


def test_counts_add_up_but_distinct_things_are_counted_once(results, shard, tmp_path):
    shard(1, 2), shard(2, 2)
    once = results["backends"]["amd-rdna3"]["counters"]
    merged = read_one_run(tmp_path)["backends"]["amd-rdna3"]["counters"]
    assert (merged["kernels"], merged["opcodes"]) == (2 * once["kernels"], once["opcodes"])


def test_a_missing_shard_is_named_and_leaves_a_comparison_inconclusive(
    results, shard, save, cli, tmp_path
):
    shard(1, 3), shard(3, 3)
    status, _, errors = cli("report", tmp_path / "shards", "--out", tmp_path / "site")
    assert status == 0
    assert "Shard 2/3 is missing." in errors
    assert "Shard 2/3 is missing." in (tmp_path / "site/index.html").read_text()
    status, out, _ = cli("diff", save(results), tmp_path / "shards")
    assert status == 3
    assert "Shard 2/3 is missing." in out


def test_a_repeated_shard_is_named_and_counted_once(results, shard, tmp_path):
    shard(1, 2), shard(2, 2), shard(2, 2, "again")
    merged = read_one_run(tmp_path)
    assert merged["results"] == results["results"]
    assert "Shard 2/2 is repeated" in merged["run"]["shard_problems"][0]


def test_shards_from_different_days_do_not_complete_each_other(shard, cli, tmp_path):
    shard(1, 2, started="2026-01-01T00:00:00Z"), shard(2, 2, started="2026-01-02T00:00:00Z")
    _, out, errors = cli("report", tmp_path / "shards", "--out", tmp_path / "site")
    assert "2 runs" in out
    assert errors.count("is missing") == 2


def test_two_sharded_runs_stay_two(shard, cli, tmp_path):
    for hour in ("01", "02"):
        for index in (1, 2):
            shard(index, 2, f"runs/{hour}", f"2026-01-01T{hour}:00:0{index}Z")
    _, out, errors = cli("report", tmp_path / "runs", "--out", tmp_path / "site")
    assert ("2 runs" in out, errors) == (True, "")
    status, _, errors = cli("diff", tmp_path / "runs", tmp_path / "runs")
    assert (status, "holds 2 runs, so name one" in errors) == (2, True)


def test_a_site_and_the_shards_that_it_came_from_are_one_run(shard, cli, tmp_path):
    shard(1, 2), shard(2, 2)
    site = tmp_path / "site"
    cli("report", tmp_path / "shards", "--out", site)
    assert "1 run;" in cli("report", site, tmp_path / "shards", "--out", site)[1]


def test_a_site_with_a_lost_shard_is_one_run_before_and_after_the_shard_is_found(shard, build):
    shard(1, 2)
    for _ in range(2):
        assert len(list(build().rglob("results.json"))) == 1
    shard(2, 2)
    [file] = build().rglob("results.json")
    assert read_one_run(file)["complete"]


def test_shards_that_ran_on_different_drivers_say_so(shard, tmp_path):
    shard(1, 2)
    path = shard(2, 2)
    part = json.loads(path.read_text())
    part["backends"]["ctypes"]["compiler"] = "clang 14"
    path.write_text(json.dumps(part))
    [problem] = read_one_run(tmp_path)["run"]["shard_problems"]
    assert '"compiler" for ctypes' in problem
