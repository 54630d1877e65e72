"""Acting in a page as a victim would."""

import contextlib
import json
import os
import re
import time
from collections import Counter
from pathlib import Path

import screen
from browser import CONTEXT, Browser
from devtools import Message, RefusedError
from notes import tell

_LOOKING = (Path(__file__).parent / "looking.js").read_text()
_WARM_UP_PAGE = Path(__file__).parent / "warm-up.html"
_MOST_ACTS = 12
_MOST_LOGINS = 2  # on one page. Many refuse the first password, to be given another.
_MOST_LINKS = 500
_ASKS_TO_PASTE = re.compile(
    r"\bpaste\b|(ctrl|cmd|⌘)\W{0,5}v\b|win(dows)?( key| button)?\W{0,5}[rx]\b|\brun dialog", re.I
)

Frame = tuple[str, int]


class _Victim:
    def __init__(self, browser: Browser) -> None:
        self._browser = browser
        self._tools = browser.tools
        self._name, _, self._password = os.environ["LOGIN"].partition(":")
        self._pressed: set[tuple[str, str, int]] = set()
        self._logins = Counter[str]()
        self._refreshed: set[str] = set()

    def _look(self, frame: Frame) -> Message:
        seen: Message = self._browser.evaluate(frame, f"{_LOOKING}.seen").get("value") or {}
        address = self._browser.address_of(frame)
        if not seen or (address == "about:blank" and not seen["text"]):
            return seen
        if seen["needsWindows"]:
            tell("failed", "it has script or a control that only Windows runs")
        tell("page", address[:2048], title=seen["title"], text=seen["text"])
        links = {url.partition("#")[0]: words for url, words in seen["links"]}
        for url, words in list(links.items())[:_MOST_LINKS]:
            tell("link", url[:2048], text=words)
        if len(links) > _MOST_LINKS:
            tell("unfinished", f"it has more than {_MOST_LINKS} links")
        for code in seen["code"] if _ASKS_TO_PASTE.search(seen["text"]) else ():
            tell("paste", code)
        return seen

    def _click(self, frame: Frame, index: int) -> None:
        """Click an element with the mouse, since pages check whether a click is real."""
        session = frame[0]
        element = self._browser.evaluate(frame, f"{_LOOKING}.toPress({index})", by_value=False).get("objectId")
        self._tools.ask("DOM.scrollIntoViewIfNeeded", session, objectId=element)
        for corners in self._tools.ask("DOM.getContentQuads", session, objectId=element)["quads"][:1]:
            location = {"x": sum(corners[::2]) / 4, "y": sum(corners[1::2]) / 4}
            self._tools.send("Input.dispatchMouseEvent", session, type="mouseMoved", **location)
            for kind in ("mousePressed", "mouseReleased"):
                self._tools.ask("Input.dispatchMouseEvent", session, type=kind, button="left", clickCount=1, **location)

    def _log_in(self, frame: Frame, fields: list[tuple[str, bool]]) -> None:
        """Fill in a login form from its last field up, so that the empty fields keep their indexes."""
        address = self._browser.address_of(frame)
        for index, (name, is_masked) in reversed(list(enumerate(fields))):
            self._browser.evaluate(frame, f"{_LOOKING}.fields[{index}].focus()")
            self._tools.ask("Input.insertText", frame[0], text=self._password if is_masked else self._name)
            tell("type", name, bait="password" if is_masked else "name", page=address)
        self._browser.await_rest()
        self._pressed = {pressed for pressed in self._pressed if pressed[0] != address}
        if not self._press_next(frame, self._look(frame)):
            for kind in ("keyDown", "keyUp"):
                self._tools.ask(
                    "Input.dispatchKeyEvent", frame[0], type=kind, text="\r", key="Enter", windowsVirtualKeyCode=13
                )

    def _unpressed(self, frame: Frame, seen: Message) -> list[tuple[int, tuple[str, str, int]]]:
        labels = seen.get("buttons", [])
        keys = [(self._browser.address_of(frame), label, labels[:at].count(label)) for at, label in enumerate(labels)]
        return [(index, key) for index, key in enumerate(keys) if key not in self._pressed]

    def _press_next(self, frame: Frame, seen: Message) -> bool:
        for index, key in self._unpressed(frame, seen)[:1]:
            self._pressed.add(key)
            tell("press", key[1], page=key[0])
            self._click(frame, index)
            return True
        return False

    def _act_in(self, frame: Frame, seen: Message) -> bool:
        """Take the next action in a frame, and tell whether there was any left."""
        address = self._browser.address_of(frame)
        if seen.get("fields") and self._logins[address] <= _MOST_LOGINS:
            self._logins[address] += 1
            self._log_in(frame, seen["fields"])
        elif seen.get("refresh") and seen["refresh"] not in self._refreshed:
            self._refreshed.add(seen["refresh"])
            self._browser.evaluate(frame, f"location = {json.dumps(seen['refresh'])}")
        else:
            return self._press_next(frame, seen)
        return True

    def _act(self) -> bool:
        views = {frame: self._look(frame) for frame in self._browser.own_frames()}
        if copied := screen.clipboard():
            tell("clipboard", copied)
        try:
            return any(self._act_in(frame, seen) for frame, seen in views.items())
        except RefusedError:  # The page changed under our hands.
            return True

    def _move_about(self) -> None:
        """Move the mouse, since some pages wait for a sign that a person is there."""
        self._browser.await_rest()
        for session in list(self._browser.pages):
            for step in range(1, 5):
                self._tools.send("Input.dispatchMouseEvent", session, type="mouseMoved", x=170 * step, y=90 * step)
            for way in (1, -1):
                self._tools.send(
                    "Input.dispatchMouseEvent", session, type="mouseWheel", x=640, y=400, deltaX=0, deltaY=400 * way
                )

    def go_through(self) -> None:
        self._move_about()
        for _ in range(_MOST_ACTS):
            self._browser.await_rest()
            if not self._act():
                return
        raise TimeoutError(f"it had more than {_MOST_ACTS} things to press")


