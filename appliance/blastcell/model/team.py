"""What analysts add to analyses, as the API gives it."""

from typing import Literal

from msgspec import Struct

from blastcell.model.rules import Trial

HuntStatus = Literal["running", "done", "stopped", "failed"]


class Comment(Struct, frozen=True):
    """A note on an analysis. It is plain text."""

    id: int
    by: str
    at: str
    text: str


class CommentList(Struct, frozen=True):
    """The comments on an analysis, oldest first."""

    items: tuple[Comment, ...]


class Case(Struct, frozen=True):
    """Analyses that belong together. Only those that the caller may see are listed."""

    id: int
    name: str
    by: str
    at: str
    analyses: tuple[int, ...]


class CasePage(Struct, frozen=True):
    """A page of cases, newest first. Pass `next` as `after` to continue; it is null on the last page."""

    items: tuple[Case, ...]
    next: int | None


class Hunt(Struct, frozen=True):
    """Rules that are tried on all stored evidence. `unscanned` counts the analyses that could not be scanned whole."""

    id: int
    status: HuntStatus
    by: str
    at: str
    text: str
    query: str
    total: int
    scanned: int
    matched: int
    unscanned: int
    error: str | None = None


class HuntResults(Struct, frozen=True):
    """The analyses that matched, or could not be scanned, newest first. Pass `next` as `after` for more."""

    items: tuple[Trial, ...]
    next: int | None
