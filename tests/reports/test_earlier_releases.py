"""What version 0.1 stored opens whole. Its samples are never made again.

site-0.1.tar.xz is a site that commit aa02de8 built from four of its own runs, of numpy and of a
backend whose sqrt is inexact: four cases, a model, fuzzing, and the smoke level narrowed by -k.
"""

import json
import tarfile
from pathlib import Path

import pytest

from conformance.reports import summary
from conformance.reports.migration import migrate
from conformance.reports.shards import read_one_run
from conformance.results import conclude, narrowings

HERE = Path(__file__).parent
ARCHIVES = [HERE / "site-0.1.tar.xz", HERE.parent / "compatibility/first_release/site.tar.xz"]


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / "site"


def stored_runs(site):
    return sorted(json.dumps(json.loads(file.read_text())) for file in site.rglob("results.json"))


@pytest.mark.parametrize("has_hidden_files", [True, False])
@pytest.mark.parametrize("archive", ARCHIVES, ids=["aa02de8", "7474c1f"])
def test_a_site_is_ours_and_keeps_its_runs_and_addresses(
    archive, has_hidden_files, results, save, cli, tmp_path
):
    site = unpack(archive, tmp_path)
    if not has_hidden_files:
        (site / ".conformance-site").unlink()
    (site / "badges/copy.svg").write_bytes((site / "badges/numpy.svg").read_bytes())
    runs, paths = stored_runs(site), set(site.rglob("*"))
    status, _, errors = cli("report", save(results, "new.json"), "--out", site)
    assert status == 0, errors
    assert stored_runs(site) == sorted([*runs, json.dumps(results)])
    assert paths <= set(site.rglob("*"))


def test_links_to_a_site_s_runs_still_lead_to_them(cli, tmp_path):
    site = unpack(ARCHIVES[0], tmp_path)

    def run_ids():
        text = (site / "platforms/desk/history.html").read_text("utf-8")
        return {part[:10] for part in text.split("#run=")[1:]}

    before = run_ids()
    _, out, _ = cli("report", site, "--out", site)
    assert (len(before), run_ids()) == (4, before)
    assert "4 runs; 2 new failures; the model net.onnx: 1 new failure; fuzzing: 2 finds" in out


def test_what_was_not_recorded_is_recovered(tmp_path):
    folder = unpack(ARCHIVES[0], tmp_path) / "platforms/desk"
    runs = [
        read_one_run(folder / name / "results.json") for name in ("run-1", "run-2", "run-3", "")
    ]
    assert [each["run"]["kind"] for each in runs] == ["catalogue", "model", "fuzz", "catalogue"]
    assert conclude(runs[2]).sentence == "Does not conform: 15 failed. Checked 32 of 32 graphs."
    assert "The 15 failing graphs come to 2 finds." in summary.render(runs[2])
    assert narrowings(runs[3]["run"]) == ["-k or --lf"]


def test_an_adapter_s_own_reason_means_that_it_declined(results):
    rows = results["results"][:3]
    reasons = ["no exp, log", "the feature replay is not claimed", "not written yet"]
    for row, reason in zip(rows, reasons, strict=True):
        row |= {"status": "unsupported", "reason": reason}
    assert ["declined" in row for row in migrate(results)["results"][:3]] == [False, False, True]
    assert "declined" not in rows[2]


@pytest.mark.parametrize("kind", ["bench", "sweep"])
def test_measurements_alone_make_a_site(kind, cli, tmp_path):
    status, out, errors = cli("report", HERE / f"format-1-{kind}.json", "--out", tmp_path)
    assert (status, ": Conforms\n" in out) == (0, True), out + errors
