import csv
import os
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from server import running

APP = Path(__file__).parents[2] / "app.py"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with running([sys.executable, APP], tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
        path = next(filter(None, found), playwright.chromium.executable_path)
        if not Path(path).exists() and not os.environ.get("CI"):
            pytest.skip("needs Chromium: install it, or run `playwright install chromium`")
        camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        browser = playwright.chromium.launch(executable_path=path, args=camera)
        yield browser
        browser.close()


class Visitor:
    """One person's browser window."""

    def __init__(self, page, url, query):
        self.page, self.url, self.requests, self.errors = page, url, [], []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on(
            "console",
            lambda said: said.type == "error" and self.errors.append((said.text, said.location)),
        )
        page.goto(f"{url}/?{query}")
        page.wait_for_selector("section[aria-busy]:visible")
        self.settle()

    def settle(self):
        """Wait until every view on screen shows the current settings."""
        self.page.wait_for_function(
            """() => new Promise((done) => {
                let calm = 0;
                const look = () => {
                    const busy = document.querySelector("section[aria-busy=true], .uploading");
                    calm = busy ? 0 : calm + 1;
                    calm > 8 ? done(true) : requestAnimationFrame(look);
                };
                look();
            })"""
        )

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        self.page.wait_for_selector(f"[data-tab={name}]:visible")
        self.settle()

    def open(self, fold):
        fold = self.page.locator(f"[data-fold={fold}]")
        if fold.get_attribute("open") is None:
            fold.locator("summary").first.click()
        fold.evaluate("(fold) => fold.scrollIntoView()")
        self.settle()
        return fold

    def control(self, name):
        return self.page.locator(f"[name={name}]")

    def set(self, name, value):
        control = self.control(name)
        is_menu = control.evaluate("(element) => element.tagName") == "SELECT"
        (control.select_option if is_menu else control.fill)(str(value))
        self.settle()

    def upload(self, target, *files):
        self.page.locator(f"[data-upload={target}]").set_input_files(files)
        self.settle()

    def panel(self, viewer, name):
        return self.page.locator(f'[data-viewer={viewer}] [data-panel="{name}"]')

    def caption(self, viewer, name):
        return self.panel(viewer, name).locator(".caption").text_content()

    def pixels(self, viewer, name):
        return (
            self.panel(viewer, name).locator(".picture").evaluate("(canvas) => canvas.toDataURL()")
        )

    def point(self, viewer, name, across, down):
        """Move the mouse to a share of a panel's width and height."""
        box = self.panel(viewer, name).locator(".picture").bounding_box()
        self.page.mouse.move(
            box["x"] + across * box["width"], box["y"] + down * box["height"], steps=4
        )

    def drag(self, viewer, name, start, end):
        self.point(viewer, name, *start)
        self.page.mouse.down()
        self.point(viewer, name, *end)
        self.page.mouse.up()
        self.settle()

    def download(self, button):
        with self.page.expect_download() as download:
            button.click()
        return download.value.path()

    def table(self, chart):
        """The rows of a chart's CSV."""
        text = self.download(chart.get_by_label("Save as CSV")).read_text(encoding="utf-8-sig")
        return list(csv.DictReader(text.splitlines()))

    def export(self, fold):
        """Press Export, and return the links to the files."""
        button = self.open(fold).locator("[data-export]")
        button.click()
        expect(button).to_be_enabled()
        assert self.page.locator(f"[data-fold={fold}] .export .problem").text_content() == ""
        return self.page.locator(f"[data-fold={fold}] .files a")

    def views_asked_for(self):
        """Since the last call."""
        asked = [
            url.partition("/lab_api/view/")[2] for url in self.requests[getattr(self, "_seen", 0) :]
        ]
        self._seen = len(self.requests)
        return [view for view in asked if view]


@pytest.fixture
def visit(browser, request):
    """Opens the page. Every visit must end with no console error and no request to another host."""
    visitors = []

    def visit(query="", width=1366, height=768, url=None, **options):
        url = url or request.getfixturevalue("server").url
        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        visitors.append(Visitor(context.new_page(), url, query))
        return visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.page.context.close()
    for visitor in visitors:
        # A browser may look for an icon at the host's root before the page has named its own.
        assert [x for x in visitor.errors if "/favicon.ico" not in str(x)] == []
        own = (visitor.url, "blob:", "data:")
        assert [url for url in visitor.requests if not url.startswith(own)] == []
