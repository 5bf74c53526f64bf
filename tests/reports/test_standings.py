"""What badges and the front page say of a backend, over several runs."""

from xml.etree import ElementTree

import pytest

GREEN, GREY, AMBER, RED = "#157347", "#5a6473", "#96590a", "#c0212f"


@pytest.fixture
def record(results, variant, save):
    """Saves a run of some backends, as if the sample's seven cases were a whole level."""

    def record(day, *backends, only="", statuses=(), label="box", **settings):
        run = variant(results, label, day, patterns=[only] * bool(only), **settings)
        run["backends"] = {name: run["backends"][name] for name in backends}
        rows = [
            r for r in run["results"] if r["backend"] in backends and r["case"].startswith(only)
        ]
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


def test_fuzzing_adds_to_what_is_known_of_a_backend(results, variant, record, save, build):
    record(1, "ctypes")
    fuzzed = variant(results, "box", 2, patterns=[], seed=7)
    del fuzzed["run"]["level"]
    save(fuzzed | {"results": [{"backend": "ctypes", "case": "fuzz/exp/int8/0", "status": "pass"}]})
    text, _ = badge(build(), "ctypes")
    assert text.endswith("of 8 cases · standard level, then only fuzzing, from seed 7")
