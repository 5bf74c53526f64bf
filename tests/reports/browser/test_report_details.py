"""The report of a run that has something of everything: profiles, faults of each kind, a model."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

FAULTY = "faulty.py:Faulty"
ADD = "binary/add/int8/ordinary"
EXP = "unary/exp/float32/ordinary"
MATMUL = "matmul/matmul/float32/17x33x19-ordinary"
NEGATIVE = "unary/negative/float32/ordinary"
RSQRT = "unary/rsqrt/float32/ordinary"
SQRT = "unary/sqrt/float32/ordinary"
HALF_SQRT = "unary/sqrt/float16/ordinary"


@pytest.fixture(scope="module")
def varied(sample, build_site):
    results = sample()
    results["platform"]["label"] = "box"
    rows = {(row["case"], row["backend"]): row for row in results["results"]}
    results["backends"]["numpy"] |= {"profile": "relaxed", "features": ["updates"]}
    results["backends"]["ctypes"]["features"] = []
    rows[RSQRT, "numpy"] |= {"meets": "relaxed", "max_ulp": 900.0}
    rows[MATMUL, "numpy"]["statistical"] = True
    rows[HALF_SQRT, "numpy"]["status"] = "unjudged"
    rows[SQRT, FAULTY] |= {
        "max_ulp": 6.2e6,
        "unstable": "order",
        "after": [ADD],
        "failing_parts": [],  # as version 0.1 wrote it
        "allowed_by": ["relaxed"],
    }
    results["deviations"]["dies"] = {
        "file": "mine.toml",
        "cases": ["unary"],
        "check": "crash",
        "reason": "The compiler aborts.",
        "limits": "",
        "excuses_anything": True,
    }
    for case, check in [(RSQRT, "crash"), (ADD, "static:rebuild")]:
        finding = {"check": check, "message": "it broke", "deviations": ["dies"]}
        rows[case, "ctypes"] = {"case": case, "backend": "ctypes", "status": "known"}
        rows[case, "ctypes"]["findings"] = [finding]
    rows[ADD, "ctypes"]["unchecked"] = True
    rows[EXP, "ctypes"]["worst"]["ulp"] = None
    rows[EXP, "ctypes"]["max_ulp"] = 60.0
    lost_nan = {"status": "known", "worst": rows[EXP, "ctypes"]["worst"]}
    rows[NEGATIVE, "ctypes"] |= lost_nan
    del rows[HALF_SQRT, "nak"]
    results["results"] = list(rows.values())
    return f"{build_site(results)}/platforms/box/index.html"


def cell(page, path, backend):
    place = ["numpy", "ctypes", "amd-rdna3", "nak", FAULTY].index(backend)
    return page.locator(f"tr[data-path='{path}'] td").nth(place)


def expect_cases(page, *ids):
    """The matrix is drawn before the box's input event returns."""
    paths = "rows => rows.map(row => row.dataset.path)"
    assert page.locator("tr.variant").evaluate_all(paths) == list(ids)


def test_cells_tell_apart_what_would_look_alike(page, varied):
    page.goto(varied)
    expect(cell(page, RSQRT, "numpy")).to_have_text("pass relaxed 900 ULP")
    expect(cell(page, NEGATIVE, "numpy")).to_have_text("pass 0 ULP")
    expect(cell(page, MATMUL, "numpy")).to_contain_text("pass statistical")
    expect(cell(page, RSQRT, "ctypes")).to_have_text("known crash")
    expect(cell(page, ADD, "ctypes")).to_have_text("unchecked static")
    expect(cell(page, EXP, "ctypes")).to_have_text("known ∞, else 60 ULP")
    expect(cell(page, "unary/sqrt", "nak")).to_have_text("50% compiled 1 not in run")
    expect(page.locator(".matrix thead .profile")).to_have_text(["relaxed", *["strict"] * 4])
    expect(page.locator(".card[data-backend=numpy]")).to_contain_text("5 passes meet strict")
    expect(page.locator("#excusing-anything")).to_contain_text("The compiler aborts.")
    cell(page, HALF_SQRT, "numpy").click()
    expect(page.locator(".diagnosis .notice")).to_contain_text("It is not a pass.")


def test_a_case_labels_each_error_figure_and_its_command_has_the_earlier_cases(page, varied):
    page.goto(f"{varied}#case={SQRT}&on={FAULTY}")
    diagnosis = page.locator(".diagnosis")
    expect(diagnosis).to_contain_text("Largest error6.2e6 ULP of any value, wrong or allowed")
    expect(diagnosis).to_contain_text("Its error169 ULP")
    expect(diagnosis).to_contain_text("only their combination fails")
    expect(diagnosis).to_contain_text("Allowed byrelaxed")
    expect(diagnosis.locator("h3")).to_contain_text("depends on earlier cases")
    expect(diagnosis.locator(".command code")).to_contain_text(f"-b {FAULTY} --after {ADD}")


def test_searches_as_people_type_them(page, varied):
    page.goto(varied)
    expect(page.locator("body[data-ready]")).to_be_attached()
    for search, cases in [
        ("fp16", [HALF_SQRT]),
        ("SQRT, float32", [SQRT]),
        ("sqrt exp f32", [SQRT, EXP]),
        ("unary/{exp,rsqrt}", [RSQRT, EXP]),
        ("'{unary/sqrt, add}/{half,i8}'", [HALF_SQRT, ADD]),
        ("*sqrt/fp32", [SQRT, RSQRT]),
        ("crash", [RSQRT, ADD]),
        ("known crash", [RSQRT]),
        ("fail crash", [SQRT, RSQRT, ADD, MATMUL]),
        ("timeout", []),
        ("bf16", []),
        ("{a,b}" * 30, []),
        ("sqrt float16 ctypes", [HALF_SQRT]),
    ]:
        page.get_by_label("Search cases").fill(search)
        expect_cases(page, *cases)
    expect(page.locator(".matrix thead th b")).to_have_text(["Op", "ctypes"])


