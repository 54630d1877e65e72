"""A check: one go or no-go for all the files of a folder or a disk image. docs/check-in.md describes it."""

from typing import Literal

from msgspec import Struct

CheckStatus = Literal["receiving", "running", "done"]
# An image that was `opened` has its files listed in its place.
FileResult = Literal["malicious", "suspicious", "refused", "unread", "inconclusive", "clean", "opened"]
RESULTS: tuple[FileResult, ...] = ("malicious", "suspicious", "refused", "unread", "inconclusive", "clean", "opened")
Problem = Literal["link", "unreadable"]  # why a client cannot send a file
MAX_PATH = 4096


class CheckedFile(Struct, frozen=True):
    """One file of a check. It has no `result` yet while it waits. It is `accepted` if the policy lets it pass."""

    path: str
    size: int
    sha256: str | None
    result: FileResult | None
    reason: str
    accepted: bool
    analysis: int | None


class Check(Struct, frozen=True):
    """A check as it stands. `go` is null until it is done. `stops` are the worst files that cannot come in."""

    id: int
    name: str
    status: CheckStatus
    go: bool | None
    summary: str
    operator: str
    started_at: str
    ended_at: str | None
    rules_digest: str
    policy: str
    files: int
    finished: int
    results: dict[FileResult, int]
    stops: tuple[CheckedFile, ...]


class CheckPage(Struct, frozen=True):
    """Some checks, newest first. `next` is the `after` of the next page."""

    items: tuple[Check, ...]
    next: int | None


class CheckedFilePage(Struct, frozen=True):
    """Some files of a check, in the order in which they came. `next` is the `after` of the next page."""

    items: tuple[CheckedFile, ...]
    next: int | None
