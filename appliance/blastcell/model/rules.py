"""Rules as they pass between the pipeline and the scoring children."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from blastcell.model.policy.suppressions import Suppression
from blastcell.model.results.report import Family, Finding, Gap, Sample, Severity, Verdict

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
    """Choose the file suffix for rules that were typed in."""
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
    """A rule's metadata. `id` is the rule's name, prefixed with its set's name and a colon unless it is built in."""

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
    """Return the name of the set that a rule belongs to."""
    return rule_id.rpartition(":")[0] or BUILT_IN


def kinds_named(rules: Iterable[Rule], name: str) -> list[Switched]:
    """Tell whether a name belongs to a rule, to a set, to both or to neither."""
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
    exceptions: tuple[Suppression, ...] = ()

    def has_off(self, kind: Switched, name: str) -> bool:
        """Tell whether this rule or set is itself switched off."""
        return name in self.off and self.off_only.get(name, kind) == kind

    def is_off(self, rule_id: str) -> bool:
        """Tell whether the rule, or its whole set, is switched off."""
        return self.has_off("rule", rule_id) or self.has_off("set", set_of(rule_id))

    def on_rules(self, rules: Iterable[Rule]) -> tuple[Rule, ...]:
        """Return the rules with the severity and the on or off state that this policy gives them."""
        return tuple(
            replace(rule, severity=self.levels.get(set_of(rule.id), rule.severity), off=self.is_off(rule.id))
            for rule in rules
        )

    def on_findings(self, findings: Iterable[Finding]) -> list[Finding]:
        """Drop the findings of rules that are off, and give the others the severity that this policy sets."""
        kept = (finding for finding in findings if not self.is_off(finding.rule))
        return [replace(one, severity=self.levels.get(set_of(one.rule), one.severity)) for one in kept]


class Imported(Struct, frozen=True):
    """The result of importing a set of rules."""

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
    repaired: dict[str, str] = {}  # the text of the others, by label, with what is broken made a comment


class UnpackRules(Struct, frozen=True, tag=True):
    """A request to extract the rule files from the file or archive that is passed with it."""

    file_name: str
    set: str


class Compile(Struct, frozen=True, tag=True):
    """A request to compile rules into the passed files, one for each of Compiled. The answer is a Catalogue."""

    files: tuple[RuleFile, ...]


class ScanBehaviour(Struct, frozen=True, tag=True):
    """A request to scan events. It passes the compiled YARA and Sigma rules, and the events. The answer is Matches."""


class ScanFacts(Struct, frozen=True, tag=True):
    """A request to scan facts. It passes the compiled rules and the text of the facts. The answer is Matches."""


class ScanContent(Struct, frozen=True, tag=True):
    """A request to scan files (by digest) and memory dumps (by number), each with its path and its event."""

    sample: Sample | None
    kept: dict[str, tuple[str, int | None]]
    memory: dict[int, tuple[str, int | None]] = {}
    all_memory: bool = True  # also dumps whose process is not in `memory`
    layer_of: dict[str, int] = {}  # by digest, or by the number of a dump
    sample_bytes: int = -1  # how much of the sample is scanned, if not all


class ScanPieces(Struct, frozen=True, tag=True):
    """A request to scan pieces of content, passed end to end. The answer lists the rules that match each piece."""

    lengths: tuple[int, ...]


class CheckExamples(Struct, frozen=True, tag=True):
    """A request to test rules. The answer names each rule that misses its example or matches its near miss."""

    rules: tuple[Rule, ...]


class FindCapabilities(Struct, frozen=True, tag=True):
    """A request to run the capa rules with these labels on a file. It passes the compiled recognisers."""

    sha256: str
    labels: frozenset[str]


class ExtractConfigurations(Struct, frozen=True, tag=True):
    """A request to run extractors, each on a file's digest or a dump's number. It passes the compiled recognisers."""

    wanted: tuple[tuple[Rule, str], ...]


class Recognised(Struct, frozen=True):
    """The answer to FindCapabilities or ExtractConfigurations."""

    capabilities: tuple[str, ...] = ()
    families: tuple[Family, ...] = ()
    gaps: tuple[Gap, ...] = ()


ScoringJob = Compile | ScanBehaviour | ScanFacts | ScanContent | ScanPieces | CheckExamples
