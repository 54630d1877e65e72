"""The running browser: following its pages, and telling the host what they do."""

import contextlib
import hashlib
import time
from pathlib import Path

import screen
from devtools import DevTools, Message, RefusedError
from notes import tell

_HERE = Path(__file__).parent
CONTEXT = Path("/run/browser/context")
DOWNLOADS = Path.home() / "Downloads"
_ATTACHING = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_NOT_REQUESTS = ("data:", "blob:", "about:", "chrome", "devtools:")
_OWN_SCHEMES = ("http:", "https:", "file:", "javascript:", *_NOT_REQUESTS)
_QUIET_SECONDS = 1.5
_LOOK_SECONDS = 1.5  # for the host to take a picture of a dialog
_DRAWING_SECONDS = 6
_LONG_POLL_SECONDS = 20


def _is_the_browsers(url: str) -> bool:
    return url.startswith(("chrome", "devtools:"))


class Browser:
    """The running browser. `frames` has the address of each frame that can run scripts, by session and context."""

    def __init__(self, *, cuts_sleeps: bool = False) -> None:
        self.tools = DevTools(self._on_event)
        self._hooks = (_HERE / "timers.js").read_text() + f"({str(cuts_sleeps).lower()});"
        self.pages: dict[str, str] = {}  # each one's target, by its session
        self.frames: dict[tuple[str, int], str] = {}
        self._addresses: dict[str, str] = {}  # by frame
        self._reasons: dict[str, str] = {}
        self._requests: dict[str, float] = {}
        self._loading: set[str] = set()
        self._downloads: dict[str, Message] = {}
        self._active_at = time.monotonic()

    def _allow_downloads(self, *, are_followed: bool) -> None:
        """Allow downloads. One that is followed is saved under its number, since many may have the same name."""
        self.tools.send(
            "Browser.setDownloadBehavior",
            behavior="allowAndName" if are_followed else "allow",
            browserContextId=CONTEXT.read_text(),
            downloadPath=str(DOWNLOADS),
            eventsEnabled=are_followed,
        )

    def attach(self) -> str:
        """Follow every page, and return the session of the one that is shown."""
        self._allow_downloads(are_followed=True)
        self.tools.ask("Target.setAutoAttach", filter=[{"type": "page"}], **_ATTACHING)
        while not self.pages:
            self.tools.listen(1)
        session = next(iter(self.pages))
        self.tools.send("Page.bringToFront", session)
        return session

    def detach(self) -> None:
        """Leave the browser to an analyst."""
        self._allow_downloads(are_followed=False)
        self.tools.ask("Target.setAutoAttach", autoAttach=False, waitForDebuggerOnStart=False, flatten=True)

    def address_of(self, frame: tuple[str, int]) -> str:
        return self._addresses.get(self.frames.get(frame, ""), "")

    def evaluate(self, frame: tuple[str, int], code: str, *, by_value: bool = True) -> Message:
        """Evaluate code in a frame. The result is empty if the frame has gone."""
        session, context = frame
        with contextlib.suppress(RefusedError):
            answer = self.tools.ask(
                "Runtime.evaluate", session, expression=code, contextId=context, returnByValue=by_value, silent=True
            )
            return {} if "exceptionDetails" in answer else answer["result"]
        return {}

    def own_frames(self) -> list[tuple[str, int]]:
        """List the sample's frames, the newest first."""
        return [frame for frame in reversed(self.frames) if not _is_the_browsers(self.address_of(frame))]

    def _is_busy(self) -> bool:
        now = time.monotonic()
        is_fetching = any(now - began < _LONG_POLL_SECONDS for began in self._requests.values())
        return bool(is_fetching or self._loading or self._downloads or now - self._active_at < _QUIET_SECONDS)

    def _is_drawing(self) -> bool:
        """Tell whether the page is still being drawn. An animation does not count, as it never ends."""
        return screen.is_guest_busy(1, self.tools.listen) and time.monotonic() - self._active_at < _DRAWING_SECONDS

    def await_rest(self) -> None:
        """Wait until nothing loads, all is drawn, and no timer is yet to fire."""
        self._active_at = time.monotonic()
        while True:
            while self._is_drawing() or self._is_busy():
                pass
            waiting = (self.evaluate(frame, "setTimeout.waiting()").get("value") for frame in self.own_frames())
            if any(waiting):
                self._active_at = time.monotonic()
            elif not self._is_busy():
                return

    def _on_event(self, name: str, event: Message, session: str) -> None:
        if handler := getattr(self, f"_on_{name.partition('.')[2]}", None):
            self._active_at = time.monotonic()
            handler(event, session)

    def _on_attachedToTarget(self, event: Message, _: str) -> None:
        session = event["sessionId"]
        target = event["targetInfo"]
        send = self.tools.send
        if target["type"] == "page":
            self.pages[session] = target["targetId"]
        if not _is_the_browsers(target["url"]):
            for domain in ("Page", "Runtime", "Network", "Inspector"):
                send(f"{domain}.enable", session)
            send("Emulation.setNavigatorOverrides", session, platform="Win32")
            send("Network.setBlockedURLs", session, urls=["*/favicon.ico"])
            send("Page.addScriptToEvaluateOnNewDocument", session, source=self._hooks)
            send("Target.setAutoAttach", session, **_ATTACHING)
        send("Runtime.runIfWaitingForDebugger", session)

    def _on_detachedFromTarget(self, event: Message, _: str) -> None:
        self._loading.discard(self.pages.pop(event["sessionId"], ""))
        self._on_executionContextsCleared(event, event["sessionId"])

    def _on_targetCrashed(self, event: Message, session: str) -> None:
        tell("failed", "the page crashed the browser")
        self._loading.clear()
        self._on_executionContextsCleared(event, session)

    def _on_executionContextCreated(self, event: Message, session: str) -> None:
        facts = event["context"].get("auxData", {})
        if facts.get("isDefault") and not _is_the_browsers(event["context"]["origin"]):
            self.frames[session, event["context"]["id"]] = facts["frameId"]

    def _on_executionContextDestroyed(self, event: Message, session: str) -> None:
        self.frames.pop((session, event["executionContextId"]), None)

    def _on_executionContextsCleared(self, _: Message, session: str) -> None:
        self.frames = {key: frame for key, frame in self.frames.items() if key[0] != session}

    def _on_frameStartedLoading(self, event: Message, _: str) -> None:
        if event["frameId"] in self.pages.values():
            self._loading.add(event["frameId"])

    def _on_frameStoppedLoading(self, event: Message, _: str) -> None:
        self._loading.discard(event["frameId"])

    def _on_frameRequestedNavigation(self, event: Message, _: str) -> None:
        """Note a navigation. This is the only event for one to another program's scheme."""
        self._reasons[event["url"]] = event["reason"]
        if not event["url"].startswith(_OWN_SCHEMES):
            tell("navigate", event["url"], how=event["reason"], page=self._addresses.get(event["frameId"], ""))

    def _on_frameNavigated(self, event: Message, _: str) -> None:
        frame = event["frame"]
        self._addresses[frame["id"]] = frame["url"]
        if address := frame.get("unreachableUrl"):
            tell("failed", f"the browser could not show {address}")

    def _on_requestWillBeSent(self, event: Message, _: str) -> None:
        url = event["request"]["url"]
        kind = event.get("type", "Other")
        is_for_its_icon = kind == "Other" and url.endswith("/favicon.ico")
        is_told_already = url in self._reasons and not url.startswith(_OWN_SCHEMES)
        if url.startswith(_NOT_REQUESTS) or is_for_its_icon or is_told_already:
            return
        self._requests[event["requestId"]] = time.monotonic()
        page = self._addresses.get(event.get("frameId", ""), "")
        if "redirectResponse" in event:
            tell(
                "navigate" if kind == "Document" else "request",
                url,
                how="redirect",
                type=kind,
                page=event["redirectResponse"]["url"],
            )
        elif kind == "Document":
            tell("navigate", url, how=self._reasons.get(url, "opened"), type=kind, page=page)
        else:
            tell("request", url, type=kind, page=page)

    def _on_webSocketCreated(self, event: Message, _: str) -> None:
        tell("request", event["url"], type="WebSocket", page="")

    def _on_loadingFinished(self, event: Message, _: str) -> None:
        self._requests.pop(event["requestId"], None)

    def _on_loadingFailed(self, event: Message, _: str) -> None:
        was_asked_for = self._requests.pop(event["requestId"], None) is not None
        if was_asked_for and event.get("type") == "Script" and not event.get("canceled"):
            tell("failed", f"a script did not load ({event.get('errorText')})")

    def _on_exceptionThrown(self, event: Message, _: str) -> None:
        details = event["exceptionDetails"]
        if not _is_the_browsers(details.get("url", "")):
            tell("error", details.get("exception", {}).get("description", details["text"]).partition("\n")[0])

    def _on_javascriptDialogOpening(self, event: Message, session: str) -> None:
        tell("dialog", event["message"], type=event["type"])
        time.sleep(_LOOK_SECONDS)
        self.tools.send("Page.handleJavaScriptDialog", session, accept=True, promptText=event.get("defaultPrompt", ""))

    def _on_downloadWillBegin(self, event: Message, session: str) -> None:
        if not session:  # A page tells of it too.
            self._downloads[event["guid"]] = event

    def _on_downloadProgress(self, event: Message, _: str) -> None:
        if event["state"] == "inProgress" or not (began := self._downloads.pop(event["guid"], None)):
            return
        try:
            with (DOWNLOADS / event["guid"]).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            digest = ""
        tell("download", began["suggestedFilename"], sha256=digest, url=began["url"][:2048])
