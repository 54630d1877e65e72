"""Variables, and the functions that close over them."""

from dataclasses import dataclass, field

from blastcell.model.code import Guard, Operation, SourceFile
from blastcell.source import syntax
from blastcell.source._flow.values import UNKNOWN, Value


@dataclass(slots=True, eq=False)
class Scope:
    names: dict[str, Value] = field(default_factory=dict)
    parent: "Scope | None" = None

    def holder_of(self, name: str) -> "Scope":
        """Return the scope that has this variable, or else the outermost one."""
        scope = self
        while name not in scope.names and scope.parent:
            scope = scope.parent
        return scope


@dataclass(slots=True)
class Summary:
    """What one call of a function gives and does. The caller goes on only if the guards in `survives` are met.

    A None among them stands for an exit whose guard is not known yet.
    """

    result: Value = UNKNOWN
    operations: list[Operation] = field(default_factory=list)
    survives: list[Guard | None] = field(default_factory=list)
    acts: bool = False  # It, or what it calls, could do something sensitive with other arguments.


@dataclass(slots=True, eq=False)
class Closure:
    """A function with its scope. `name` is how its file exports it. `node` is dropped once it is no longer needed."""

    node: syntax.Function | None
    scope: Scope
    file: SourceFile
    language: str
    name: str
    position: tuple[int, int | None, bool]  # as Frame.position gives it
    summary: Summary | None = None
    is_running: bool = False
    calls: int = 0  # how often it has been followed with a caller's own arguments
