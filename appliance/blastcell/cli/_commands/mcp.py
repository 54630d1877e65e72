"""blastcell mcp"""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import click
from mcp.server import MCPServer
from mcp.types import CallToolResult, ToolAnnotations
from pydantic import Field

from blastcell.cli import _mcp_answers as answers
from blastcell.cli._remote import connected, remote_options
from blastcell.client import Client, ClientError, Session
from blastcell.model.errors import BadInputError
from blastcell.model.guest.cells import Language
from blastcell.model.job import MAX_TIMEOUT
from blastcell.version import VERSION

_INSTRUCTIONS = (
    "Blastcell runs files and code in a disposable machine that has no real network, and says what they did. "
    "A verdict is clean, inconclusive, suspicious or malicious. Inconclusive is not clean. " + answers.WARNING
)
_Seconds = Annotated[int, Field(ge=1, le=MAX_TIMEOUT, description="How long it may run, in seconds.")]


def _answering(work: Callable[[], CallToolResult]) -> CallToolResult:
    """Run a tool, and mark any error message as untrusted, because it may quote the sample."""
    try:
        return work()
    except (ClientError, BadInputError, OSError) as error:
        code = error.code if isinstance(error, ClientError) else "bad_request"
        return answers.marked({"error": code}, {"message": str(error)}, is_error=True)


class _Tools:
    """The MCP tools. The assistant reads the docstrings of the public methods."""

    def __init__(self, client: Client, within: Path, profile: str) -> None:
        self._client = client
        self._within = within
        self._profile = profile
        self._session: Session | None = None
        self._lock = threading.Lock()

    def _sample(self, path: str, content: str) -> Path | bytes:
        if bool(path) == bool(content):
            raise BadInputError("Give either a path or content.")
        if content:
            return content.encode()
        file = Path(path).expanduser().resolve()
        if not file.is_relative_to(self._within):
            raise BadInputError(f"Only files under {self._within} may be analysed.")
        if not file.is_file():
            raise BadInputError(f"{file} is not a file.")
        return file

    def analyze_file(
        self,
        path: Annotated[str, Field(description="A file on this machine.")] = "",
        content: Annotated[str, Field(description="Text to analyse, in place of a path.")] = "",
        name: Annotated[str, Field(description="The file name to give it.")] = "",
        timeout: _Seconds = 120,
    ) -> CallToolResult:
        """Run or read a suspicious file, package, image or mail in the sandbox, and wait for the verdict."""

        def analyse() -> CallToolResult:
            sample = self._sample(path, content)
            return answers.of_report(self._client.analyze(sample, name=name or None, timeout=timeout))

        return _answering(analyse)

    def get_report(self, analysis_id: int) -> CallToolResult:
        """Read the report on an earlier analysis, or on a session that has ended."""
        return _answering(lambda: answers.of_report(self._client.report(analysis_id)))

    def _run(self, code: str, language: Language, timeout: int) -> CallToolResult:
        if self._session is None or self._session.info().status == "closed":
            self._session = self._client.session(profile=self._profile, stop_on_malicious=True)
        session = self._session
        try:
            result = session.run_code(code, language=language, timeout=timeout)
            seen = session.findings()
        except ClientError as error:
            if error.status != 409:
                raise
            return answers.of_report(session.close())
        if seen.verdict == "malicious":
            return answers.of_report(session.close())
        return answers.of_cell(session.id, result, seen)

    def run_code(self, code: str, language: Language = "python", timeout: _Seconds = 120) -> CallToolResult:
        """Run code in the sandbox, and get its output with the verdict on all the code so far.

        Variables and files last between calls. Code that is malicious ends the session, and the next call starts anew.
        """
        with self._lock:
            return _answering(lambda: self._run(code, language, timeout))

    def close(self) -> None:
        if self._session:
            with contextlib.suppress(ClientError):
                self._session.close()


@click.command()
@click.option(
    "--within",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default="/",
    help="Let the assistant send only files under this folder.",
)
@click.option("--profile", default="auto", metavar="NAME", help="The guest for run_code.")
@remote_options
def mcp(within: Path, profile: str, **remote: Any) -> None:
    """Serve the tools analyze_file, run_code and get_report to an assistant, over standard input and output."""
    server = MCPServer("blastcell", instructions=_INSTRUCTIONS, version=VERSION, log_level="WARNING")
    with connected(**remote) as client, contextlib.closing(_Tools(client, within, profile)) as tools:
        contained = ToolAnnotations(destructive_hint=False, open_world_hint=False)
        server.add_tool(tools.analyze_file, annotations=contained)
        server.add_tool(tools.run_code, annotations=contained)
        server.add_tool(tools.get_report, annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
        server.run("stdio")
