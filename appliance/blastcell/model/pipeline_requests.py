"""What the web role can ask of the pipeline."""

from msgspec import Struct

from blastcell.model.guest.screen import Screenshot
from blastcell.model.results.report import Network, Process, Severity
from blastcell.model.sessions import DeleteTemplate, OpenSession, SessionAsk
from blastcell.model.suppressions import Excuse


class Wake(Struct, frozen=True, tag=True):
    """There is something new in the queue."""


class ShowPool(Struct, frozen=True, tag=True):
    """Answered with a PoolState."""


class ShowMetrics(Struct, frozen=True, tag=True):
    """Answered with the pipeline's counters, in Prometheus's text format."""


class CompileRules(Struct, frozen=True, tag=True):
    """Answered once the rules in force are compiled."""


class ShowLive(Struct, frozen=True, tag=True):
    """Answered with what a running analysis has done so far."""

    analysis: int


class Rescore(Struct, frozen=True, tag=True):
    """Answered with the number of the new revision."""

    analysis: int


class ImportRules(Struct, frozen=True, tag=True):
    """The upload waits in a folder of the store."""

    folder: str
    sha256: str
    file_name: str
    set: str
    level: Severity | None = None
    is_named: bool = False  # The admin chose the set's name.


class TryRules(Struct, frozen=True, tag=True):
    """Answered with a Trial for each analysis."""

    text: str
    analyses: tuple[int, ...]


class CheckRules(Struct, frozen=True, tag=True):
    """Answered with the rules in a text. It is an error if any of them does not compile."""

    text: str


class PreviewExcuse(Struct, frozen=True, tag=True):
    """Answered with what an exception would change, if each of these analyses were rescored."""

    excuse: Excuse
    analyses: tuple[int, ...]


class Live(Struct, frozen=True):
    """The latest of what a running sample has done."""

    processes: tuple[Process, ...] = ()
    network: Network = Network()
    process_count: int = 0
    event_count: int = 0
    screenshots: tuple[Screenshot, ...] = ()
    members: tuple[tuple[str, str], ...] = ()  # those of an archive that have been started: a path and a state


Ask = (
    Wake
    | ShowPool
    | ShowMetrics
    | CompileRules
    | ShowLive
    | Rescore
    | ImportRules
    | TryRules
    | CheckRules
    | PreviewExcuse
    | OpenSession
    | DeleteTemplate
    | SessionAsk
)
