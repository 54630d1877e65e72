"""What a run leaves behind, and what the later stages make of it. docs/architecture.md describes the format."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from blastcell.model.guest.screen import Screenshot
from blastcell.model.guest.visit import Visit
from blastcell.model.results.documents import Document, Link
from blastcell.model.results.proofs import Ended, Judged, Ran, Read, Whole
from blastcell.model.results.report import (
    Decoded,
    Dependency,
    FileActivity,
    Finding,
    Gap,
    Layer,
    Mail,
    Member,
    Network,
    Process,
    RegistryChange,
    Run,
    Sample,
)

EVIDENCE_VERSION = 2
TOOL_ARGUMENT = "tool's argument"  # the kind of the bait that an extension or an MCP server is given
KERNEL_SOCKETS = "/tmp/kernel-"  # how the path of each kernel's socket begins

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class CommandNote(Struct, frozen=True):
    """A note in the trace: the host started this command, and what it does belongs to this phase."""

    phase: str
    argv: tuple[str, ...]
    sample_path: str = ""
    source: str = ""  # for a trigger: the file that holds the job
    # A tool installs or fetches the sample, and its ordinary work is not the sample's. The output of a visit is
    # its notes, and none of its work is the sample's. A knock speaks to the place that is its argv.
    # A starter is a tool whose every program is the sample's. A kernel runs the code that each cell hands it.
    # The last is SERVER_LOG's.
    role: Literal["sample", "tool", "lister", "visit", "knock", "starter", "kernel", "cell", "wine log"] = "sample"
    # What must hold, or there is a gap. The run goes on after one that had to pass, and not after one that had to
    # succeed.
    check: Literal["loads", "succeeds", "passes", "nothing"] = "loads"
    must_start: bool = False  # for an upload to a session: it is the session's sample
    kernel: int = 0  # for a cell: the stream of its kernel
    own_files: tuple[str, ...] = ()  # for an installer: the files of the earlier versions of what it installs


# The log of a server that acts for the processes of another system. Evidence stores its role under this name.
SERVER_LOG = CommandNote("sample", (), role="wine log", check="nothing")


class Secret(Struct, frozen=True):
    """A piece of bait. `value` is random, and made for one run. `path` is a file, or `$NAME` for a variable."""

    kind: str
    path: str
    value: str


class Bait(Struct, frozen=True):
    """The secrets of one run, and the files and variables that hold them."""

    secrets: tuple[Secret, ...] = ()
    files: dict[str, str] = {}
    variables: dict[str, str] = {}
    identity: tuple[Secret, ...] = ()  # no secrets, but they tell which host this is


class KeptFile(Struct, frozen=True):
    """A note in the trace: this content was in that inode. `size` is its whole size in the guest."""

    device: int
    inode: int
    size: int
    kept: int
    sha256: Digest


class Sealed(Struct, frozen=True):
    """One file of the evidence, as it was when the folder was sealed, and before any compression."""

    size: int
    sha256: Digest


class Manifest(Struct, frozen=True):
    """Written last. A folder that has one is sealed."""

    version: int
    sample: Sample
    run: Run | None
    gaps: tuple[Gap, ...]
    started_at: float = 0  # the host's clock at time zero of the trace
    baseline: Digest | None = None  # among the files: the guest's own small text files, as a gzipped tar
    members: tuple[Member, ...] = ()
    to_run: tuple[str, ...] = ()  # the paths of the members that get an analysis each
    mail: tuple[Mail, ...] = ()
    supplied: dict[Digest, str] = {}  # further content to scan, with its name
    read: Read | None = None
    contents: dict[str, Sealed] = {}  # by path in the folder
    digest: Digest | None = None  # of the rest of the manifest
    documents: tuple[Document, ...] = ()
    links: tuple[Link, ...] = ()
    inert: Ran | None = None  # Reading showed that there is nothing in it to run.
    visited: tuple[str, ...] = ()  # the addresses that the browser went to
    dependencies: tuple[Dependency, ...] = ()

    @property
    def has_digests(self) -> bool:
        return self.version > 1


class Event(Struct, omit_defaults=True):
    """One thing that a process did or tried. Repeats are folded into `count`."""

    id: int
    time: float
    phase: str
    process: int | None
    program: str
    action: str
    subject: str
    result: str = "ok"
    details: dict[str, str] = {}
    count: int = 1
    new: bool = False  # Its subject is a file that the run itself made.
    layer: int | None = None  # of a container image: the last that brought code which its process runs


class Behaviour(Struct, frozen=True):
    """What the trace shows of a run, with its share of the proofs. `events` is how many there are."""

    processes: tuple[Process, ...] = ()
    files: tuple[FileActivity, ...] = ()
    network: Network = Network()
    kept: dict[Digest, tuple[str, int | None]] = {}  # each kept content's path, and the event that wrote it
    memory: dict[int, tuple[str, int | None]] = {}  # each dump's program, and its event
    decoded: tuple[Decoded, ...] = ()
    mentions: tuple[tuple[str, str], ...] = ()  # wallets and mining pools that it named
    stdout: str = ""
    stderr: str = ""
    events: int = 0
    registry: tuple[RegistryChange, ...] = ()
    gaps: tuple[Gap, ...] = ()
    ran: Ran | None = None
    ended: Ended | None = None
    whole: Whole | None = None
    screenshots: tuple[Screenshot, ...] = ()
    visit: Visit | None = None
    layers: tuple[Layer, ...] = ()
    layer_of: dict[str, int] = {}  # by the digest of kept content, or the number of a dump


class Traffic(Struct, frozen=True):
    """What the capture and the journal show of a run, with their share of the proofs."""

    network: Network = Network()
    gaps: tuple[Gap, ...] = ()
    whole: Whole | None = None


class Facts(Struct, frozen=True):
    """The mail and the links of a manifest, under the admin's settings. It has `ran` if no link waits for a visit."""

    mail: tuple[Mail, ...] = ()
    links: tuple[Link, ...] = ()
    gaps: tuple[Gap, ...] = ()
    ran: Ran | None = None


class Matches(Struct, frozen=True):
    """What a scan found. It has `judged` only if it finished."""

    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    judged: Judged | None = None
    to_extract: tuple[tuple[str, str], ...] = ()  # an extractor's label, and the digest or dump that its rule matched
