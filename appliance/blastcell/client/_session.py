"""A live session, through the REST API."""

import base64
from collections.abc import Callable, Iterator, Mapping
from types import NoneType
from typing import Any, Literal, Self, TypedDict, Unpack

from blastcell.client._connection import ClientError, StrPath, Transport
from blastcell.model import sessions as model
from blastcell.model.display import name_to_text, to_text
from blastcell.model.guest.cells import CellResult, Language
from blastcell.model.guest.screen import MAX_TYPED
from blastcell.model.results.report import Report
from blastcell.model.sessions import CommandOutput, CommandResult, CommandState, Findings, GuestFile

_INPUT_PIECE = 1 << 19
_ANSWER_SECONDS = 120


class CommandOptions(TypedDict, total=False):
    """The options of a command: more variables, the folder to start in, and the user who runs it."""

    env: Mapping[str, str]
    cwd: str
    user: Literal["root", "user"]


class Command:
    """A command that was started, and may still run."""

    def __init__(self, api: Transport, session: int, number: int) -> None:
        self._api = api
        self._path = f"/sessions/{session}/commands/{number}"
        self.id = number

    def _steer(self, **order: object) -> None:
        self._api.json(NoneType, "POST", self._path, json=order, repeatable=False)

    def write(self, data: str | bytes) -> None:
        """Send the command more input. It must have been started with its input open."""
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data), _INPUT_PIECE):
            self._steer(stdin=base64.b64encode(data[start : start + _INPUT_PIECE]).decode())

    def close_stdin(self) -> None:
        """End the command's input."""
        self._steer(close_stdin=True)

    def resize(self, rows: int, columns: int) -> None:
        """Change the size of the command's terminal."""
        self._steer(terminal=[rows, columns])

    def kill(self, signal: int = 9) -> None:
        """Send a signal to the command and to what it started."""
        self._steer(signal=signal)

    def output(self) -> Iterator[CommandOutput]:
        """Yield the command's output from its start, as it comes. The last piece has the exit code."""
        at = {"stdout_at": 0, "stderr_at": 0}
        while True:
            yield (piece := self._api.json(CommandOutput, "GET", self._path, params={**at, "wait": 30}))
            if piece.exit_code is not None:
                return
            at = {"stdout_at": at["stdout_at"] + len(piece.stdout), "stderr_at": at["stderr_at"] + len(piece.stderr)}

    def wait(self, on_output: Callable[[CommandOutput], object] | None = None) -> CommandResult:
        """Wait for the command to end. `on_output` gets each piece of output as it comes."""
        stdout = bytearray()
        stderr = bytearray()
        for piece in self.output():
            stdout += piece.stdout
            stderr += piece.stderr
            if on_output:
                on_output(piece)
        texts = to_text(bytes(stdout)), to_text(bytes(stderr))
        return CommandResult(self.id, piece.exit_code, *texts, piece.timed_out, piece.truncated)


