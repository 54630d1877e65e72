"""Headless Chromium on the web UI. It notes every console error and every request that leaves the appliance."""

import contextlib
import os
import re
import shutil
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def wait_after_each_click(page):
    """Playwright's click returns as the next page begins, and a test would read half of that."""
    click = page.click

    def click_and_load(*arguments, **options):
        click(*arguments, **options)
        page.wait_for_load_state()

    page.click = click_and_load


@contextlib.contextmanager
def browse(url, *, expects_failures=False):
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        context = browser.new_context(base_url=url, viewport={"width": 1366, "height": 768})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.set_default_timeout(30_000)
        page = context.new_page()
        wait_after_each_click(page)
        page.on("console", lambda line: line.type == "error" and problems.append(f"{page.url}: {line.text}"))
        page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
        page.on("request", lambda request: request.url.startswith(url) or problems.append(f"outside: {request.url}"))
        page.on("dialog", lambda box: box.accept() if box.type == "confirm" else problems.append(box.message))
        yield page
        browser.close()
    assert expects_failures or problems == []


def log_in(page, name, password):
    page.goto("/")
    look(page, "login")
    page.wait_for_selector("input[name=name]:focus")  # A browser gives the focus some time after loading.
    for text, key in ((name, "Tab"), (password, "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    page.wait_for_selector("header.top")


def look(page, name):
    """No page may be wider than a laptop's screen. With SCREENSHOTS=FOLDER, each is also saved, in light and dark."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} scrolls sideways"
    if folder := os.environ.get("SCREENSHOTS"):
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder) / f"{name}-{scheme}.png")


WIDTHS = (390, 1024, 1440)
# What sticks out of the window, or is cut off by a box that does not scroll. Each menu is opened in turn.
MISFITS = """async () => {
    const found = [];
    const check = (what) => document.documentElement.scrollWidth > innerWidth && found.push(`${what} scrolls sideways`);
    const folds = [...document.querySelectorAll("details:not(.menu, [open])")];
    check("the page");
    folds.forEach((fold) => (fold.open = true));
    check("the unfolded page");
    for (const one of document.querySelectorAll(".parameters dd")) {
        if (one.getBoundingClientRect().right > innerWidth) found.push(`${one.textContent} is off the screen`);
    }
    folds.forEach((fold) => (fold.open = false));
    for (const menu of document.querySelectorAll(".menu")) {
        menu.open = true;
        await new Promise((resolve) => setTimeout(resolve));
        const { left, right } = menu.lastElementChild.getBoundingClientRect();
        if (left < 0 || right > innerWidth) found.push(`${menu.firstElementChild.textContent} opens off the screen`);
        menu.open = false;
    }
    return found;
}"""


def violations(page):
    found = Axe().run(page).response["violations"]
    return [f"{one['id']} at {one['nodes'][0]['target']}: {one['nodes'][0]['failureSummary']}" for one in found]


def examine(page, path):
    """What is wrong with a page at any width: its layout, and what axe finds, in light and dark by turns."""
    faults = []
    for width, scheme in zip(WIDTHS, ("light", "light", "dark"), strict=True):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        page.goto(path)
        faults += (f"{path} at {width}: {fault}" for fault in (*page.evaluate(MISFITS), *violations(page)))
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{re.sub(r'[^a-z0-9]+', '-', path)[1:40]}-{width}.png")
    return faults
