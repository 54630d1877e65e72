"""gesture_visit.py EVENTS KEYS TARGET

Visits a page as usual, but first gives it the events and the keys that its handlers wait for. Both are lists in JSON.
"""

import json
import os
import sys

sys.path.append("/usr/local/lib/desktop")
os.environ["DISPLAY"] = ":0"

import browsing
from browser import Browser
from notes import tell

EVENTS, KEYS = map(json.loads, sys.argv[1:3])
NAMED_KEYS = {"Space": 32, "Enter": 13, "Escape": 27, "Tab": 9, "Shift": 16, "Control": 17, "Alt": 18, "F12": 123}
NAMED_KEYS |= {"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Backspace": 8}
REPEATS = 20  # of a key that is held
CENTRE = {"x": 640, "y": 360}
# No mouse or key is sure to reach the element that listens, so every element is also sent the event by a script.
SENDING = """for (const target of [window, document, ...document.querySelectorAll("*")].slice(0, 3000))
    target.dispatchEvent(Object.assign(new Event(%s), %s));"""


def key_named(name):
    """Describe a key that a page names by its text, its code or its number."""
    if name.isdecimal() and len(name) > 1:
        name = next((known for known, number in NAMED_KEYS.items() if number == int(name)), chr(int(name) % 128))
    name = "Space" if name == " " else name
    if name in NAMED_KEYS:
        return {"key": " " if name == "Space" else name, "code": name, "keyCode": NAMED_KEYS[name]}
    letter = name[-1].lower() if len(name) > 1 else name
    code = f"Digit{letter}" if letter.isdigit() else f"Key{letter.upper()}"
    return {"key": letter, "code": code, "keyCode": ord(letter.upper())}


class GesturingBrowser(Browser):
    has_gestured = False

    def await_rest(self):
        super().await_rest()
        if not self.has_gestured:
            self.has_gestured = True
            for frame in self.own_frames():
                self.gesture(frame)
            super().await_rest()

    def hold(self, session, key):
        facts = {"key": key["key"], "code": key["code"], "windowsVirtualKeyCode": key["keyCode"]}
        text = {"text": key["key"]} if len(key["key"]) == 1 else {}
        for count in range(REPEATS):
            self.tools.send("Input.dispatchKeyEvent", session, type="keyDown", autoRepeat=count > 0, **facts, **text)
        super().await_rest()
        self.tools.send("Input.dispatchKeyEvent", session, type="keyUp", **facts)

    def gesture(self, frame):
        session = frame[0]
        page = self.address_of(frame)
        keys = [key_named(name) for name in KEYS or (["Space"] if any("key" in event for event in EVENTS) else [])]
        for key in keys:
            tell("press", f"the key {key['code']}", page=page)
            self.hold(session, key)
        for event in (event for event in EVENTS if "key" not in event):
            button = "right" if event == "contextmenu" else "left"
            for kind in (
                ("mousePressed", "mouseReleased") if "click" in event or event.startswith(("mouse", "pointer")) else ()
            ):
                self.tools.send("Input.dispatchMouseEvent", session, type=kind, button=button, clickCount=2, **CENTRE)
        super().await_rest()
        for event in EVENTS if frame in self.frames else ():
            for details in keys or [{}]:
                self.evaluate(frame, SENDING % (json.dumps(event), json.dumps(details)))


browsing.Browser = GesturingBrowser
browsing.visit(sys.argv[3])
