"""Live sessions: what the API gives of them, and what the web role asks of the pipeline."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from blastcell.model._evidence import Event
from blastcell.model._report import Finding, Gap, Verdict
from blastcell.model._screen import ScreenAction

MAX_COMMAND = 100_000
MAX_INPUT = 1 << 20
MAX_SECONDS = 7 * 86400
# How these are listed among the commands.
TERMINAL = "(terminal)"
SSH = "(ssh)"
SessionStatus = Literal["running", "paused", "closed"]
User = Literal["root", "user"]
_Text = Annotated[str, Meta(max_length=MAX_COMMAND, pattern=r"^[^\x00]*\Z")]
_Variable = Annotated[str, Meta(max_length=256, pattern=r"^[^\x00=]+\Z")]
_Cells = Annotated[int, Meta(ge=1, le=1000)]


class Session(Struct, frozen=True):
    """`analysis_id` is that of its report, once it is closed, and `note` says why if its owner did not close it."""

    id: int
    status: SessionStatus
    owner: str
    profile: str
    network: str
    created_at: str
    expires_at: str
    forked_from: int | None = None
    analysis_id: int | None = None
    note: str | None = None
    ready_seconds: float = 0  # from acceptance until it could take a command


class SessionList(Struct, frozen=True):
    """The sessions that the caller may see."""

    items: tuple[Session, ...]


class Closed(Struct, frozen=True):
    """The analysis that holds the report on a session that was closed."""

    analysis_id: int


class Exec(Struct, frozen=True):
    """`command` is run by bash. With `terminal`, which gives rows and columns, an empty one is a login shell."""

    command: _Text = ""
    env: Annotated[dict[_Variable, _Text], Meta(max_length=256)] = {}
    cwd: _Text | None = None
    user: User = "root"
    timeout: Annotated[float, Meta(gt=0, le=MAX_SECONDS)] | None = None
    open_stdin: bool = False
    terminal: tuple[_Cells, _Cells] | None = None
    ssh: bool = False  # Its input and output are a connection to an SSH server.


class CommandState(Struct, frozen=True):
    """`exit_code` is null while it runs, and negative for the signal that killed it."""

    id: int
    command: str
    exit_code: int | None = None
    timed_out: bool = False
    truncated: bool = False  # Its output passed sessions.output_mib, and the rest was dropped.
    stdout_bytes: int = 0
    stderr_bytes: int = 0


class CommandList(Struct, frozen=True):
    """A session's commands, in the order in which they were started."""

    items: tuple[CommandState, ...]


class CommandOutput(Struct, frozen=True):
    """The next piece of each stream, in base64. `exit_code` comes with the last piece."""

    stdout: bytes
    stderr: bytes
    exit_code: int | None
    timed_out: bool = False
    truncated: bool = False


class CommandResult(Struct, frozen=True):
    """Bytes that are not UTF-8 are written as \\xNN. `exit_code` is null for a command in the background."""

    id: int
    exit_code: int | None
    stdout: str
    stderr: str
    timed_out: bool = False
    truncated: bool = False


class GuestFile(Struct, frozen=True):
    """One entry of a folder in the guest. `mode` is in octal."""

    name: str
    type: Literal["file", "folder", "link", "other"]
    size: int
    mode: str
    modified: float


class FileList(Struct, frozen=True):
    """A folder in the guest. If it is `truncated`, there are more."""

    items: tuple[GuestFile, ...]
    truncated: bool


class Findings(Struct, frozen=True):
    """On all that was done so far, or on one command and what it started. `events` are the latest."""

    verdict: Verdict
    score: int
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    events: tuple[Event, ...] = ()


class OpenSession(Struct, frozen=True, tag=True):
    """Answered with the new session's id."""

    owner: str
    profile: str
    network: str
    accepted_at: float
    owner_id: int


class AboutSession(Struct, frozen=True, tag=True):
    session: int


class ChangeSession(AboutSession, frozen=True):
    """Answered with the id of the session, of its copy, or of its analysis."""

    change: Literal["pause", "resume", "fork", "close"]


class StartCommand(AboutSession, frozen=True):
    """Answered with the command's state, as soon as it has been sent."""

    what: Exec
    stdin: bytes = b""


class ListCommands(AboutSession, frozen=True):
    """Answered with the state of each command."""


class AwaitCommand(AboutSession, frozen=True):
    """Answered once it has ended, or has more output than `seen` bytes in all, or after `seconds`."""

    command: int
    seen: int
    seconds: float


class SteerCommand(AboutSession, frozen=True):
    """Input, a signal or a new terminal size for a command that runs."""

    command: int
    stdin: bytes = b""
    close_stdin: bool = False
    signal: int = 0
    terminal: tuple[_Cells, _Cells] | None = None


class PutFile(AboutSession, frozen=True):
    """The content waits in a folder of the store."""

    folder: str
    sha256: str
    path: _Text
    mode: int
    user: User
    is_sample: bool = False  # The session was opened with it.


class ReadFile(AboutSession, frozen=True):
    """Answered with a command whose output is the file, or the folder's listing."""

    path: _Text
    listing: bool


class ShowFindings(AboutSession, frozen=True):
    """Answered with the verdict so far: on the session, or on one command."""

    command: int | None = None


class ShowScreen(AboutSession, frozen=True):
    """Answered with a ScreenView: as soon as that is another than the version `seen`, or after `seconds`."""

    seen: int
    seconds: float


class UseScreen(AboutSession, frozen=True):
    """The mouse and the keyboard."""

    actions: tuple[ScreenAction, ...]


SessionAsk = (
    ChangeSession
    | StartCommand
    | ListCommands
    | AwaitCommand
    | SteerCommand
    | PutFile
    | ReadFile
    | ShowFindings
    | ShowScreen
    | UseScreen
)
