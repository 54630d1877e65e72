"""Rules as they pass between the pipeline and the scoring children."""

from typing import Literal

from msgspec import Struct

from blastcell.model._report import Sample, Severity

Target = Literal["behaviour", "content"]
BUILT_IN = "blastcell"


class RuleFile(Struct, frozen=True):
    set: str
    path: str  # within its set
    text: str

    @property
    def label(self) -> str:
        return f"{self.set}/{self.path}"


class Rule(Struct, frozen=True):
    """`id` is the rule's name, after its set's name and a colon unless it is built in."""

    id: str
    file: str
    title: str
    target: Target
    severity: Severity | None
    tactic: str
    attack: tuple[str, ...]
    description: str = ""
    example: str = ""
    near_miss: str = ""


class Catalogue(Struct, frozen=True):
    rules: tuple[Rule, ...] = ()
    problems: tuple[str, ...] = ()  # each names a file and a line


class Compile(Struct, frozen=True, tag=True):
    files: tuple[RuleFile, ...]


class ScanBehaviour(Struct, frozen=True, tag=True):
    pass


class ScanContent(Struct, frozen=True, tag=True):
    sample: Sample
    kept: dict[str, tuple[str, int | None]]


class CheckExamples(Struct, frozen=True, tag=True):
    rules: tuple[Rule, ...]


ScoringJob = Compile | ScanBehaviour | ScanContent | CheckExamples
