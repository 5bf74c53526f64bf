import json
import os
import re
from urllib.parse import urlsplit

import pytest


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_link_of_a_site_leads_to_one_of_its_files(results, variant, save, build):
    for label, day in [("Linux box", 1), ("Linux box", 2), ("Mac", 1)]:
        save(variant(results, label, day), f"{label}-{day}.json")
    site = build()
    reached, waiting = set(), [site / "index.html"]
    while waiting:
        path = waiting.pop().resolve()
        if path not in reached:
            reached.add(path)
            links = re.findall(r'<\w+ (?:[^<>]* )?(?:href|src)="([^"]+)"', path.read_text("utf-8"))
            places = (urlsplit(link) for link in links if link != "data:,")
            waiting += (path.parent / place.path for place in places if place.path)
    assert reached >= {*site.rglob("*.html"), *site.rglob("*.json"), *site.glob("badges/*.svg")}
    assert len(list(site.rglob("results.json"))) == 3


def test_history_follows_the_dates_and_not_the_file_names(results, variant, save, build):
    save(variant(results, "box", 1), "z.json")
    later = variant(results, "box", 2)
    later["results"][0]["status"] = "unsupported"
    save(later, "a.json")
    site = build()
    for page in (site / "index.html", site / "platforms/box/history.html"):
        assert "1 regression" in page.read_text("utf-8")
        assert "pass → unsupported" in page.read_text("utf-8")


def test_the_compatibility_table_is_ascii_with_dates_reasons_and_one_row_of_chains(
    results, variant, save, build
):
    chains = [f"fused/{name}/float32/random" for name in ("exp-add", "log-abs")]
    results["results"] += [{"backend": "numpy", "case": id, "status": "pass"} for id in chains]
    save(variant(results, "Köln"))
    text = (build() / "compatibility.md").read_text("ascii")
    assert "| K&#246;ln<br>2026-03-01 00:00:00 UTC<br>" in text
    assert "| 6 pass, 1 known<br>emulated<br>strict | 7 compiled<br>compile-only<br>" in text
    assert "| `unary/exp` | 1 pass | 1 known | 1 known | 1 compiled | unsupported |" in text
    assert "| `fused` | 2 pass | not in run |" in text
    assert "| `amd` | unavailable | there is no /dev/kfd |" in text
    assert "| `ctypes` | 1 known | exp(x) is exp2" in text


def test_other_levels_and_catalogues_are_marked(results, variant, save, build):
    save(variant(results, "one", patterns=[], catalogue="aaaa"), "1.json")
    assert "cannot be compared" not in (build() / "index.html").read_text("utf-8")
    save(variant(results, "two", patterns=[], catalogue="bbbb", level="smoke"), "2.json")
    site = build()
    for name in ("index.html", "compatibility.md"):
        text = (site / name).read_text("utf-8")
        for mark in ("cannot be compared", "catalogue aaaa", "catalogue bbbb", "smoke level"):
            assert mark in text


def test_a_later_run_of_one_backend_does_not_hide_another_s_failures(results, variant, save, build):
    save(variant(results, "box", 1), "all.json")
    results["backends"] = {"numpy": results["backends"]["numpy"]}
    results["results"] = [row for row in results["results"] if row["backend"] == "numpy"]
    save(variant(results, "box", 2), "numpy.json")
    text = (build() / "index.html").read_text("utf-8")
    assert "3 new failures" in text
    assert "from 2026-03-01" in text


def test_a_later_clean_run_does_not_hide_what_another_left_unchecked(
    results, variant, save, cli, tmp_path
):
    cases = [f"unary/{name}/float32/ordinary" for name in ("exp", "log", "sin")]
    for day, backend in enumerate(("earlier", "later"), 1):
        run = variant(results, "box", day)
        run["backends"] = {backend: results["backends"]["numpy"]}
        run["results"] = [{"backend": backend, "case": case, "status": "pass"} for case in cases]
        for row in run["results"][: 2 * (backend == "earlier")]:
            row |= {"status": "known", "unchecked": True}
        save(run, f"runs/{backend}/results.json")
    _, out, errors = cli("report", tmp_path / "runs", "--out", tmp_path / "site")
    assert "box: 2 runs; Not checked\n" in out, errors


def test_unknown_keys_and_statuses_are_kept(results, variant, save, build):
    results["energy"] = {"joules": [1, 2]}
    results["results"][0] |= {"status": "flaky", "retries": 3}
    save(variant(results, "box"))
    site = build()
    assert json.loads((site / "platforms/box/results.json").read_text()) == variant(results, "box")
    assert "1 flaky" in (site / "index.html").read_text("utf-8")


def test_the_smallest_file_makes_a_site(save, build):
    platform = {"label": ""}
    save({"format": 1, "complete": True, "platform": platform, "backends": {}, "results": []})
    assert "Nothing was checked" in (build() / "index.html").read_text("utf-8")


