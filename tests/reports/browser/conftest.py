import json
import os
import shutil
from pathlib import Path

import pytest

from conformance.cli import main

SAMPLES = Path(__file__).parents[1]
FIREFOX = os.environ.get("CONFORMANCE_TEST_FIREFOX")
FIREFOX_PREFERENCES = {
    "dom.events.testing.asyncClipboard": True,
    "browser.sessionhistory.max_total_viewers": 0,  # Playwright misses a return to a cached page
}
PATIENCE = 120_000  # milliseconds: these tests are not of speed, and the machine may be busy


@pytest.fixture(scope="session")
def context():
    """In Chromium, or in the Firefox that CONFORMANCE_TEST_FIREFOX names."""
    api = pytest.importorskip("playwright.sync_api", reason="`nox -s browser` installs Playwright")
    api.expect.set_options(timeout=PATIENCE)
    with api.sync_playwright() as playwright:
        if FIREFOX:  # this channel drives an ordinary Firefox, through WebDriver BiDi
            browser = playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=FIREFOX,
                firefox_user_prefs=FIREFOX_PREFERENCES,
            )
            context = browser.new_context()
        else:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            clipboard = ["clipboard-read", "clipboard-write"]
            context = browser.new_context(offline=True, permissions=clipboard)
        context.set_default_timeout(PATIENCE)
        yield context
        browser.close()


@pytest.fixture
def page(context):
    """A page that must log no error and ask for nothing but local files."""
    page = context.new_page()
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda ask: ask.url.startswith(("file:", "data:")) or problems.append(ask))
    yield page
    page.close()
    assert problems == []


@pytest.fixture(scope="session")
def sample():
    """`sample()` gives the results of a small real run."""
    return lambda name="format-1.json": json.loads((SAMPLES / name).read_text())


@pytest.fixture(scope="session")
def build_site(tmp_path_factory):
    """`build_site(*runs)` gives the address of a new site's folder."""

    def build_site(*runs):
        folder = tmp_path_factory.mktemp("site")
        for number, results in enumerate(runs):
            (folder / f"{number}.json").write_text(json.dumps(results))
        assert main(["report", str(folder), "--out", str(folder / "site")]) == 0
        return (folder / "site").as_uri()

    return build_site


@pytest.fixture(scope="session")
def site(sample, build_site):
    """Two platforms. On "desk", numpy's negative has stopped passing since the run before."""
    lab, before, after = sample(), sample(), sample()
    lab["platform"]["label"] = "lab"
    before["platform"]["label"] = after["platform"]["label"] = "desk"
    after["run"]["started"] = "2030-01-01T00:00:00Z"
    after["results"][0]["status"] = "fail"
    return build_site(lab, before, after)


@pytest.fixture(scope="session")
def report(site):
    return f"{site}/platforms/lab/index.html"
