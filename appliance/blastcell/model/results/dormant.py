"""The report's entries for code that the first run did not reach, and for the further runs that tried to wake it."""

from msgspec import Struct


class SourceLine(Struct, frozen=True):
    """One line of an excerpt. `role` is "condition" or "action" for a line that is highlighted."""

    number: int
    text: str
    role: str = ""


class Dormant(Struct, frozen=True):
    """Sensitive code that the first run did not reach. `line` is 0 in a compiled program.

    If it `matters`, it prevents `clean` until it is woken. `variation` is the id of the analysis that woke it.
    """

    file: str
    line: int
    does: str
    condition: str
    woken: bool
    matters: bool = False
    variation: int | None = None
    excerpt: tuple[SourceLine, ...] = ()

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file


class VariationRun(Struct, frozen=True):
    """A further run of the sample. `id` is its own analysis, and `did` lists what it did that the first run did not."""

    name: str
    forced: bool
    id: int
    did: tuple[str, ...] = ()
