"""What the web role can ask of the pipeline."""

from msgspec import Struct

from blastcell.model._report import Network, Process


class Wake(Struct, frozen=True, tag=True):
    """There is something new in the queue."""


class ShowPool(Struct, frozen=True, tag=True):
    pass


class CompileRules(Struct, frozen=True, tag=True):
    """Answered with the digest of the rules in force, once they are compiled."""


class ShowLive(Struct, frozen=True, tag=True):
    analysis: int


class Live(Struct, frozen=True):
    """The latest of what a running sample has done."""

    processes: tuple[Process, ...] = ()
    network: Network = Network()
    process_count: int = 0
    event_count: int = 0


Ask = Wake | ShowPool | CompileRules | ShowLive
