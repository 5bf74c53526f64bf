"""What badges and the front page say of a backend, over several runs."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest

GREEN, GREY, AMBER, VIOLET, RED = "#157347", "#5a6473", "#96590a", "#6547c4", "#c0212f"


@pytest.fixture
def record(results, variant, save):
    """Saves a run of some backends, as if the sample's seven cases were a whole level."""

    def record(day, *backends, only="", statuses=(), label="box", most=None, **settings):
        run = variant(results, label, day, patterns=[only] * bool(only), **settings)
        run["backends"] = {name: run["backends"][name] for name in backends}
        rows = [
            r for r in run["results"] if r["backend"] in backends and r["case"].startswith(only)
        ]
        rows = rows[:most]
        run["complete"] = "not-run" not in statuses and "shard_problems" not in settings
        for row, status in zip(rows, statuses, strict=False):
            row["status"] = status
        save(run | {"results": rows}, f"{label}-{day}-{len(rows)}.json")

    return record


def badge(site, name):
    root = ElementTree.parse(site / f"badges/{name}.svg").getroot()
    return root.get("aria-label"), root.findall(".//{*}g/{*}rect")[1].get("fill")


def front_page(site):
    return (site / "index.html").read_text("utf-8")


def test_a_badge_gives_the_kind_the_profile_the_coverage_and_the_scope(results, record, build):
    record(1, *results["backends"])
    site = build()
    scope = "of 7 cases · standard level"
    assert badge(site, "numpy") == (f"numpy (software, strict): 7 pass {scope}", GREEN)
    assert badge(site, "ctypes") == (f"ctypes (software, strict): 6 pass, 1 known {scope}", AMBER)
    assert badge(site, "nak")[0] == f"nak (compile-only, strict): 7 compiled {scope}"
    assert badge(site, "amd") == ("amd: unavailable", GREY)
    assert badge(site, "faulty-py-faulty")[0].endswith(f": 3 failing, 3 pass {scope}")


def test_a_backend_s_badge_is_that_of_its_worst_platform(record, build):
    record(1, "numpy", label="good")
    record(1, "numpy", label="bad", statuses=["fail"])
    site = build()
    assert badge(site, "numpy")[0].endswith("standard level (worst of 2 platforms)")
    assert [badge(site, name)[1] for name in ("numpy", "good/numpy")] == [RED, GREEN]


def test_a_backend_that_declines_most_cases_is_never_green(record, build):
    record(1, "numpy")
    record(2, "numpy", statuses=["unsupported"] * 5)
    site = build()
    assert ": 2 pass of 7 cases · 5 regressions" in badge(site, "numpy")[0]
    assert badge(site, "numpy")[1] == RED
    assert 'data-status="fail">5 regressions' in (site / "platforms/box/index.html").read_text()
    assert "No new failures" not in front_page(site)
    record(3, "numpy", statuses=["unsupported"] * 5)
    assert badge(build(), "numpy")[1] == GREY


def test_a_run_of_a_few_cases_is_not_green_and_hides_no_other_case(record, build):
    record(2, "numpy", "ctypes", only="unary/negative")
    text, colour = badge(build(), "ctypes")
    assert text.endswith("1 pass of 1 case · standard level, only unary/negative")
    assert colour == GREY
    record(1, "numpy", "ctypes")
    text, colour = badge(build(), "ctypes")
    assert "6 pass, 1 known of 7 cases · standard level, then" in text
    assert colour == AMBER
    assert "with 6 cases from as early as 2026-03-01" in front_page(build())


def test_each_case_is_compared_with_its_own_last_result(record, build):
    record(1, "numpy")
    record(2, "numpy", only="unary/negative")
    record(3, "numpy", statuses=["pass", "unsupported", "unsupported"])
    text = front_page(build())
    assert "2 regressions" in text
    assert "from as early as" not in text


def test_a_backend_that_skips_a_run_is_compared_with_its_own_previous_one(record, build):
    record(1, "numpy")
    record(2, "ctypes")
    record(3, "numpy", statuses=["unsupported"] * 4)
    record(4, "ctypes")
    site = build()
    text = front_page(site)
    assert 'data-status="fail">4 regressions' in text
    assert "numpy since 2026-03-01 00:00:00 UTC; ctypes since 2026-03-02" in text
    assert "backend gone" not in text + (site / "platforms/box/history.html").read_text("utf-8")