def test_a_site_can_be_rebuilt_from_itself(results, variant, save, build, cli):
    timing = {"name": "sum-1M", "backend": "numpy", "status": "pass", "median": 0.002}
    save(variant(results, "box", 1), "1.json")
    save(variant(results, "box", 2), "2.json")
    save(variant(results, "box", 3) | {"results": [], "benchmarks": [timing]}, "bench.json")
    site = build()
    assert "sum-1M" in (site / "platforms/box/index.html").read_text("utf-8")
    before = files_in(site)
    assert cli("report", site, "--out", site)[0] == 0
    assert files_in(site) == before


def platforms(site):
    return sorted(path.parent.name for path in site.glob("platforms/*/index.html"))


def test_a_site_keeps_its_history_unless_asked(results, variant, save, build):
    for label, day in [("old", 1), ("new", 2), ("new", 3), ("new", 4)]:
        save(variant(results, label, day))  # over the one before
        site = build()
    assert (platforms(site), len(list(site.rglob("results.json")))) == (["new", "old"], 4)
    assert len(list(build("--keep", 2).rglob("results.json"))) == 3
    assert "2026-03-02" not in (site / "platforms/new/history.html").read_text("utf-8")
    (site / "platforms/old/results.json").unlink()
    save(variant(results, "another"))
    assert platforms(build()) == ["another", "new"]
    assert platforms(build("--fresh")) == ["another"]


def test_the_owner_s_files_stay_wherever_they_are(results, variant, save, build):
    save(variant(results, "old"))
    site = build()
    mine = {site / name: b"mine" for name in ("CNAME", "badges/x.svg", "platforms/old/notes.txt")}
    mine[site / "badges/copy.svg"] = (site / "badges/numpy.svg").read_bytes()
    for path, content in mine.items():
        path.write_bytes(content)
    save(variant(results, "new"))
    assert mine.items() <= files_in(build("--fresh")).items()


@pytest.mark.parametrize("name", ["index.html", "badges/numpy.svg", "platforms/box/results.json"])
def test_a_file_that_the_owner_has_edited_stops_the_build(results, variant, save, build, cli, name):
    file = save(variant(results, "box"))
    site = build()
    (site / name).write_text("mine")
    before = files_in(site)
    status, _, errors = cli("report", file, "--out", site)
    assert (status, f"{name} has changed" in errors, files_in(site)) == (2, True, before)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_newcomer_does_not_take_over_an_address(results, variant, save, build, rebuilt):
    save(variant(results, "gcc C++", 2), "first.json")
    if rebuilt:  # then even an earlier run must not displace it
        build()
    save(variant(results, "gcc C", 1 if rebuilt else 3), "second.json")
    site = build()
    assert "<h1>gcc C++</h1>" in (site / "platforms/gcc-c/index.html").read_text("utf-8")
    assert len(list(site.glob("badges/gcc-c*/numpy.svg"))) == 2


def test_changes_that_do_not_fit_on_the_front_page_are_a_link_away(results, variant, save, build):
    save(variant(results, "box", 1), "1.json")
    for row in results["results"]:
        row["status"] = row["status"].replace("pass", "unsupported")
    save(variant(results, "box", 2), "2.json")
    site = build()
    [link] = re.findall(r'href="([^"]+)">And 17 more', (site / "index.html").read_text("utf-8"))
    assert (site / link).read_text("utf-8").count("pass → unsupported") == 22


def test_a_reason_goes_with_the_last_result_that_it_explained(results, variant, save, build):
    save(variant(results, "box", 1), "1.json")
    assert "exp(x) is exp2" in (build() / "compatibility.md").read_text()
    exp = [row for row in results["results"] if row["status"] == "known"]
    results["results"] = [{**row, "status": "pass", "findings": []} for row in exp]
    save(variant(results, "box", 2, patterns=["unary/exp"]), "2.json")
    assert "exp(x) is exp2" not in (build() / "compatibility.md").read_text()


def test_a_failed_build_leaves_the_earlier_site(results, save, build, cli, tmp_path):
    save(results)
    site = build()
    before = files_in(site)
    (tmp_path / "cut.json").write_text(json.dumps(results)[:999])
    assert cli("report", tmp_path, "--out", site)[0] == 2
    assert files_in(site) == before


@pytest.mark.parametrize("name", ["index.html", "badges"])
def test_files_that_no_site_wrote_are_not_replaced(results, save, cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, _, errors = cli("report", save(results), "--out", tmp_path)
    assert (status, (tmp_path / name).read_text()) == (2, "mine")
    assert name in errors


def test_wrong_paths_are_named(results, save, cli, tmp_path):
    file = save(results)
    os.mkfifo(tmp_path / "pipe")
    for source, out, cause in [
        (file, file / "site", "results.json is not a folder"),
        (tmp_path / "absent", tmp_path / "site", "absent: No such file"),
        (tmp_path / "pipe", tmp_path / "site", "pipe is a pipe"),
    ]:
        status, _, errors = cli("report", source, "--out", out)
        assert (status, cause in errors) == (2, True), errors
