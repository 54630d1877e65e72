"""The proof that the code which did not run was read, and holds nothing that needs a run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from blastcell.dormant.footprint import Footprint, Observed
from blastcell.dormant.planning import Planner, distinct
from blastcell.dormant.sentences import condition_of, does
from blastcell.dormant.weighing import matters, waits_for_something
from blastcell.model.code import Operation, Reading, Variation
from blastcell.model.display import one_line, to_text
from blastcell.model.results import gaps
from blastcell.model.results.dormant import Dormant, SourceLine
from blastcell.model.results.proofs import Covered
from blastcell.model.results.report import Gap, Report

_MAX_LISTED = 200
_MAX_GAPS = 3
_MAX_PLANNED = 200
_MAX_SHOWN_LINE = 300
_GRAVEST_FIRST = (
    "remote_shell",
    "send_secret",
    "run_download",
    "persist",
    "destroy",
    "tamper",
    "contact",
    "read_secret",
    "run",
    "capability",
)


class Varied(NamedTuple):
    """A variation that has been run, with its report."""

    variation: Variation
    report: Report


class Sleeper(Struct, frozen=True):
    """An operation that the first run did not show, and the variation that did, if any."""

    operation: Operation
    matters: bool
    woken_by: Varied | None

    @property
    def blocks(self) -> bool:
        return self.matters and self.woken_by is None


def _is_explained(operation: Operation, alike: Sequence[Operation]) -> bool:
    """Tell whether the evidence for an operation may be another's, which reaches the same thing more easily."""
    if operation.kind == "send_secret" or not (operation.guards or operation.function):
        return False
    depth = (bool(operation.function), len(operation.guards))
    others = (one for one in alike if (one.kind, one.secret) != (operation.kind, operation.secret))
    return operation.kind != "contact" and any((bool(one.function), len(one.guards)) < depth for one in others)


def _excerpt(operation: Operation, reading: Reading) -> tuple[SourceLine, ...]:
    file = reading.sources.get(operation.file)
    if file is None or not operation.line:
        return ()
    roles = {guard.line: "condition" for guard in operation.guards[-3:] if guard.file == file.path and guard.text}
    roles[operation.line] = "action"
    lines = file.content.split(b"\n", max(roles) + 1)
    numbers = sorted({near for number in roles for near in (number - 1, number, number + 1) if 0 < near <= len(lines)})
    texts = {number: to_text(lines[number - 1][: 4 * _MAX_SHOWN_LINE]).expandtabs(4) for number in numbers}
    return tuple(
        SourceLine(number, one_line(text, _MAX_SHOWN_LINE), roles.get(number, ""))
        for number, text in texts.items()
        if text
    )


class Coverage:
    """What reading found, set against what the runs showed.

    `own_path` is the sample's name. `blocks_all` is for code that is read without its surroundings, as in a diff.
    """

    def __init__(
        self, reading: Reading, first_runs: Sequence[Observed], own_path: str, *, blocks_all: bool = False
    ) -> None:
        self.reading = reading
        self._first_run = Footprint(first_runs)
        self._own_path = own_path
        self._blocks_all = blocks_all
        by_host = defaultdict[str, list[Operation]](list)
        for operation in reading.operations:
            if operation.host and operation.kind == "contact":
                by_host[operation.host].append(operation)
        unseen = (
            one for one in reading.operations if not self._first_run.shows(one) or _is_explained(one, by_host[one.host])
        )
        self._dormant = sorted(unseen, key=lambda one: (not self._matters(one), _GRAVEST_FIRST.index(one.kind)))

    def _matters(self, operation: Operation) -> bool:
        is_the_samples_own = operation.start_file == self._own_path
        is_held_back = operation.kind == "contact" and is_the_samples_own and waits_for_something(operation)
        return matters(operation) or is_held_back or self._blocks_all

    def sleepers(self, varied: Sequence[Varied]) -> list[Sleeper]:
        """List the dormant operations, with those that matter first. The gravest in a line stands for its parts."""
        footprints = [(one, Footprint([one.report])) for one in sorted(varied, key=lambda one: one.variation.forced)]
        found = []
        gravest: dict[tuple[str, int], Sleeper] = {}
        for operation in self._dormant:
            woken_by = next((one for one, footprint in footprints if footprint.shows(operation)), None)
            sleeper = Sleeper(operation, self._matters(operation), woken_by)
            first = gravest.setdefault((operation.file, operation.line), sleeper)
            is_its_part = operation.kind in ("contact", "read_secret", "run") and operation.host in (
                "",
                first.operation.host,
            )
            if first is sleeper or not is_its_part or (sleeper.blocks and not first.blocks):
                found.append(sleeper)
        return found

    def to_try(self, varied: Sequence[Varied], now: float) -> list[Variation]:
        """Return the variations to run next. Branches are forced only once all others have been tried."""
        asleep = [one.operation for one in self.sleepers(varied) if one.blocks][:_MAX_PLANNED]
        planner = Planner(self.reading, self._own_path, self._first_run, now)
        tried = [one.variation for one in varied]
        for plan in (planner.natural, planner.assisted, planner.forced):
            if untried := [one for one in distinct([plan(operation) for operation in asleep]) if one not in tried]:
                return untried
        return []

    def entries(self, sleepers: Sequence[Sleeper]) -> tuple[Dormant, ...]:
        """Return the report's entries for the first of these."""
        return tuple(map(self._entry, sleepers[:_MAX_LISTED]))

    def condition_of(self, operation: Operation) -> str:
        return condition_of(operation, is_started=operation.start_file == self._own_path or bool(operation.guards))

    def _entry(self, sleeper: Sleeper) -> Dormant:
        operation = sleeper.operation
        return Dormant(
            file=operation.file,
            line=operation.line,
            does=does(operation),
            condition=self.condition_of(operation),
            woken=sleeper.woken_by is not None,
            matters=sleeper.matters,
            variation=sleeper.woken_by.report.id if sleeper.woken_by else None,
            excerpt=_excerpt(operation, self.reading),
        )

    def _gaps_of_dormant_code(self, sleepers: Sequence[Sleeper]) -> Iterator[Gap]:
        blocking = [one.operation for one in sleepers if one.blocks]
        for number, operation in enumerate(blocking[:_MAX_GAPS], 1):
            more = len(blocking) - number if number == _MAX_GAPS else 0
            detail = f"{place_of(operation.file, operation.line)} {does(operation)}, if {self.condition_of(operation)}."
            yield gaps.DORMANT_CODE.gap(detail + (f" There are {more:,} more." if more else ""))

    def prove(self, sleepers: Sequence[Sleeper]) -> tuple[Covered | None, list[Gap]]:
        """Return the proof if it holds, and the gaps that keep it from holding."""
        found = [*self.reading.gaps, *self._gaps_of_dormant_code(sleepers)]
        for one in self.reading.unreadable[:_MAX_GAPS]:
            found.append(gaps.UNREADABLE_CODE.gap(f"{place_of(one.file, one.line)}: {one_line(one.reason, 200)}."))
        return None if found else Covered("no dormant code that matters is left"), found


def place_of(file: str, line: int) -> str:
    """Name a place in the code, such as "setup.py, line 3"."""
    return f"{one_line(file, 200)}, line {line}," if line else one_line(file, 200)
