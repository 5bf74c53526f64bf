"""What a reader of a large run, a model or a fuzzing run must not be misled about."""

import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from conformance.cli import main

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def crowded(sample, build_site):
    """100 cases of exp on three backends, with an op named `known`, and an op that one lacks."""
    results = sample()
    record = results["backends"]["numpy"]
    results |= {"platform": {"label": "box"}, "cases": {}, "results": []}
    results["backends"] = dict.fromkeys(("good", "poor", "broken"), record)
    results["backends"]["absent"] = {"available": False}

    def add(backend, case, status="pass", check=None, **more):
        row = {"backend": backend, "case": case, "status": status, **more}
        if check:
            excuse = {"deviations": ["entry"]} if status == "known" else {}
            row["findings"] = [{"check": check, "message": check, **excuse}]
        results["results"].append(row)
        results["cases"][case] = {"graph": "", "ops": [case.split("/")[1]]}

    poor = [("known", "crash")] * 8 + [("known", "value")] * 25
    for number in range(100):
        case = f"unary/exp/float32/{number}"
        add("good", case, *(("known", "value") if number == 0 else ()), curve=[[1, 1, 3]])
        add("poor", case, *(poor[number] if number < 33 else ()), unchecked=number == 32)
        add("broken", case, *(("fail", "value") if number < 30 else ("error", "error")))
    for backend in ("good", "poor"):
        add(backend, "fused/known/float32/a")
    add("good", "unary/expm1/float32/a", max_ulp=0)
    add("poor", "unary/expm1/float32/a", "unsupported")
    add("absent", "unary/expm1/float32/a", "unavailable")
    return f"{build_site(results)}/platforms/box/index.html"


def test_a_cell_says_how_much_passes_and_is_tinted_by_how_much_does_not(page, crowded):
    page.goto(crowded)
    cells = page.locator("tr[data-path='unary/exp'] td")
    expect(cells).to_have_text(
        ["99% pass 1 known", "67% pass 32 known 1 unchecked 8 crash", "30 fail 70 error 0% pass"]
    )
    blue = r"cell => +getComputedStyle(cell).backgroundColor.match(/[\d.]+/g)[2]"
    assert cells.nth(1).evaluate(blue) < 0.95 * cells.nth(0).evaluate(blue)
    cells.nth(1).click()
    expect(page.locator(".finding .check")).to_have_text("crash")


@pytest.mark.parametrize(
    ("search", "found"), [("poor known", 32), ("poor crash", 8), ("good crash", 0), ("/known/", 1)]
)
def test_a_search_finds_statuses_and_known_faults(page, crowded, search, found):
    page.goto(f"{crowded}#q={search}")
    expect(page.locator("#shown")).to_have_text(f"{found} of 102 cases")


@pytest.mark.parametrize("backend", ["poor", "absent"])
def test_an_op_that_never_ran_is_not_called_exact(page, crowded, backend):
    page.goto(f"{crowded}#view=accuracy&backend={backend}")
    expect(page.locator("#unmeasured")).to_contain_text("expm1")
    expect(page.locator("#errorless")).to_be_empty()
    page.get_by_label("Backend", exact=True).select_option("good")
    expect(page.locator("#errorless")).to_contain_text("expm1")


def test_a_cause_lists_its_own_cases(page, crowded):
    page.goto(f"{crowded}#view=failures")
    page.get_by_role("link", name="List its 30 cases").click()
    expect(page.locator(".failure-table .status")).to_have_text(["fail"] * 30)
    expect(page.locator("#notices")).to_be_in_viewport()
    page.get_by_role("button", name="Clear").click()
    page.get_by_role("link", name="Every failure").click()
    expect(page.locator(".failure-table .status")).to_have_count(100)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The folder of a platform whose second run is of a model, and whose third is fuzzing."""
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).parents[1] / "site-0.1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    assert main(["report", str(folder / "site"), "--out", str(folder / "site")]) == 0
    return (folder / "site/platforms/desk").as_uri()


def test_a_model_s_nodes_are_found_by_name_and_have_one_number(page, stored):
    page.goto(f"{stored}/run-2/index.html#q=/encoder/norm/Sqrt")
    expect(page.locator("tr.variant .name").first).to_have_text("2. /encoder/norm/Sqrt")
    expect(page.locator(".verdict")).to_contain_text("node 2.")
    page.locator(".picture .wrong-node").hover(force=True)
    expect(page.locator(".readout")).to_contain_text("Node 2, Sqrt")
    expect(page.locator("#model .legend")).to_contain_text("no values")
    page.locator("tr.variant td[data-status=unjudged] a").click()
    expect(page.locator(".diagnosis")).to_contain_text("it holds a node that is wrong alone")
    expect(page.locator(".diagnosis")).not_to_contain_text("ran the case")


def test_fuzzing_counts_every_graph(page, stored):
    page.goto(f"{stored}/run-3/index.html")
    expect(page.locator(".headline")).to_contain_text("15 failed")
    expect(page.locator(".counts li")).to_have_text(["17 pass", "4 fail", "11 error"])
    expect(page.locator("[data-tab=failures]")).to_have_text("Finds 2")


def test_the_command_of_a_fuzzed_graph_that_passed_tries_it_again(page, tmp_path):
    def conformance(*words):
        return subprocess.run([sys.executable, "-m", *words], cwd=tmp_path).returncode

    options = ["-b", "numpy", "--seed", "3", "--count", "3", "-j", "1", "--out", "first"]
    assert conformance("conformance", "fuzz", *options) == 0
    page.goto((tmp_path / "first/index.html").as_uri() + "#status=pass")
    page.locator("tr.variant td a").last.click()
    command = shlex.split(page.locator("#case .command code").text_content())
    assert conformance(*command) == 0
    case = page.locator("#case-title").text_content()
    assert f'"case":"{case}"' in (tmp_path / "conformance-fuzz/results.json").read_text()
