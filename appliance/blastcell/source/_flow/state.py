"""Where the interpreter is in a program, and what it has found so far."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from msgspec import structs

from blastcell.model.code import UNKNOWN_TEXT, Check, Guard, Operation, OperationKind, SourceFile, Unreadable
from blastcell.source._flow.scopes import Closure, Scope, Summary
from blastcell.source._flow.values import UNKNOWN, Value, either

_MAX_GUARDS = 12
_MAX_IN_A_SUMMARY = 32
_MAX_OF_A_KIND = 20_000
_MAX_TARGET = 500
_ROUTINE: tuple[OperationKind, ...] = ("run", "read_secret", "contact")

_Change = tuple[dict[str, Value], str, Value]


@dataclass(slots=True)
class Frame:
    """One call of a function, or the top level of a file. `pinned_line` is set inside text that is run as code."""

    file: SourceFile
    language: str
    scope: Scope
    summary: Summary = field(default_factory=Summary)
    guards: list[Guard] = field(default_factory=list)
    closures: list[Closure] = field(default_factory=list)  # those that were made in it
    line: int = 1
    line_offset: int = 0
    pinned_line: int | None = None
    is_embedded: bool = False  # Its offsets are not those of the file.
    given: Value = UNKNOWN  # a command's input
    has_result: bool = False

    def place(self, line: int) -> int:
        """Return the line in the file for a line in the code that is being followed."""
        return self.pinned_line or line + self.line_offset

    def position(self) -> tuple[int, int | None, bool]:
        """Return how this code lies in its file, for the functions that are defined in it."""
        return self.line_offset, self.pinned_line, self.is_embedded

    def checks(self) -> tuple[Check, ...]:
        return tuple(check for guard in self.guards for check in guard.checks)

    def add(self, operation: Operation) -> None:
        """Add an operation that is reached from here, under the guards that hold here."""
        guards = (*self.guards, *operation.guards)
        if len(guards) > _MAX_GUARDS:
            guards = tuple(sorted(guards, key=lambda guard: not guard.checks)[:_MAX_GUARDS])
        self.summary.operations.append(structs.replace(operation, guards=guards))

    def record(self, kind: OperationKind, target: str, host: str, secret: str) -> None:
        self.add(Operation(kind, self.file.path, self.place(self.line), target[:_MAX_TARGET], host, secret))

    def is_noise(self, kind: OperationKind, target: str) -> bool:
        """Tell whether an operation is a shell script's plain command, or one whose target is not known at all."""
        is_a_plain_command = kind == "run" and self.file.language in ("shell", "powershell", "package.json")
        is_triggered = any(check.subject in ("date", "host name", "random") for check in self.checks())
        return (kind in ("run", "contact") and not target) or (is_a_plain_command and not is_triggered)


def key_of(operation: Operation) -> tuple[object, ...]:
    return operation.file, operation.line, operation.kind, operation.target, operation.secret


def for_callers(operations: Sequence[Operation]) -> tuple[list[Operation], list[Operation]]:
    """Split a function's operations into the few that its callers take on, and the rest. Each is kept once."""
    with_fewest_guards = {key_of(one): one for one in sorted(operations, key=lambda one: -len(one.guards))}
    ranked = sorted(with_fewest_guards.values(), key=lambda one: one.kind in _ROUTINE)
    return ranked[:_MAX_IN_A_SUMMARY], ranked[_MAX_IN_A_SUMMARY:]


class Findings:
    """The operations of all files. Of several ways to one operation, it keeps the one that is easiest to take."""

    def __init__(self) -> None:
        self._best: dict[OperationKind, dict[tuple[object, ...], tuple[tuple[int, ...], Operation]]] = {}
        self.unreadable: dict[str, Unreadable] = {}

    def note_unreadable(self, path: str, line: int, reason: str) -> None:
        self.unreadable.setdefault(path, Unreadable(path, line, reason))

    def add(self, operations: Sequence[Operation], start_file: str, function: str = "") -> None:
        for operation in operations:
            alike = self._best.setdefault(operation.kind, {})
            is_private = function.rpartition(".")[2].startswith(("_", UNKNOWN_TEXT))
            rank = (bool(function), is_private, len(operation.guards))
            known = alike.get(key_of(operation))
            if known is None and len(alike) >= _MAX_OF_A_KIND:
                self.note_unreadable(operation.file, operation.line, "it has too many sensitive calls to follow")
            elif known is None or rank < known[0]:
                alike[key_of(operation)] = (rank, structs.replace(operation, start_file=start_file, function=function))

    def operations(self) -> list[Operation]:
        return [operation for alike in self._best.values() for _, operation in alike.values()]


class Branches:
    """Undoes the certainty of assignments in a branch: after it, a variable may have its old value or its new one."""

    def __init__(self) -> None:
        self._open: list[dict[tuple[int, str], _Change]] = []

    def set(self, names: dict[str, Value], name: str, value: Value) -> None:
        if self._open and name in names:
            self._open[-1].setdefault((id(names), name), (names, name, names[name]))
        names[name] = value

    @contextlib.contextmanager
    def branch(self, checks: tuple[Check, ...] = ()) -> Iterator[None]:
        """Run a block as a branch. A flag that is set in it remembers the checks under which it was."""
        self._open.append({})
        try:
            yield
        finally:
            for key, (names, name, old) in self._open.pop().items():
                new = names[name]
                if checks and new.items is None and new.is_constant:
                    is_false = new.text in ("0", "", "false", "no")
                    new = replace(new, if_false=checks) if is_false else replace(new, if_true=checks)
                names[name] = either(new, old)
                if self._open:
                    self._open[-1].setdefault(key, (names, name, old))
