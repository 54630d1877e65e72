"""The messages between the main host and a worker, and their keys in the broker. A worker is not trusted."""

from typing import Annotated

from msgspec import Meta, Struct

from blastcell.config.settings import MAX_SLOTS
from blastcell.model.code import Variation
from blastcell.model.evidence import Digest
from blastcell.model.job import Options
from blastcell.model.machine import Accelerator
from blastcell.model.results.report import Sample

_Short = Annotated[str, Meta(max_length=200)]
_Sentence = Annotated[str, Meta(max_length=1000)]
_Count = Annotated[int, Meta(ge=0, le=MAX_SLOTS)]
Size = Annotated[int, Meta(ge=0)]


def account(worker: str) -> str:
    """Return the name of a worker's account in the broker."""
    return f"worker-{worker}"


def own_name(worker: str, thing: str) -> str:
    """Prefix a name with the worker's. A worker's account can reach only the keys with its prefix."""
    return f"{worker}_{thing}"


def key(name: str, part: str) -> str:
    """Return the name of one of our own keys in the broker, as opposed to RQ's."""
    return f"blastcell:{part}:{name}"


def announcement_key(worker: str) -> str:
    return key(own_name(worker, "host"), "announced")


class Announcement(Struct, frozen=True):
    """A worker's status, which it publishes twice a second."""

    version: _Short
    at: float  # by its own clock. It only has to change.
    accelerator: Accelerator
    profiles: Annotated[dict[_Short, bool], Meta(max_length=100)]  # whether each has a screen
    most: _Count
    capacity: _Count  # how many jobs it could have just now
    tickets: Annotated[tuple[_Short, ...], Meta(max_length=MAX_SLOTS)]  # of those that it has
    problem: _Sentence | None = None


class Order(Struct, frozen=True):
    """One job. The content of each of `inputs`, and then of `others`, follows it."""

    sample: Sample
    options: Options
    number: int
    depth: int
    waited: float  # since it was accepted. The two hosts' clocks need not agree.
    profile: str
    default_profile: str
    opens_documents: bool
    screens: frozenset[str]
    inputs: tuple[tuple[Digest, Size], ...]
    own_name: str | None = None  # of a member, in its archive
    others: tuple[tuple[str, Size], ...] = ()  # the files beside it there
    variation: Variation | None = None


class Scan(Struct, frozen=True, tag=True):
    """A request to scan pieces of these sizes, which follow it. The rules never leave the main host."""

    sizes: Annotated[tuple[Size, ...], Meta(max_length=4000)]


class Scanned(Struct, frozen=True):
    """The ids of the rules that match each piece, or None if the scan failed."""

    matches: list[list[str]] | None


class Finished(Struct, frozen=True, tag=True):
    """A notice that the job is done. The manifest follows it, and then each file that was not an input."""

    manifest_size: Size
    files: tuple[tuple[str, Size], ...]


class Failed(Struct, frozen=True, tag=True):
    reason: _Sentence


Progress = Scan | Finished | Failed