def test_a_backend_that_comes_back_is_compared_with_its_last_real_run(record, build):
    record(1, "numpy")
    record(2, "numpy", statuses=["unavailable"] * 7)
    assert "backend gone" in front_page(build())
    record(3, "numpy", statuses=["unavailable"] * 7)
    assert "backend gone" not in front_page(build())
    record(4, "numpy", statuses=["unsupported"] * 3)
    assert "3 regressions" in front_page(build())


def test_runs_of_one_minute_or_second_have_different_names(record, build):
    record(1, "numpy", started="2026-03-01T10:00:05Z")
    record(2, "numpy", started="2026-03-01T10:00:40Z")
    record(3, "ctypes", started="2026-03-01T10:00:40Z")
    text = (build() / "platforms/box/history.html").read_text("utf-8")
    for name in ("10:00:05 UTC</a>", "10:00:40 UTC</a>", "10:00:40 UTC (2)</a>"):
        assert text.count(name) == 1


def test_the_front_page_shows_profiles_features_and_the_matrix_s_error(results, record, build):
    record(1, "numpy", "ctypes")
    results["backends"]["numpy"] |= {"profile": "relaxed", "features": ["updates"]}
    results["results"][0]["meets"] = "relaxed"
    next(row for row in results["results"] if row["status"] == "known")["max_ulp"] = 1.7e7
    record(2, "numpy", "ctypes")
    text = front_page(build())
    assert "Not every backend is held to strict: numpy to relaxed." in text
    assert "6 passes meet strict" in text
    assert "profile strict → relaxed" in text
    assert "largest finite error of any value: 1.7e7 ULP" in text
    features = text.split('<tr data-feature="')[1:]
    assert [row.partition('"')[0] for row in features if "<b>yes</b>" in row] == ["updates"]


def test_a_regression_stands_until_its_case_is_run_again(record, build):
    record(1, "numpy")
    record(2, "numpy", statuses=["pass", "unsupported"])
    record(3, "numpy", only="unary/negative")
    site = build()
    assert badge(site, "numpy")[1] == RED
    assert "run-2/index.html#run=" in front_page(site).partition("Regressions")[2]


@pytest.mark.parametrize("filters", ["-k negative", "--lf"])
def test_a_filtered_run_is_not_a_whole_level_and_erases_no_failure(record, build, filters):
    record(2, "numpy", most=1, filters=[filters])
    assert badge(build(), "numpy") == (
        f"numpy (software, strict): 1 pass of 1 case · standard level, {filters}",
        GREY,
    )
    assert "Conforms, in part of a level" in front_page(build())
    record(1, "numpy", statuses=["pass", "fail"])
    text, colour = badge(build(), "numpy")
    assert (": 1 failing, 6 pass of 7 cases" in text, colour) == (True, RED)
    assert "removed" not in front_page(build())


@pytest.mark.parametrize(
    "cut_short",
    [
        {"most": 1, "shard_problems": ["Shard 2/2 is missing."]},
        {"statuses": ["pass", *["not-run"] * 6], "stopped": "-x"},
    ],
)
def test_a_run_that_was_cut_short_changes_only_what_it_reached(record, build, cut_short):
    for label, second in (("good", "pass"), ("bad", "fail"), ("new", None)):
        if second:
            record(1, "numpy", label=label, statuses=["pass", second])
        record(2, "numpy", label=label, **cut_short)
    site = build()
    colours = [badge(site, f"{label}/numpy")[1] for label in ("good", "bad", "new")]
    assert colours == [GREEN, RED, VIOLET]
    assert "Regressions" not in front_page(site)


def test_a_few_cases_under_another_profile_hide_no_other_case(results, record, build):
    record(1, "numpy", statuses=["pass", "fail"])
    results["backends"]["numpy"]["profile"] = "relaxed"
    record(2, "numpy", only="unary/negative")
    assert "(software, strict, then relaxed): 1 failing, 6 pass" in badge(build(), "numpy")[0]


