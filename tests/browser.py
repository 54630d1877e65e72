"""Headless Chromium on the web UI. It notes every console error and every request that leaves the appliance."""

import contextlib
import os
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def browse(url):
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        context = browser.new_context(base_url=url, viewport={"width": 1366, "height": 768})
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and problems.append(f"{page.url}: {line.text}"))
        page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
        page.on("request", lambda request: request.url.startswith(url) or problems.append(f"outside: {request.url}"))
        page.on("dialog", lambda box: box.accept() if box.type == "confirm" else problems.append(box.message))
        yield page
        browser.close()
    assert problems == []


def log_in(page, name, password):
    page.goto("/")
    look(page, "login")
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
