"""Rules as they pass between the pipeline and the scoring children."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from blastcell.model.results.report import Family, Finding, Gap, Sample, Severity, Verdict
from blastcell.model.suppressions import Excuse

Target = Literal["behaviour", "content", "facts"]
# What rules compile to: YARA's set for each target, the Sigma rules' conditions, and the files for capa and MACO.
Compiled = Literal["behaviour", "content", "facts", "sigma", "recognisers"]
Switched = Literal["rule", "set"]
BUILT_IN = "blastcell"
YARA_SUFFIXES = (".yar", ".yara", ".rule", ".rules")
SIGMA_SUFFIXES = (".yml", ".yaml")  # and capa's
RULE_SUFFIXES = (*YARA_SUFFIXES, *SIGMA_SUFFIXES, ".py")
# In the place of a tactic, for a capa rule and a MACO extractor. Neither gives a finding.
CAPABILITY = "capability"
EXTRACTOR = "extractor"
_CAPA = re.compile(r"^rule:[ \t]*(#.*)?$", re.MULTILINE)
_MACO = re.compile(r"^(from|import) maco\b", re.MULTILINE)


def suffix_for(text: str) -> str:
    """The suffix that rules which were typed in would have as a file."""
    if _MACO.search(text):
        return ".py"
    return ".yml" if "\ndetection:" in f"\n{text}" or _CAPA.search(text) else ".yar"


class RuleFile(Struct, frozen=True):
    """One file of YARA, Sigma or capa rules, or of MACO extractors."""

    set: str
    path: str  # within its set
    text: str

    @property
    def label(self) -> str:
        return f"{self.set}/{self.path}"

    @property
    def is_sigma(self) -> bool:
        return self.path.lower().endswith(SIGMA_SUFFIXES) and not self.is_capa

    @property
    def is_capa(self) -> bool:
        return self.path.lower().endswith(SIGMA_SUFFIXES) and bool(_CAPA.search(self.text))

    @property
    def is_python(self) -> bool:
        return self.path.lower().endswith(".py")

    @property
    def is_yara(self) -> bool:
        return self.path.lower().endswith(YARA_SUFFIXES)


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
    off: bool = False
    family: str = ""


def set_of(rule_id: str) -> str:
    """The name of the set that a rule belongs to."""
    return rule_id.rpartition(":")[0] or BUILT_IN


def kinds_named(rules: Iterable[Rule], name: str) -> list[Switched]:
    """Whether this is the name of a rule, of a set, of both or of neither."""
    ids = {rule.id for rule in rules}
    names: dict[Switched, set[str]] = {"rule": ids, "set": {*map(set_of, ids)}}
    return [kind for kind, known in names.items() if name in known]


class Policy(Struct, frozen=True, omit_defaults=True):
    """What people have decided. `off` holds ids of rules and names of sets. A set's level is that of all its rules.

    A shipped rule and a set may have one name, so `off_only` says which of the two a name in `off` means.
    """

    off: tuple[str, ...] = ()
    levels: dict[str, Severity] = {}
    off_only: dict[str, Switched] = {}
    exceptions: tuple[Excuse, ...] = ()

    def has_off(self, kind: Switched, name: str) -> bool:
        """Whether that rule, or that set, is itself switched off."""
        return name in self.off and self.off_only.get(name, kind) == kind

    def is_off(self, rule_id: str) -> bool:
        """Whether the rule, or its whole set, is switched off."""
        return self.has_off("rule", rule_id) or self.has_off("set", set_of(rule_id))

    def on_rules(self, rules: Iterable[Rule]) -> tuple[Rule, ...]:
        """The rules, each with the level and the state that it has under this policy."""
        return tuple(
            replace(rule, severity=self.levels.get(set_of(rule.id), rule.severity), off=self.is_off(rule.id))
            for rule in rules
        )

    def on_findings(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those of rules that are on, each with the level that it has under this policy."""
        kept = (finding for finding in findings if not self.is_off(finding.rule))
        return [replace(one, severity=self.levels.get(set_of(one.rule), one.severity)) for one in kept]


class Imported(Struct, frozen=True):
    """What came of importing a set of rules."""

    set: str
    rules: int
    unrated: int  # of those, how many have no severity
    skipped: tuple[str, ...]  # each names a file, or a rule in it, and why
    replaced: int = 0  # how many rules the set had before


class Trial(Struct, frozen=True):
    """What rules that are not in force would have found in one stored analysis."""

    analysis: int
    name: str
    verdict: Verdict | None
    findings: tuple[Finding, ...]
    problems: tuple[str, ...] = ()


class Catalogue(Struct, frozen=True):
    """The rules that compiled, and what is wrong with the rest."""

    rules: tuple[Rule, ...] = ()
    problems: tuple[str, ...] = ()  # each names a file and a line
    broken: tuple[str, ...] = ()  # the labels of the files of which nothing can be used
    mended: dict[str, str] = {}  # the text of the others, by label, with what is broken made a comment


class UnpackRules(Struct, frozen=True, tag=True):
    """It comes with a file or an archive, and is answered with its rule files."""

    file_name: str
    set: str


class Compile(Struct, frozen=True, tag=True):
    """It comes with a file for each of Compiled, to be filled, and is answered with a Catalogue."""

    files: tuple[RuleFile, ...]


class ScanBehaviour(Struct, frozen=True, tag=True):
    """It comes with the compiled YARA and Sigma rules and the events, and is answered with Matches."""


class ScanFacts(Struct, frozen=True, tag=True):
    """It comes with the compiled rules and the text of facts, and is answered with Matches."""


class ScanContent(Struct, frozen=True, tag=True):
    """What to scan in a folder: files by digest and dumps by number, each with its path and its event."""

    sample: Sample | None
    kept: dict[str, tuple[str, int | None]]
    memory: dict[int, tuple[str, int | None]] = {}
    all_memory: bool = True  # also dumps whose process is not in `memory`
    layer_of: dict[str, int] = {}  # by digest, or by the number of a dump


class Sift(Struct, frozen=True, tag=True):
    """It comes with pieces of content end to end, and is answered with the ids of the rules that each one matches."""

    lengths: tuple[int, ...]


class CheckExamples(Struct, frozen=True, tag=True):
    """Answered with a sentence for each rule that misses its example or matches its near miss."""

    rules: tuple[Rule, ...]


class FindCapabilities(Struct, frozen=True, tag=True):
    """Of a file in the folder, by the capa rules with these labels. It comes with the recognisers."""

    sha256: str
    labels: frozenset[str]


class ExtractConfigurations(Struct, frozen=True, tag=True):
    """Extractors, each with a file's digest or a dump's number. It comes with the recognisers."""

    wanted: tuple[tuple[Rule, str], ...]


class Recognised(Struct, frozen=True):
    """The answer to either."""

    capabilities: tuple[str, ...] = ()
    families: tuple[Family, ...] = ()
    gaps: tuple[Gap, ...] = ()


ScoringJob = Compile | ScanBehaviour | ScanFacts | ScanContent | Sift | CheckExamples
