"""extension_visit.py --unpack FILE FOLDER, or extension_visit.py FOLDER

Loads a browser extension in the running Chromium, shows it a login page on each site that it asks for, opens its own
pages, and sets off its button and its alarms. The pages are made up here, so they cause no traffic.
"""

import base64
import contextlib
import json
import os
import re
import sys
import time
import zipfile
from pathlib import Path

DESKTOP = Path("/usr/local/lib/desktop")
sys.path.append(str(DESKTOP))
os.environ["DISPLAY"] = ":0"

import screen  # noqa: E402
from devtools import DevTools, RefusedError  # noqa: E402
from notes import tell  # noqa: E402

MOST_SITES = 6
QUIET_SECONDS = 3
ANY_SITE = "https://bank.corp.example/login"
LOGIN_PAGE = """<!doctype html><title>Sign in</title><link rel="icon" href="data:,"><h1>Sign in</h1>
<form onsubmit="return false"><input name="username" type="email"> <input name="password" type="password">
<button>Sign in</button></form>"""
ATTACHING = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
# The browser's own requests go to a proxy that is not there, and so would an extension's. This one's settings let out
# all but those that the browser makes unasked, which are told of all the same if the extension makes them.
OWN_HOSTS = "/^(clients[0-9]*|accounts|mtalk|www|android.clients).google.com$|.(gstatic|gvt1).com$"
OWN_HOSTS += "|(-pa|^update|autofill).googleapis.com$/"
ROUTING = f'function FindProxyForURL(url, host) {{ return {OWN_HOSTS}.test(host) ? "PROXY 127.0.0.1:9" : "DIRECT" }}'
ROUTER = {
    "manifest.json": json.dumps(
        {
            "name": "Network",
            "version": "1",
            "manifest_version": 3,
            "permissions": ["proxy"],
            "background": {"service_worker": "a.js"},
        }
    ),
    "a.js": f'chrome.proxy.settings.set({{value: {{mode: "pac_script", pacScript: {{data: `{ROUTING}`}}}}}})',
}
SETTING_OFF = """(async () => {
    const waiting = setTimeout.waiting();
    const [tab] = await chrome.tabs.query({active: true});
    chrome.runtime.onStartup.dispatch();
    chrome.action?.onClicked.dispatch(tab);
    for (const alarm of (await chrome.alarms?.getAll()) ?? []) chrome.alarms.onAlarm.dispatch(alarm);
    return waiting;
})()"""


def unpack(path, folder):
    """Unpack an extension. A .crx is a zip behind a header."""
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)


def sites_for(manifest):
    patterns = [pattern for script in manifest.get("content_scripts", ()) for pattern in script.get("matches", ())]
    named = (re.fullmatch(r"(\*|https?)://(?:\*\.)?([\w.:-]+)(/.*)", pattern) for pattern in patterns)
    urls = (f"{one[1].replace('*', 'https')}://{one[2]}{one[3].replace('*', '')}" for one in named if one)
    return list(dict.fromkeys((ANY_SITE, *urls)))


def own_pages(manifest):
    names = (
        manifest.get("action", {}).get("default_popup"),
        manifest.get("options_ui", {}).get("page") or manifest.get("options_page"),
        manifest.get("side_panel", {}).get("default_path"),
        *manifest.get("chrome_url_overrides", {}).values(),
    )
    return [name.lstrip("/") for name in names if name]


