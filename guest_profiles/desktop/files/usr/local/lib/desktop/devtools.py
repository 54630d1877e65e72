"""The DevTools protocol, over the two pipes that the running browser holds open."""

import contextlib
import itertools
import json
import os
import select
import time
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]
_ANSWER_SECONDS = 120


class RefusedError(Exception):
    """The browser refused a request, most often because the page has gone."""


class DevTools:
    """A connection to the browser. `on_event` gets each event's name, parameters and session."""

    def __init__(self, on_event: Callable[[str, Message, str], None]) -> None:
        self._on_event = on_event
        self._orders = open("/run/browser/orders", "wb")  # noqa: SIM115 - for as long as this program runs
        self._answers = os.open("/run/browser/answers", os.O_RDONLY | os.O_NONBLOCK)
        self._unread = b""
        self._numbers = itertools.count(os.getpid() % 20_000 * 100_000)  # An earlier program's answers may yet come.
        self._awaited: dict[int, Message | None] = {}

    def send(self, method: str, session: str = "", **parameters: object) -> int:
        """Send a request without waiting for the answer."""
        number = next(self._numbers)
        order = {"id": number, "method": method, "params": parameters} | ({"sessionId": session} if session else {})
        self._orders.write(json.dumps(order).encode() + b"\0")
        self._orders.flush()
        return number

    def ask(self, method: str, session: str = "", **parameters: object) -> Message:
        number = self.send(method, session, **parameters)
        self._awaited[number] = None
        deadline = time.monotonic() + _ANSWER_SECONDS
        while (answer := self._awaited[number]) is None:
            if time.monotonic() > deadline:
                raise TimeoutError("the page kept the browser busy")
            self.listen(1)
        del self._awaited[number]
        if "error" in answer:
            raise RefusedError(answer["error"].get("message"))
        return dict(answer["result"])

    def listen(self, seconds: float) -> None:
        """Wait until something arrives, or for that many seconds."""
        if not select.select([self._answers], [], [], seconds)[0]:
            return
        if not (data := os.read(self._answers, 1 << 20)):
            raise BrokenPipeError
        *whole, self._unread = (self._unread + data).split(b"\0")
        for text in whole:
            with contextlib.suppress(json.JSONDecodeError):  # An earlier program may have read its start.
                self._take(json.loads(text.decode(errors="replace")))

    def _take(self, message: Message) -> None:
        if "method" in message:
            self._on_event(message["method"], message.get("params", {}), message.get("sessionId", ""))
        elif message.get("id") in self._awaited:
            self._awaited[message["id"]] = message