class Session:
    """A live session. Leaving a `with` block closes it, and `report` then covers all that was done in it."""

    def __init__(self, api: Transport, number: int, fetch_report: Callable[[int], Report]) -> None:
        self._api = api
        self._path = f"/sessions/{number}"
        self._fetch_report = fetch_report
        self.id = number
        self.report: Report | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except ClientError:
            if failure is None:  # Else that is the one to tell of. The session will expire.
                raise

    def info(self) -> model.Session:
        """Get the session's status, owner and expiry."""
        return self._api.json(model.Session, "GET", self._path)

    def _start(self, **fields: Any) -> Command:
        given = {name: value for name, value in fields.items() if value is not None} | {"background": True}
        started = self._api.json(CommandResult, "POST", f"{self._path}/exec", json=given, repeatable=False)
        return self.command(started.id)

    def start(
        self, command: str, *, timeout: float | None = None, open_stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> Command:
        """Run a command in the background."""
        return self._start(command=command, timeout=timeout, open_stdin=open_stdin, **options)

    def run(
        self,
        command: str,
        *,
        stdin: str | bytes | None = None,
        timeout: float | None = 120,
        on_output: Callable[[CommandOutput], object] | None = None,
        **options: Unpack[CommandOptions],
    ) -> CommandResult:
        """Run a command, by bash, to its end. An exit code other than 0 is no error."""
        started = self.start(command, timeout=timeout, open_stdin=stdin is not None, **options)
        if stdin is not None:
            started.write(stdin)
            started.close_stdin()
        return started.wait(on_output)

    def run_code(
        self, code: str, *, language: Language = "python", timeout: float = 120, env: Mapping[str, str] | None = None
    ) -> CellResult:
        """Run code in an interpreter that keeps its variables between calls. What the code raises is no error here."""
        given = {"code": code, "language": language, "timeout": timeout, "env": dict(env or {})}
        patience = timeout + _ANSWER_SECONDS
        return self._api.json(CellResult, "POST", f"{self._path}/code", json=given, repeatable=False, timeout=patience)

    def preview(self, port: int) -> model.Preview:
        """Get the addresses at which the owner can reach a web server on this port in the guest."""
        return self._api.json(model.Preview, "POST", f"{self._path}/ports/{port}")

    def save_template(self, name: str, *, replace: bool = False) -> model.Template:
        """Save the session as a template for new sessions. A name that is taken is refused, unless `replace` is set."""
        return self._api.json(model.Template, "POST", f"{self._path}/template", json={"name": name, "replace": replace})

    def terminal(self, rows: int = 24, columns: int = 80, **options: Unpack[CommandOptions]) -> Command:
        """Start a login shell with a terminal."""
        return self._start(terminal=[rows, columns], **options)

    def ssh(self) -> Command:
        """Start a command whose input and output are a connection to an SSH server in the guest."""
        return self._start(ssh=True)

    def command(self, number: int) -> Command:
        """Return a command that was started earlier, perhaps by another client."""
        return Command(self._api, self.id, number)

    def commands(self) -> tuple[CommandState, ...]:
        """List the state of each command that has been started."""
        return self._api.json(model.CommandList, "GET", f"{self._path}/commands").items

    def write(
        self, path: str, content: str | bytes, *, mode: int = 0o644, user: Literal["root", "user"] = "root"
    ) -> None:
        """Put a file into the guest. A copy is scanned and kept with the evidence."""
        facts = {"path": name_to_text(path), "mode": f"{mode:03o}", "user": user}
        self._api.json(NoneType, "PUT", f"{self._path}/file", params=facts, content=content)

    def read(self, path: str) -> bytes:
        """Return the content of a file in the guest."""
        with self._api.open("GET", f"{self._path}/file", params={"path": name_to_text(path)}) as response:
            return response.read()

    def save(self, path: str, to: StrPath) -> None:
        """Copy a file from the guest to this machine."""
        self._api.save(f"{self._path}/file", to, params={"path": name_to_text(path)})

    def files(self, path: str = ".") -> tuple[GuestFile, ...]:
        """List a folder in the guest."""
        return self._api.json(model.FileList, "GET", f"{self._path}/files", params={"path": name_to_text(path)}).items

    def screenshot(self) -> bytes:
        """Return the screen as a PNG. The guest must have a screen."""
        with self._api.open("GET", f"{self._path}/screen") as response:
            return response.read()

    def _use_screen(self, **action: object) -> None:
        self._api.json(NoneType, "POST", f"{self._path}/screen", json={"actions": [action]}, repeatable=False)

    def click(self, x: float, y: float, button: Literal["left", "middle", "right"] = "left") -> None:
        """Click at a point. `x` and `y` are fractions of the screen's width and height, from 0 to 1."""
        self._use_screen(action="click", x=x, y=y, button=button)

    def type_text(self, text: str) -> None:
        """Type text on the guest's American keyboard."""
        for start in range(0, len(text), MAX_TYPED):
            self._use_screen(action="type", text=text[start : start + MAX_TYPED])

    def press(self, key: str) -> None:
        """Press a key, such as `Enter` or `ctrl+l`."""
        self._use_screen(action="key", text=key)

    def findings(self, command: int | None = None) -> Findings:
        """Get the verdict so far, on the whole session or on the command with that id."""
        return self._api.json(Findings, "GET", f"{self._path}/findings", params={"command": command})

    def pause(self) -> None:
        """Save the guest to disk. It refuses commands until it is resumed."""
        self._api.json(model.Session, "POST", f"{self._path}/pause")

    def resume(self) -> None:
        """Resume the session from where it was paused."""
        self._api.json(model.Session, "POST", f"{self._path}/resume")

    def fork(self) -> "Session":
        """Return a new session that is a copy of this one, with its memory, disk and evidence."""
        copy = self._api.json(model.Session, "POST", f"{self._path}/fork", repeatable=False)
        return Session(self._api, copy.id, self._fetch_report)

    def close(self) -> Report:
        """Discard the guest, and return the report on all that was done in it."""
        self.report = self.report or self._fetch_report(self._api.json(model.Closed, "DELETE", self._path).analysis_id)
        return self.report
