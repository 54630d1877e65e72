"""Live sessions: what the API gives of them, and what the web role asks of the pipeline."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from blastcell.model.cells import Cell, Context
from blastcell.model.evidence import Event
from blastcell.model.guest.command_text import Text, Timeout, User, Variables
from blastcell.model.guest.screen import ScreenAction
from blastcell.model.results.report import Finding, Gap, Verdict

MAX_INPUT = 1 << 20
# How these are listed among the commands.
TERMINAL = "(terminal)"
SSH = "(ssh)"
# By find's letters: type, type of a link's target, size, mode, permissions, owner, group, time, target and path.
ENTRY_FIELDS = ("y", "Y", "s", "m", "M", "u", "g", "T@", "l", "p")
SessionStatus = Literal["running", "paused", "closed"]
_Cells = Annotated[int, Meta(ge=1, le=1000)]
_Label = Annotated[str, Meta(max_length=4096)]
TEMPLATE_NAME = r"^[a-z0-9][a-z0-9_.-]{0,62}\Z"
AGENT_HOME = "/home/user"  # where code that was written for E2B expects the user's home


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
    stop_on_malicious: bool = False


class Terms(Struct, frozen=True):
    """What a session was opened with, besides its guest and its network. A copy has the same."""

    template: str = ""  # as its owner named it
    labels: Annotated[dict[_Label, _Label], Meta(max_length=256)] = {}
    stop_on_malicious: bool = False
    when_due: Literal["close", "pause", "sleep"] = "close"  # One that sleeps is resumed by its next use.
    has_agent_home: bool = False  # AGENT_HOME leads to the user's home, and the user may use sudo.
    key: str = ""  # A request that repeats it gets the same session.


class Template(Struct, frozen=True):
    """A session as it was at one moment, from which its owner can open others."""

    name: str
    profile: str
    network: str
    created_at: str
    session: int | None


class TemplateList(Struct, frozen=True):
    """The caller's templates."""

    items: tuple[Template, ...]


class Preview(Struct, frozen=True):
    """`url` opens the port in a browser, within a minute. A program sends its token to `origin`."""

    url: str
    origin: str


class SessionList(Struct, frozen=True):
    """The sessions that the caller may see."""

    items: tuple[Session, ...]


class Closed(Struct, frozen=True):
    """The analysis that holds the report on a session that was closed."""

    analysis_id: int


class Exec(Struct, frozen=True):
    """`command` is run by bash. With `terminal`, which gives rows and columns, an empty one is a login shell."""

    command: Text = ""
    env: Variables = {}
    cwd: Text | None = None
    user: User = "root"
    timeout: Timeout | None = None
    open_stdin: bool = False
    terminal: tuple[_Cells, _Cells] | None = None
    ssh: bool = False  # Its input and output are a connection to an SSH server.
    argv: Annotated[tuple[Text, ...], Meta(max_length=1024)] = ()  # is run in place of bash


class CommandState(Struct, frozen=True):
    """`exit_code` is null while it runs, and negative for the signal that killed it."""

    id: int
    command: str
    exit_code: int | None = None
    timed_out: bool = False
    truncated: bool = False  # Its output passed sessions.output_mib, and the rest was dropped.
    stdout_bytes: int = 0
    stderr_bytes: int = 0
    pid: int | None = None  # in the guest, once it has started


class RunningCommand(Struct, frozen=True):
    """One that has not ended, with what it was started with."""

    state: CommandState
    what: Exec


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
    terms: Terms = Terms()
    env: Variables = {}  # for all its commands
    seconds: float | None = None  # until it is due
    template: str = ""  # one of its owner's, in place of the profile and the network


class DeleteTemplate(Struct, frozen=True, tag=True):
    owner_id: int
    name: str


class AboutSession(Struct, frozen=True, tag=True):
    session: int


class ChangeSession(AboutSession, frozen=True):
    """Answered with the id of the session, of its copy, or of its analysis."""

    change: Literal["pause", "resume", "fork", "close"]


class SetDue(AboutSession, frozen=True):
    """In so many seconds, it is closed or paused, as its terms say."""

    seconds: float
    only_later: bool = False


class SaveTemplate(AboutSession, frozen=True):
    name: Annotated[str, Meta(pattern=TEMPLATE_NAME)]
    replace: bool = False  # any template of that name


class StartCommand(AboutSession, frozen=True):
    """Answered with the command's state, as soon as it has been sent, or once it has its pid."""

    what: Exec
    stdin: bytes = b""
    awaits_pid: bool = False


class ListCommands(AboutSession, frozen=True):
    """Answered with the state of each command."""


class ListRunning(AboutSession, frozen=True):
    """Answered with a RunningCommand for each."""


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
    path: Text
    mode: int
    user: User
    is_sample: bool = False  # The session was opened with it.


class ReadFile(AboutSession, frozen=True):
    """Answered with a command whose output is the file, or the folder's listing."""

    path: Text
    listing: bool


class DoErrand(AboutSession, frozen=True):
    """Answered with a command of the host's own. `describe` puts out ENTRY_FIELDS for a path, down to a `depth`."""

    errand: Literal["describe", "make folder", "move", "remove", "watch"]
    path: Text
    target: Text = ""
    depth: Annotated[int, Meta(ge=0, le=1000)] = 0
    user: User = "root"  # who owns a new folder
    is_polled: bool = False  # A watch then tells only when it is asked.


class EnterImage(AboutSession, frozen=True):
    """The container image that was uploaded there becomes the root of all later commands and paths."""

    path: Text


class OpenPort(AboutSession, frozen=True):
    """Answered with a command whose input goes to that port in the guest, and whose output is the answer."""

    port: Annotated[int, Meta(ge=1, le=65535)]


class RunCell(AboutSession, frozen=True):
    """Answered with the command that stands for it."""

    cell: Cell


class ChangeContext(AboutSession, frozen=True):
    """Answered with all the contexts. One that was created is the last."""

    change: Literal["create", "restart", "remove", "nothing"]
    context: Context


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
    | SetDue
    | SaveTemplate
    | StartCommand
    | ListRunning
    | ListCommands
    | AwaitCommand
    | SteerCommand
    | PutFile
    | ReadFile
    | DoErrand
    | EnterImage
    | OpenPort
    | RunCell
    | ChangeContext
    | ShowFindings
    | ShowScreen
    | UseScreen
)
