"""What reading source code finds, and the variations of a run that may wake it. See docs/dormant-code.md."""

from typing import Literal

from msgspec import Struct

from blastcell.model.results.report import Gap

UNKNOWN_TEXT = "\ufffc"  # It stands for the part of a text that reading could not work out.
WHOLE_ENVIRONMENT = "$*"  # as a secret
DIFF = "source diff"  # as a sample's type, and in the place of its launcher
PLANTED_SECRET = "planted secret"  # the kind of decoy that only a variation has

Subject = Literal[
    "date", "host name", "user", "locale", "time zone", "platform", "variable", "argument", "processors", "memory",
    "file", "folder", "program", "random", "event", "key", "main",
]  # fmt: skip
Operator = Literal["==", "!=", "<", "<=", ">", ">=", "contains", "lacks", "set", "unset"]
OperationKind = Literal[
    "send_secret", "run_download", "remote_shell", "persist", "destroy", "tamper",
    "contact", "read_secret", "run", "capability",
]  # fmt: skip


class Check(Struct, frozen=True):
    """One comparison of the machine with a constant, such as that the year is at least 2029.

    `name` is a variable's name, a path, an argument's position, a date's strftime format, or the range of a draw.
    """

    subject: Subject
    name: str = ""
    operator: Operator = "set"
    value: str = ""


class Guard(Struct, frozen=True):
    """A condition in the source that an operation depends on. It is met if all of its `checks` hold.

    Putting `forced` in the place of the bytes in `span` meets it too.
    """

    file: str
    line: int
    text: str
    checks: tuple[Check, ...] = ()
    span: tuple[int, int] | None = None
    forced: str = ""


class Operation(Struct, frozen=True):
    """Something sensitive that the source can do, with the conditions for it.

    `target` is a URL, a path or a command. `function` is set if only a call from outside reaches the operation.
    `start_file` is the file whose top level, or whose function, leads to it.
    """

    kind: OperationKind
    file: str
    line: int
    target: str = ""
    host: str = ""
    secret: str = ""  # a path, or $NAME for a variable
    guards: tuple[Guard, ...] = ()
    function: str = ""
    start_file: str = ""
    hides_host: bool = False  # The host's name is nowhere in the source as plain text.


class SourceFile(Struct, frozen=True):
    """A file of source code. `sha256` is that of the file as it came, before line ends or encoding were converted."""

    path: str
    language: str
    sha256: str
    content: bytes


class Unreadable(Struct, frozen=True):
    """Source that could not be read, with the reason as the end of a sentence."""

    file: str
    line: int
    reason: str


class ReadCode(Struct, frozen=True):
    """A request to read stored files, each given by its digest with its path. The sample is `sample`, if it is read.

    It may pass a file, which gets the sample's source as lines of JSON.
    """

    files: dict[str, str]
    sample: str | None = None
    launcher: str = ""


class Reading(Struct, frozen=True):
    """The answer to ReadCode. `sources` has the files that the operations name, and `package` is ecosystem and name."""

    operations: tuple[Operation, ...] = ()
    unreadable: tuple[Unreadable, ...] = ()
    sources: dict[str, SourceFile] = {}
    package: tuple[str, str] | None = None
    gaps: tuple[Gap, ...] = ()


class Start(Struct, frozen=True):
    """A file that a variation starts after the usual phases, or a function in it that it calls."""

    file: SourceFile
    function: str = ""


class Variation(Struct, frozen=True, omit_defaults=True):
    """How a further run differs from the first. `name` says that in words.

    A `forced` one runs `script` in place of the sample, or starts a changed file.
    """

    name: str = ""
    forced: bool = False
    time: int | None = None  # in seconds since 1970
    host_name: str = ""
    user: str = ""
    is_unprivileged: bool = False
    platform: Literal["", "windows", "macos"] = ""
    locale: str = ""
    variables: dict[str, str] = {}
    secret_variables: tuple[str, ...] = ()  # Each gets a decoy as its value.
    unset_variables: tuple[str, ...] = ()
    args: tuple[str, ...] | None = None
    processors: int = 0
    memory_gib: int = 0
    secret_files: tuple[str, ...] = ()  # Each is created with a decoy in it.
    folders: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    starts: int = 1
    draw: tuple[float, int] | None = None  # what a random draw gives: as a fraction of its range, and as a number
    gestures: tuple[str, ...] = ()  # the names of a page's events
    keys: tuple[str, ...] = ()
    start: Start | None = None
    script: bytes | None = None