def test_a_link_to_what_the_run_lacks_says_so(page, varied):
    page.goto(f"{varied}#backend=cuda")
    expect(page.locator("#notices")).to_have_text("These results have no backend named cuda.")
    page.goto(f"{varied}#case={SQRT}&on=cuda")
    expect(page.locator("#case-body > .notice")).to_contain_text("no result on cuda")


def test_a_case_and_its_deviation_lead_to_each_other_and_entries_can_be_searched(page, varied):
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"{varied}#case={RSQRT}&on=ctypes")
    page.get_by_role("link", name="This entry and its 2 results").click()
    entries = page.locator(".deviations tbody tr:visible")
    expect(entries.get_by_text("The compiler aborts.")).to_be_in_viewport(ratio=1)
    expect(entries.locator("li code")).to_have_text([RSQRT, ADD])
    entries.get_by_role("link", name="2 on ctypes").click()
    expect(page.locator("tr.variant")).to_have_count(2)
    page.get_by_role("button", name="Clear").click()
    page.locator("[data-tab=deviations]").click()
    expect(entries).to_have_count(2)
    for search, reason in [("aborts", "aborts"), ("add int8", "aborts"), ("amd-rdna3", "exp2")]:
        page.get_by_label("Search cases").fill(search)
        expect(entries).to_have_count(1)
        expect(entries).to_contain_text(reason)


def test_every_failure_is_in_a_flat_list_that_can_be_filtered(page, varied):
    page.goto(f"{varied}#view=failures")
    page.get_by_role("link", name="Every failure").click()
    expect(page.locator(".failure-table th code")).to_have_text([SQRT, ADD, MATMUL])
    page.get_by_label("Search cases").fill("sqrt")
    expect(page.locator(".failure-table tbody tr")).to_contain_text(["values are wrong"])
    expect(page.locator(".failure-table tbody tr")).to_have_count(1)


def test_plots_agree_with_the_matrix_and_account_for_every_backend_and_op(page, varied):
    page.goto(f"{varied}#view=accuracy")
    plot = page.locator(".plot", has_text="rsqrt")
    expect(plot.locator(".legend li").first).to_contain_text("900 ULP")
    expect(plot.locator(".beyond")).to_have_count(1)
    expect(plot).to_contain_text("No values from: ctypes (known crash); nak (compiled)")
    expect(page.locator("#inexact")).to_contain_text("negative float32: ctypes ∞ ULP")
    plot.locator(".picture").hover()
    expect(plot.locator(".readout")).to_contain_text("bound 2")


def test_a_case_opens_at_its_top_and_leaves_no_step_in_the_history(page, varied, report):
    page.set_viewport_size({"width": 1280, "height": 400})
    page.goto(report)
    page.goto(varied)
    dialog = page.locator("#case")
    for case in (SQRT, EXP):
        cell(page, case, "ctypes").click()
        expect(page.locator("#case-title")).to_have_text(case)
        assert dialog.evaluate("dialog => dialog.scrollTop") == 0
        page.locator(".chooser button").first.click()
        expect(page.locator(".diagnosis h3")).to_contain_text("on numpy")
        assert dialog.evaluate("dialog => (dialog.scrollTop = 100, dialog.scrollTop)") > 0
        page.keyboard.press("Escape")
        expect(page).to_have_url(varied)
    page.evaluate("setTimeout(() => history.back(), 50)")  # once `evaluate` has returned
    expect(page).to_have_url(report)


def test_results_are_on_the_first_screen_of_a_laptop(page, report):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(report)
    expect(page.locator(".matrix tbody tr").nth(5)).to_be_in_viewport(ratio=1)


def test_each_backend_s_features_are_shown(page, varied):
    page.goto(f"{varied}#view=backends")
    expect(page.locator("tr[data-feature=updates] td")).to_have_text(["yes", *["no"] * 4])


def test_values_that_are_wrong_together_are_shown_against_their_limit(page, sample, build_site):
    results = sample()
    results["platform"]["label"] = "box"
    row = next(row for row in results["results"] if row["status"] == "fail")
    row["worst"]["joint"] = {"statistic": "bias", "measured": -0.02, "limit": 0.005}
    page.goto(f"{build_site(results)}/platforms/box/index.html#case={SQRT}&on={FAULTY}")
    expect(page.locator(".gauge")).to_have_text(["2% too small", "0.5%"])
    bias, limit = (bar.bounding_box()["width"] for bar in page.locator(".gauge i").all())
    assert bias == pytest.approx(4 * limit, rel=0.05)
    expect(page.locator(".diagnosis")).not_to_contain_text("Worst wrong element")


def test_a_model_leads_the_page(page, sample, build_site):
    results = sample() | {"model": sample("model.json")}
    results["platform"]["label"] = "box"
    page.goto(f"{build_site(results)}/platforms/box/index.html")
    model = page.locator("#model")
    expect(model).to_be_in_viewport(ratio=1)
    expect(model).to_contain_text("1 node not imported")
    model.locator(".picture .wrong-node").hover(force=True)
    expect(model.locator(".readout")).to_have_text(f"Node 2, Sqrt /b{FAULTY} 0.1, wrong")
    model.get_by_role("link", name="Open its case").click()
    expect(page.locator(".diagnosis h3")).to_contain_text(f"fail on {FAULTY}")
