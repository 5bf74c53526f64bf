"""Take docs/report.png and docs/site.png again, in Chromium. Needs Playwright.

conformance run && conformance report runs/ --out site
python tools/screenshots.py conformance-report site
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH = 1280
COLUMN = 160  # pixels for each backend, in a matrix that needs more than WIDTH


def take(browser, source, picture, height):
    page = browser.new_page(viewport={"width": WIDTH, "height": height})
    page.goto(source.absolute().as_uri())
    page.wait_for_selector("body[data-ready]", timeout=120_000)
    columns = page.locator(".matrix thead th").count() + 1  # the first is twice as wide
    page.set_viewport_size({"width": max(WIDTH, COLUMN * columns), "height": height})
    page.reload()
    page.wait_for_selector("body[data-ready]", timeout=120_000)
    page.screenshot(path=picture)
    print(picture)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("report", type=Path, help="the folder of one run")
    parser.add_argument("site", type=Path, help="the folder of a site")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs")
    args = parser.parse_args()
    pages = {"report.png": args.report / "index.html", "site.png": args.site / "matrix.html"}
    for source in pages.values():
        if not source.is_file():
            parser.error(f"there is no {source}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, source in pages.items():
            take(browser, source, args.out / name, height=960)


if __name__ == "__main__":
    main()
