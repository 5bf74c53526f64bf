import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.browser

NEGATIVE = "unary/negative/float32/ordinary"
MARKUP = "</script>\"'><marquee>"


def test_the_front_page_answers_a_question_across_platforms(page, site):
    page.goto(f"{site}/index.html")
    expect(page.locator(".platforms .label")).to_have_text(["desk", "lab"])
    page.get_by_label("Search cases").fill("exp float32")
    page.get_by_role("button", name="Look up").click()
    expect(page.locator("#shown")).to_have_text("1 of 7 cases")
    page.locator("tr.variant td[data-status=known] a").nth(1).click()
    expect(page.locator("h1")).to_have_text("lab")
    expect(page.locator(".diagnosis h3")).to_contain_text("known on ctypes")


def test_platforms_disagree_only_where_a_backend_differs_from_itself(page, site):
    page.goto(f"{site}/index.html")
    page.get_by_role("link", name="Where platforms disagree").click()
    expect(page.locator("tr.variant")).to_have_attribute("data-path", NEGATIVE)


def test_history_leads_to_a_regression_and_to_the_run_before(page, site):
    page.goto(f"{site}/platforms/desk/history.html")
    page.get_by_role("link", name=NEGATIVE).click()
    expect(page.locator(".diagnosis h3")).to_contain_text("fail on numpy")
    page.evaluate("setTimeout(() => history.back(), 50)")  # once `evaluate` has returned
    page.locator(".trend a").first.click()
    expect(page.locator("main > .notice")).to_have_text("This platform has a newer run.")
    page.get_by_role("link", name="All platforms").click()
    expect(page.locator("h1")).to_have_text("6 backends on 2 platforms")


@pytest.mark.parametrize(
    "path",
    [
        "index.html",
        "matrix.html",
        "platforms/desk/history.html",
        "platforms/desk/changes.html",
        "platforms/desk/index.html",
        "platforms/desk/index.html#view=failures&list=flat",
        "platforms/desk/index.html#view=deviations",
        "platforms/desk/index.html#view=backends",
        "platforms/desk/index.html#view=accuracy&case=unary/exp/float32/ordinary",
    ],
)
def test_a_page_fits_a_phone(page, site, path):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{site}/{path}")
    if page.locator("#packed-matrix").count():
        expect(page.locator("body[data-ready]")).to_be_attached()
    overflowing = """[document.documentElement, ...document.querySelectorAll("dialog, .changes")]
        .some(box => box.scrollWidth > box.clientWidth)"""
    assert not page.evaluate(overflowing)


def test_a_stranger_s_markup_stays_text(page, sample, build_site):
    results = sample()
    row = next(row for row in results["results"] if row["status"] == "fail")
    results["platform"]["label"] = "box"
    results["backends"] = {MARKUP: {"available": True, "kind": MARKUP, "device": MARKUP}}
    results["listings"] = {"__proto__": MARKUP}
    row |= {"backend": MARKUP, "case": f"unary/{MARKUP}", "listings": {MARKUP: "__proto__"}}
    row["findings"][0]["message"] = row["stderr"] = row["worst"]["got"] = MARKUP
    results["results"] = [row, {"backend": MARKUP, "case": "__proto__", "status": MARKUP}]
    page.goto(f"{build_site(results)}/matrix.html")
    expect(page.locator("thead th b").last).to_have_text(MARKUP)
    assert page.locator("marquee").count() == 0
    page.locator("td[data-status=fail] a").first.click()
    expect(page.locator(".finding")).to_contain_text(MARKUP)
    expect(page.locator(".listing pre")).to_have_text([MARKUP, MARKUP])
    assert page.locator("marquee").count() == 0


def test_benchmarks_and_sweeps_join_their_platform_s_report(page, sample, build_site):
    sweeps = sample("format-1-sweep.json")
    sweeps["sweeps"][1] |= {"complete": False, "modelled": True}
    page.goto(f"{build_site(sample(), sample('format-1-bench.json'), sweeps)}/index.html")
    page.locator(".platforms .label").click()
    page.get_by_role("link", name="Benchmarks").click()
    cache = page.locator(".benchmarks tbody", has_text="program-cache")
    expect(cache.locator("th[scope=row]")).to_contain_text(["gl cleared", "gl kept"])
    cleared, kept = (bar.bounding_box()["width"] for bar in cache.locator(".timing i").all())
    assert kept > 10 * cleared
    page.get_by_role("link", name="Sweeps").click()
    expect(page.locator("#sweep-plots figcaption > span")).to_have_text(
        ["sqrt float32, 1.0 to 3.99", "exp float32, 1.0 to 3.99 incomplete"]
    )
    expect(page.locator(".sweeps tr", has_text="exp")).to_contain_text("not the hardware's")