def visit(target: str) -> None:
    """Visit a file or a URL."""
    address = Path(target).as_uri() if target.startswith("/") else target
    tell("program", "/usr/lib/chromium/chromium", pid=Path("/run/browser/pid").read_text().strip())
    browser = Browser(cuts_sleeps=os.environ.get("SLEEPS") == "cut")
    try:
        answer = browser.tools.ask("Page.navigate", browser.attach(), url=address)
        if "errorText" in answer and not answer.get("isDownload"):
            tell("failed", f"the browser could not open it ({answer['errorText']})")
        else:
            tell("opened", address)
        _Victim(browser).go_through()
    except TimeoutError as error:
        tell("unfinished", str(error))
    except (BrokenPipeError, RefusedError) as error:
        tell("failed", f"the browser gave up ({error})")
    tell("done")


def warm_up() -> None:
    """Show a page, so that QEMU has translated the code for that, and then a blank one again."""
    browser = Browser()
    session = browser.attach()
    for address in (_WARM_UP_PAGE.as_uri(), "about:blank"):
        browser.tools.ask("Page.navigate", session, url=address)
        browser.await_rest()
        for frame in browser.own_frames():
            browser.evaluate(frame, f"{_LOOKING}.seen")
    browser.tools.ask("Page.resetNavigationHistory", session)
    browser.detach()


def make_ready() -> None:
    """Open the window that pages are shown in."""
    while not Path("/run/browser/answers").exists():
        time.sleep(1)
    tools = Browser().tools
    context = None
    while context is None:
        with contextlib.suppress(TimeoutError, BrokenPipeError):
            context = tools.ask("Target.createBrowserContext", proxyServer="direct://")["browserContextId"]
    CONTEXT.write_text(context)
    tools.ask("Browser.grantPermissions", browserContextId=context, permissions=["clipboardSanitizedWrite"])
    page = tools.ask("Target.createTarget", url="about:blank", browserContextId=context, newWindow=True)
    window = tools.ask("Browser.getWindowForTarget", targetId=page["targetId"])
    tools.ask("Browser.setWindowBounds", windowId=window["windowId"], bounds={"windowState": "maximized"})
