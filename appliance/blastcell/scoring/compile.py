"""Compiling rule files. A broken rule is named and left out, and the others still work."""

import importlib
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import msgspec
import yara

from blastcell.model.display import one_line
from blastcell.model.results.report import SEVERITIES, Severity
from blastcell.model.rules import BUILT_IN, Catalogue, Compiled, Rule, RuleFile, Target
from blastcell.scoring._recognisers import capa_rule, extractors
from blastcell.scoring._yara_sources import RuleSet, compile_sources
from blastcell.scoring.sigma_conditions import SigmaRule

_TECHNIQUE = re.compile(r"\bT\d{4}(?:\.\d{3})?\b")
_SYNONYMS: dict[str, Severity] = {"informational": "info", "moderate": "medium", "severe": "critical"}
_TARGETS: dict[str, Target] = {"behaviour": "behaviour", "behavior": "behaviour", "facts": "facts"}
_FAMILY_KEYS = ("family", "malware_family", "malware", "malpedia_family", "threat_name", "malware_name")
_SCORE_LEVELS: tuple[tuple[int, Severity], ...] = ((80, "critical"), (70, "high"), (60, "medium"), (40, "low"))


def _severity(meta: Mapping[str, Any]) -> Severity | None:
    """Read a rule's severity from a `severity` word, or from a `severity` or `score` out of 100."""
    stated = str(meta.get("severity", meta.get("score", ""))).strip().lower()
    if stated.isdecimal() and len(stated) < 9:
        return next((level for floor, level in _SCORE_LEVELS if int(stated) >= floor), "info")
    return next((level for level in SEVERITIES if level == stated), _SYNONYMS.get(stated))


def describe(label: str, name: str, meta: Mapping[str, Any]) -> Rule:
    rule_set = label.partition("/")[0]
    return Rule(
        id=name if rule_set == BUILT_IN else f"{rule_set}:{name}",
        file=label,
        title=one_line(str(meta.get("title") or meta.get("description") or name), 160),
        target=_TARGETS.get(str(meta.get("target")), "content"),
        severity=_severity(meta),
        tactic=one_line(str(meta.get("tactic", "signature")), 40),
        attack=tuple(_TECHNIQUE.findall(" ".join(str(meta.get(key, "")) for key in ("attack", "mitre_att", "mitre")))),
        description=one_line(str(meta.get("description", "")), 1000),
        example=str(meta.get("example", "")),
        near_miss=str(meta.get("near_miss", "")),
        family=one_line(next((str(value) for key, value in meta.items() if key.lower() in _FAMILY_KEYS), ""), 100),
    )


class _Compilation:
    def __init__(self, files: Sequence[RuleFile]) -> None:
        self.rules: list[Rule] = []
        self.problems: list[str] = []
        self.broken: list[str] = []
        self.repaired: dict[str, str] = {}
        self.sigma: list[SigmaRule] = []
        self.recognisers: list[RuleFile] = []
        self.sources: dict[Target, dict[str, str]] = {target: {} for target in get_args(Target)}
        self._sets = {
            name: RuleSet([file for file in files if file.set == name and file.is_yara])
            for name in {file.set for file in files}
        }

    def _note(self, file: RuleFile, problems: Iterable[str], repaired: str = "") -> None:
        for problem in problems:
            self.problems.append(one_line(f"{file.label}, {problem}", 400))
            self.repaired |= {file.label: repaired} if repaired else {}

    def _add_yara(self, file: RuleFile) -> None:
        source = self._sets[file.set].source_of(file)
        compiled = list(source.rules)
        if source.problems and not compiled:
            raise ValueError(source.problems[0])
        self._note(file, source.problems, source.repaired)
        for found in compiled:
            if not found.is_private:
                self.rules.append(describe(file.label, found.identifier, found.meta))
                self.sources[self.rules[-1].target][file.label] = source.text

    def _add_sigma(self, file: RuleFile) -> None:
        reading = importlib.import_module("blastcell.scoring._sigma").read_sigma(file)  # slow to import
        self._note(file, reading.problems, reading.repaired)
        self.sigma += reading.rules

    def _add_python(self, file: RuleFile) -> None:
        found = list(extractors(file))
        for rule, gate in found:
            compile_sources({rule.file: gate})
        for rule, gate in found:
            self.rules.append(rule)
            self.sources["content"][rule.file] = gate
        self.recognisers.append(file)

    def add(self, file: RuleFile) -> None:
        try:
            if file.is_python:
                self._add_python(file)
            elif file.is_capa:
                self.rules.append(capa_rule(file))
                self.recognisers.append(file)
            elif file.is_sigma:
                self._add_sigma(file)
            else:
                self._add_yara(file)
        except (yara.Error, ValueError) as error:
            self._note(file, [str(error)])
            self.broken.append(file.label)


def compile_rules(files: Sequence[RuleFile]) -> tuple[Catalogue, dict[Compiled, bytes]]:
    """Compile rule files.

    Each target gets its own set, so that a slow content rule cannot hold up the behaviour scan.
    """
    done = _Compilation(files)
    for file in files:
        done.add(file)
    saved: dict[Compiled, bytes] = {
        "sigma": msgspec.json.encode(done.sigma),
        "recognisers": msgspec.json.encode(done.recognisers),
    }
    for target, chosen in done.sources.items():
        compile_sources(chosen).save(file=(buffer := io.BytesIO()))
        saved[target] = buffer.getvalue()
    rules = (*done.rules, *(one.rule for one in done.sigma))
    return Catalogue(rules, tuple(done.problems), tuple(done.broken), done.repaired), saved


def load_compiled(saved: bytes) -> yara.Rules:
    """Load what `compile_rules` made. Never pass anything else, because YARA trusts compiled rules completely."""
    return yara.load(file=io.BytesIO(saved))