def test_an_unavailable_backend_s_heading_leads_to_the_reason(page, site):
    page.goto(f"{site}/index.html")
    page.locator(".platforms thead").get_by_role("link", name="amd", exact=True).click()
    expect(page.locator("#notices")).to_contain_text("amd is unavailable on lab: there is no /dev")


def test_a_badge_s_markdown_names_files_that_exist(page, sample, build_site):
    site = build_site(sample())
    page.goto(f"{site}/index.html")
    page.get_by_text("Badges of Debian").click()
    page.get_by_role("button", name="Copy").last.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    image, report = re.findall(r"\]\((.*?)\)", page.evaluate("navigator.clipboard.readText()"))
    assert image == f"{site}/badges/debian-12-amd-epyc/faulty-py-faulty.svg"
    for address in (image, report):
        page.goto(address)


def test_a_link_to_a_regression_outlives_newer_runs(page, sample, build_site):
    runs = [sample() for _ in range(5)]
    for day, run in enumerate(runs, 1):
        run["platform"]["label"] = "box"
        run["run"]["started"] = f"2030-01-0{day}T00:00:00Z"
    runs[1]["results"][0]["status"] = "fail"
    links = []
    for kept, path in [(runs[:2], "index.html"), (runs[:3], "platforms/box/history.html")]:
        site = build_site(*kept)
        page.goto(f"{site}/{path}")
        link = page.locator("details[open]").get_by_role("link", name=NEGATIVE)
        links.append(link.evaluate("link => link.href").removeprefix(site))

    later = build_site(*runs[1:])  # the oldest run has gone, so every folder has another run
    for link in links:
        page.goto(later + link)
        expect(page.locator(".diagnosis h3")).to_contain_text("fail on numpy")
    page.goto(build_site(*runs[2:]) + links[1])
    expect(page.locator("#notices")).to_contain_text("no longer on the site")
    expect(page.locator("#case")).to_be_hidden()


@pytest.mark.parametrize("path", ["index.html", "matrix.html"])
def test_a_wide_window_shows_ten_backends_without_scrolling(page, sample, build_site, path):
    results = sample()
    rows = [row for row in results["results"] if row["backend"] == "numpy"]
    results["backends"] = {f"b{n}": results["backends"]["numpy"] for n in range(10)}
    results["results"] = [row | {"backend": name} for name in results["backends"] for row in rows]
    page.set_viewport_size({"width": 1920, "height": 1080})
    page.goto(f"{build_site(results)}/{path}")
    expect(page.locator("thead th", has_text="b9").first).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("path", ["index.html", "matrix.html", "platforms/box/index.html"])
def test_long_names_break_no_word_and_clip_no_badge(page, sample, build_site, width, path):
    results = sample()
    results["platform"]["label"] = "box"
    rows = [row for row in results["results"] if row["backend"] == "numpy"]
    names = [f"adapters.py:AcceleratorBackendNumber{n}" for n in range(9)]
    results["backends"] = dict.fromkeys(names, results["backends"]["numpy"])
    results["results"] = [row | {"backend": name} for name in names for row in rows]
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{build_site(results)}/{path}")
    expect(page.locator("thead th b", has_text="Number8").first).to_be_attached()
    lines_of_each_word = """headings => headings.flatMap(b => [...b.childNodes]).map(word => {
        const range = document.createRange();
        range.selectNodeContents(word);
        return range.getClientRects().length;
    })"""
    assert max(page.locator("thead th b").evaluate_all(lines_of_each_word)) == 1
    clipped = """images => images.filter(image => image.offsetWidth > image.closest(".badge")
        .clientWidth).length"""
    assert page.locator(".badge img").evaluate_all(clipped) == 0
