"""Asking the admin's clamd about a file. Its result is one more finding, and its silence is a gap."""

import contextlib
import re
import socket
import struct
from collections.abc import Iterator
from typing import IO

from blastcell.config.checks import CLAMD_GRANT
from blastcell.confinement.messages import send
from blastcell.model.display import one_line, to_text
from blastcell.model.evidence import Matches
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Judged
from blastcell.model.results.report import Evidence, Finding, Severity
from blastcell.network.relay import Grant
from blastcell.running.context import RunContext
from blastcell.running.recording import granted
from blastcell.store.history.analyses import AnalysisRecord

_RULE = "clamd"
_CHUNK_BYTES = 1 << 18
_MAX_ANSWER_BYTES = 4096
_FOUND = re.compile(r"stream: (.+) FOUND")
_NOT_SCANNED = ("Heuristics.Limits", "Heuristics.Encrypted")
_GUESSES = ("PUA.", "Heuristics.")


@contextlib.contextmanager
def _connection(context: RunContext, number: int) -> Iterator[socket.socket]:
    """Connect to clamd. The pipeline has no network, so the relay carries a connection to another host."""
    clamd = context.settings.clamd
    if clamd.is_local:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(context.limits.stage_seconds)
            connection.connect(clamd.address)
            yield connection
        return
    with granted(context, Grant(number, CLAMD_GRANT, "analysis")) as way:
        if way is None:
            raise ConnectionError("only the service reaches a clamd over the network")
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                send(way.relay, next(iter(way.allowlist.routes())), [theirs.fileno()])
            ours.settimeout(context.limits.stage_seconds)
            yield ours


def _ask(connection: socket.socket, content: IO[bytes]) -> str:
    with contextlib.suppress(BrokenPipeError):  # It hangs up on too much, and says so first.
        connection.sendall(b"zINSTREAM\0")
        while chunk := content.read(_CHUNK_BYTES):
            connection.sendall(struct.pack(">I", len(chunk)) + chunk)
        connection.sendall(bytes(4))
    answer = b""
    while b"\0" not in answer and len(answer) < _MAX_ANSWER_BYTES and (piece := connection.recv(_MAX_ANSWER_BYTES)):
        answer += piece
    return to_text(answer.partition(b"\0")[0]).strip()


def _silence(reason: str) -> Matches:
    return Matches(gaps=(gaps.CLAMD_SILENT.gap(one_line(reason, 300)),))


def scan_content(context: RunContext, content: IO[bytes], number: int) -> Matches:
    """Have clamd scan some content. `number` is that of the analysis, for the relay's log."""
    try:
        with _connection(context, number) as connection:
            answer = _ask(connection, content)
    except OSError as error:
        return _silence(f"It could not be asked: {error.strerror or error}.")
    scanned = Judged("clamd has scanned it")
    if answer == "stream: OK":
        return Matches(judged=scanned)
    found = _FOUND.fullmatch(answer)
    if found is None or found[1].startswith(_NOT_SCANNED):
        return _silence(f"It said: {answer}" if answer else "It did not answer.")
    severity: Severity = "medium" if found[1].startswith(_GUESSES) else "critical"
    evidence = Evidence(None, f"clamd calls it {one_line(found[1], 200)}")
    return Matches((Finding(_RULE, "The virus scanner knows it", severity, (), (evidence,)),), judged=scanned)


def scan_with_clamd(context: RunContext, analysis: AnalysisRecord) -> Matches | None:
    """Have clamd scan an analysis's sample. Return None if there is no clamd, or nothing for it to scan."""
    if not context.settings.clamd.address or analysis.kind != "file" or analysis.is_a_variation:
        return None
    try:
        with (context.folders.get(analysis.folder).files / analysis.sha256).open("rb") as content:
            return scan_content(context, content, analysis.id)
    except FileNotFoundError:
        return _silence("The sample is not in the store.")