@pytest.mark.parametrize("gap", ["declined", "lost"])
def test_a_badge_follows_the_verdict(results, record, build, gap):
    if gap == "lost":
        results["backends"]["numpy"]["lost"] = {"memory-checks": "a function is gone"}
    for row in results["results"][6:] * (gap == "declined"):
        row |= {"status": "unsupported", "declined": True}
    record(1, "numpy", kind="catalogue")
    text, colour = badge(build(), "numpy")
    assert ("· not checked ·" in text, colour) == (True, VIOLET)
    record(2, "numpy", kind="catalogue", waived=["memory-checks"], min_checked=0.1)
    text, colour = badge(build(), "numpy")
    expected = {"lost": (True, GREEN), "declined": (False, GREY)}[gap]
    assert ("· without memory-checks ·" in text, colour) == expected


def test_a_changed_case_is_no_regression_on_the_site(results, record, build):
    for day, status in enumerate(("pass", "unjudged"), 1):
        results["cases"]["unary/negative/float32/ordinary"]["digest"] = f"graph-{day}"
        record(day, "numpy", statuses=[status])
    text = front_page(build())
    assert ("case changed, now unjudged" in text, "Regressions" in text) == (True, False)


@pytest.fixture
def other(results, variant, save, model):
    """Saves a run of numpy that is not of the catalogue: of a seed, or of a model's digest."""

    def other(day, statuses, seed=None, digest=None, profile="strict"):
        run = variant(results, "box", day)
        run["run"] = {"started": run["run"]["started"]}
        run["backends"] = {"numpy": run["backends"]["numpy"] | {"profile": profile}}
        ids = [f"fuzz/exp/int8/seed{seed}-{n}" if seed else f"model/{n}" for n in range(99)]
        pairs = zip(ids, statuses, strict=False)
        run["results"] = [{"backend": "numpy", "case": id, "status": s} for id, s in pairs]
        if seed:
            run["run"]["seed"] = seed
            run["backends"]["numpy"]["counters"] = Counter(f"graphs {s}" for s in statuses)
        else:
            run["model"] = model | ({"digest": digest} if digest else {})
        save(run, f"other-{day}.json")

    return other


def test_fuzzing_and_models_do_not_count_as_the_catalogue(record, other, build):
    other(2, ["pass"] * 99, seed=7)
    assert badge(build(), "numpy") == ("numpy (software, strict): catalogue not run", GREY)
    record(1, "numpy", statuses=["unsupported"] * 5)
    before = badge(build(), "numpy")
    other(3, ["pass"] * 99, digest="a", profile="relaxed")
    assert badge(build(), "numpy") == before
    assert before == ("numpy (software, strict): 2 pass of 7 cases · standard level", GREY)


def test_a_model_s_failure_stands_until_that_model_passes(record, other, build):
    other(1, ["fail"], digest="a")
    other(2, ["pass"], digest="b")
    record(3, "numpy")
    site = build()
    assert badge(site, "numpy")[0].endswith("7 cases · standard level · 1 failing in models")
    assert front_page(site).count('data-subject="model"') == 2
    report = (site / "platforms/box/index.html").read_text("utf-8")
    assert '<p class="headline" data-status="fail">' in report
    assert re.search(r'href="run-1/index.html[^"]*">Still failing in the model net.onnx', report)
    other(4, ["pass"], digest="a")
    assert badge(build(), "numpy")[1] == GREEN


def test_a_model_that_version_0_1_checked_is_the_same_model_later(record, other, build):
    record(1, "numpy")
    other(2, ["fail"])
    other(3, ["pass"], digest="a")
    assert badge(build(), "numpy")[1] == GREEN


def test_a_find_stands_until_its_graph_is_tried_again(record, other, build):
    other(1, ["pass", "fail"], seed=7)
    other(2, ["pass"] * 9, seed=8)
    other(3, ["pass"], seed=7)
    record(4, "numpy")
    assert badge(build(), "numpy")[0].endswith("1 failing in fuzzing")
    other(5, ["pass", "pass"], seed=7)
    assert badge(build(), "numpy")[1] == GREEN


def test_a_red_platform_leads_to_the_report_with_the_failure(record, build):
    record(1, "numpy", statuses=["pass", "fail"])
    record(2, "numpy", only="unary/negative")
    assert 'class="label" href="platforms/box/run-1/index.html' in front_page(build())
