import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

FAULTY = "faulty.py:Faulty"
ADD = "binary/add/int8/ordinary"
EXP = "unary/exp/float32/ordinary"
MATMUL = "matmul/matmul/float32/17x33x19-ordinary"
SQRT = "unary/sqrt/float32/ordinary"
HALF_SQRT = "unary/sqrt/float16/ordinary"


def expect_cases(page, *ids):
    rows = page.locator("tr.variant")
    expect(rows).to_have_count(len(ids))
    assert rows.evaluate_all("rows => rows.map(row => row.dataset.path)") == list(ids)


def test_a_fresh_run_leads_from_a_failure_to_its_case_and_to_pytest_s_log(page, tmp_path):
    faulty = f"{Path(__file__).parents[1] / 'faulty.py'}:Faulty"
    command = ["conformance", "run", SQRT, "-b", "numpy", "-b", faulty, "-j", "1", "--out", "."]
    command += ["--no-deviations", "--timeout", "90"]
    assert subprocess.run([sys.executable, "-m", *command], cwd=tmp_path).returncode == 1
    page.goto((tmp_path / "index.html").as_uri())
    page.locator("[data-tab=failures]").click()
    expect(page.locator(".cause")).to_contain_text("sqrt on float32: wrong values")
    page.locator(".cause a").click()
    expect(page.locator(".finding")).to_contain_text("values are wrong")
    command = shlex.split(page.locator("#case .command code").text_content())
    assert command[-3:] == ["--no-deviations", "--timeout", "90"]
    repeated = subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, capture_output=True)
    assert (repeated.returncode, b"wrong" in repeated.stdout) == (1, True), repeated.stderr
    page.get_by_role("button", name="Close").click()
    page.get_by_role("link", name="pytest log").click()
    expect(page.locator("td.col-backend")).to_contain_text("Faulty")
    expect(page.locator("td.col-status")).to_have_text("fail")
    expect(page.locator("td.col-error")).to_contain_text("values are wrong")
    expect(page.locator("#environment")).to_contain_text("NumPy, with planted faults")
    page.evaluate("setTimeout(() => history.back(), 50)")  # once `evaluate` has returned
    expect(page.locator(".cause")).to_be_visible()


def test_cards_say_what_each_backend_is(page, report):
    page.goto(report)
    expect(page.locator(".card .kind")).to_have_text(
        ["software", "software", "emulated", "compile-only", "software"]
    )
    card = page.locator(".card[data-backend=ctypes]")
    expect(card.locator(".counts li")).to_have_text(["6 pass", "1 known"])
    expect(card).to_contain_text("clang 20.1.8")
    expect(page.locator(".card[data-backend=amd]")).to_contain_text("Remedy: use a machine")
    card.get_by_text("1 known").click()
    expect_cases(page, EXP)


def test_a_cell_gives_the_worst_status_and_error(page, report):
    page.goto(report)
    expect(page.locator("tr[data-path='unary/sqrt'] td")).to_have_text(
        ["pass 0.5 ULP"] * 2 + ["pass 0.5 ULP modelled", "compiled", "1 fail 50% pass 169 ULP"]
    )


def test_filters_narrow_the_matrix_and_live_in_the_address(page, report):
    page.goto(report)
    page.get_by_label("Search cases").fill("sqrt")
    expect_cases(page, HALF_SQRT, SQRT)
    page.get_by_label("Dtype").select_option("float16")
    expect_cases(page, HALF_SQRT)
    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect_cases(page, HALF_SQRT)
    expect(page.get_by_label("Dtype")).to_have_value("float16")

    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Backends disagree").check()
    expect_cases(page, SQRT, EXP, ADD, MATMUL)
    page.get_by_role("checkbox", name="New failures").check()
    expect_cases(page, SQRT, ADD, MATMUL)
    page.get_by_label("Status").select_option("fail")
    expect_cases(page, SQRT, MATMUL)
    page.get_by_label("Family").select_option("binary")
    expect(page.locator("#no-match")).to_be_visible()


def test_a_case_shows_its_graph_every_answer_its_code_and_a_command(page, report):
    page.goto(report)
    page.locator("tr[data-path='unary/sqrt'] td[data-status=fail] a").click()
    expect(page.locator("#case-title")).to_have_text(SQRT)
    expect(page.locator(".graph")).to_have_text("sqrt(a) where a: float32[65536]")
    expect(page.locator(".answers dt")).to_have_text(
        ["wanted", "numpy", "ctypes", "amd-rdna3 modelled", FAULTY]
    )
    expect(page.locator(".answers .chosen")).to_contain_text("7.989206")
    page.locator(".listing summary").click()
    expect(page.get_by_text("return sqrt(a)")).to_be_visible()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert (
        page.evaluate("navigator.clipboard.readText()") == f"conformance repro {SQRT} -b {FAULTY}"
    )
    page.evaluate("setTimeout(() => history.back(), 50)")  # once `evaluate` has returned
    expect(page.locator("#case")).to_be_hidden()


def test_a_known_case_gives_its_reason_and_a_wrong_matrix_its_map(page, report):
    page.goto(f"{report}#view=deviations")
    page.get_by_role("link", name="1 on amd-rdna3").click()
    page.locator("tr.variant td a").click()
    expect(page.locator(".excuse")).to_contain_text("exp(x) is exp2(x / ln 2)")
    expect(page.locator(".diagnosis .notice")).to_contain_text("rest on a model")
    page.goto(f"{report}#case={MATMUL}")
    corner = "".join(f"M{column},16h1v1h-1z" for column in (16, 17, 18))
    expect(page.locator(".error-map path")).to_have_attribute("d", corner)
    page.goto(f"{report}#case=no/such/case")
    expect(page.locator("#case")).to_contain_text("no such case")


def test_a_plot_puts_a_failing_backend_above_the_bound_and_the_others_below(page, report):
    page.goto(f"{report}#view=accuracy")
    expect(page.locator("#errorless")).to_contain_text("negative float32")
    expect(page.locator(".plot figcaption b")).to_have_text(["sqrt", "rsqrt", "exp"])
    picture = page.locator(".picture > svg").first
    tops = "paths => paths.map(path => path.getBBox().y)"
    [bound] = picture.locator(".bound").evaluate_all(tops)
    above = [top < bound for top in picture.locator(".marks").evaluate_all(tops)]
    assert above == [False, False, False, True]


def test_the_keyboard_reaches_a_case_and_comes_back(page, report):
    page.goto(report)
    expect(page.locator("body[data-ready]")).to_be_attached()
    page.keyboard.press("/")
    page.keyboard.type("exp")
    expect_cases(page, EXP)
    page.locator("tr.op .name").focus()
    page.keyboard.press("Enter")
    expect_cases(page)
    for key in ("ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".diagnosis h3")).to_contain_text("known on ctypes")
    page.keyboard.press("Escape")
    expect(page.locator("tr.op td a").nth(1)).to_be_focused()


def test_a_status_has_a_symbol_and_the_dark_scheme_is_dark(page, report):
    page.goto(report)
    symbol = "label => getComputedStyle(label, '::before').content"
    statuses = ["pass", "known", "fail", "compiled", "unsupported"]
    labels = [page.locator(f".status[data-status={status}]").first for status in statuses]
    assert len({label.evaluate(symbol) for label in labels}) == len(statuses)
    red = r"+getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]"
    assert page.evaluate(red) > 200
    if os.environ.get("CONFORMANCE_TEST_FIREFOX"):
        pytest.skip("Firefox cannot be told to prefer the dark scheme")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(red) < 50