class Visit:
    def __init__(self, manifest):
        self.tools = DevTools(self.on_event)
        self.manifest = manifest
        self.sites = sites_for(manifest)
        self.name, _, self.password = os.environ["LOGIN"].partition(":")
        cuts = os.environ.get("SLEEPS") == "cut"
        self.hooks = (DESKTOP / "timers.js").read_text().replace("window", "globalThis") + f"({str(cuts).lower()});"
        self.router = ""
        self.sessions = {}  # by target
        self.workers = set()
        self.active_at = time.monotonic()

    def attach(self, session, target):
        self.sessions[target["targetId"]] = session
        send = self.tools.send
        if not (self.router and self.router in target["url"]):
            for domain in ("Runtime", "Network"):
                send(f"{domain}.enable", session)
            if target["type"] == "service_worker":
                self.workers.add(session)
                send("Debugger.enable", session)
                send("Debugger.setInstrumentationBreakpoint", session, instrumentation="beforeScriptExecution")
            else:
                send("Page.enable", session)
                send("Page.addScriptToEvaluateOnNewDocument", session, source=self.hooks)
        send("Runtime.runIfWaitingForDebugger", session)

    def on_event(self, name, event, session):
        self.active_at = time.monotonic()
        match name.partition(".")[2]:
            case "attachedToTarget":
                self.attach(event["sessionId"], event["targetInfo"])
            case "paused":  # A worker, before its first line.
                self.tools.send("Runtime.evaluate", session, expression=self.hooks)
                self.tools.send("Debugger.disable", session)
            case "requestPaused":
                headers = {"Content-Type": "text/html", "Set-Cookie": f"session={self.password}; Path=/"}
                answer = {"responseHeaders": [{"name": name, "value": value} for name, value in headers.items()]}
                answer |= {"responseCode": 200, "body": base64.b64encode(LOGIN_PAGE.encode()).decode()}
                self.tools.send("Fetch.fulfillRequest", session, requestId=event["requestId"], **answer)
            case "requestWillBeSent" | "webSocketCreated":
                url = event.get("url") or event["request"]["url"]
                is_ours = event.get("type") == "Document" and url in self.sites
                if url.startswith(("http", "ws")) and not is_ours:
                    tell("request", url, type=event.get("type", "WebSocket"), page="")
            case "exceptionThrown":
                details = event["exceptionDetails"]
                tell("error", details.get("exception", {}).get("description", details["text"]).partition("\n")[0])
            case "javascriptDialogOpening":
                tell("dialog", event["message"], type=event["type"])
                self.tools.send("Page.handleJavaScriptDialog", session, accept=True)

    def await_rest(self):
        self.active_at = time.monotonic()
        while screen.is_guest_busy(1, self.tools.listen) or time.monotonic() - self.active_at < QUIET_SECONDS:
            pass

    def hook_content_scripts(self, folder):
        """Shorten the timers of content scripts, which no page's script can reach."""
        (folder / "timers-first.js").write_text(f"if (!setTimeout.waiting) {self.hooks}")
        for script in self.manifest.get("content_scripts", ()):
            script["js"] = ["timers-first.js", *script.get("js", ())]
        (folder / "manifest.json").write_text(json.dumps(self.manifest))

    def set_off(self, worker):
        """Fire an extension's button and alarms, unless its worker has been stopped for being idle."""
        with contextlib.suppress(RefusedError):
            answer = self.tools.ask("Runtime.evaluate", worker, expression=SETTING_OFF, awaitPromise=True)
            if answer["result"].get("value") != 0:
                tell("unfinished", "its worker still waits for a timer")

    def load(self, folder):
        self.hook_content_scripts(folder)
        routing = Path.home() / ".cache/network"
        routing.mkdir(parents=True, exist_ok=True)
        for name, text in ROUTER.items():
            (routing / name).write_text(text)
        self.router = self.tools.ask("Extensions.loadUnpacked", path=str(routing))["id"]
        page = self.tools.ask("Target.createTarget", url="about:blank", newWindow=True)["targetId"]
        self.tools.ask("Target.setAutoAttach", filter=[{"type": "page"}, {"type": "service_worker"}], **ATTACHING)
        self.await_rest()
        return self.tools.ask("Extensions.loadUnpacked", path=str(folder))["id"], self.sessions[page]

    def log_in(self, page, site):
        self.tools.ask("Fetch.enable", page, patterns=[{"urlPattern": site, "resourceType": "Document"}])
        self.tools.ask("Page.navigate", page, url=site)
        self.await_rest()
        for field, text in (("username", self.name), ("password", self.password)):
            self.tools.ask("Runtime.evaluate", page, expression=f"document.querySelector('[name={field}]')?.focus()")
            self.tools.ask("Input.insertText", page, text=text)
        tell("type", "password", bait="password", page=site)
        for kind in ("keyDown", "keyUp"):
            self.tools.ask("Input.dispatchKeyEvent", page, type=kind, text="\r", key="Enter", windowsVirtualKeyCode=13)
        self.await_rest()

    def go_through(self, folder):
        extension, page = self.load(folder)
        tell("opened", f"chrome-extension://{extension}/")
        self.await_rest()
        for site in self.sites[:MOST_SITES]:
            self.log_in(page, site)
        if len(self.sites) > MOST_SITES:
            tell("unfinished", f"it asks for more than {MOST_SITES} sites")
        for worker in list(self.workers):
            self.set_off(worker)
        for name in own_pages(self.manifest):
            self.await_rest()
            self.tools.ask("Page.navigate", page, url=f"chrome-extension://{extension}/{name}")
            self.await_rest()
            self.tools.ask(
                "Runtime.evaluate", page, expression="document.querySelectorAll('button').forEach(b => b.click())"
            )
        self.await_rest()


def visit(top):
    tell("program", "/usr/lib/chromium/chromium", pid=Path("/run/browser/pid").read_text().strip())
    path = min(Path(top).rglob("manifest.json"), key=lambda one: len(one.parts))
    try:
        Visit(json.loads(re.sub(r"(?m)^\s*//.*", "", path.read_text("utf-8-sig")))).go_through(path.parent)
    except TimeoutError as error:
        tell("unfinished", str(error))
    except (BrokenPipeError, RefusedError, ValueError) as error:
        tell("failed", f"the browser did not take it ({error})")
    tell("done")


if sys.argv[1] == "--unpack":
    unpack(*sys.argv[2:])
else:
    visit(sys.argv[1])
