"""Compiling rule files. A broken file is named and left out, and the others still work."""

import importlib
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import msgspec
import yara

from blastcell.model._display import one_line
from blastcell.model._report import SEVERITIES, Severity
from blastcell.model._rules import BUILT_IN, Catalogue, Compiled, Rule, RuleFile, Target

# The variables that public rule sets expect their scanner to define.
EXTERNALS = dict.fromkeys(("filename", "filepath", "extension", "filetype", "owner"), "")
_TECHNIQUE = re.compile(r"\bT\d{4}(?:\.\d{3})?\b")
_SYNONYMS: dict[str, Severity] = {"informational": "info", "moderate": "medium", "severe": "critical"}
_TARGETS: dict[str, Target] = {"behaviour": "behaviour", "behavior": "behaviour", "facts": "facts"}
_SCORE_LEVELS: tuple[tuple[int, Severity], ...] = ((80, "critical"), (70, "high"), (60, "medium"), (40, "low"))


def _severity(meta: Mapping[str, Any]) -> Severity | None:
    """From a `severity` word, or from a `severity` or `score` out of 100."""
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
    )


def _compile(sources: Mapping[str, str]) -> yara.Rules:
    return yara.compile(sources=sources, externals=EXTERNALS, includes=False)


def compile_rules(files: Sequence[RuleFile]) -> tuple[Catalogue, dict[Compiled, bytes]]:
    """Each target gets its own compiled set, so that a slow content rule cannot hold up the behaviour scan."""
    rules = []
    problems = {}
    sigma = []
    sources: dict[Target, dict[str, str]] = {target: {} for target in get_args(Target)}
    for file in files:
        try:
            if file.is_sigma:
                sigma += importlib.import_module("blastcell.scoring._sigma").read_sigma(file)  # slow to import
                continue
            compiled = _compile({file.label: file.text})
        except (yara.Error, ValueError) as error:
            problems[file.label] = one_line(f"{file.label}, {error}", 400)
            continue
        for found in compiled:
            if not found.is_private:
                rules.append(describe(file.label, found.identifier, found.meta))
                sources[rules[-1].target][file.label] = file.text
    saved: dict[Compiled, bytes] = {"sigma": msgspec.json.encode(sigma)}
    for target, chosen in sources.items():
        _compile(chosen).save(file=(buffer := io.BytesIO()))
        saved[target] = buffer.getvalue()
    return Catalogue((*rules, *(one.rule for one in sigma)), tuple(problems.values()), tuple(problems)), saved


def load_compiled(saved: bytes) -> yara.Rules:
    """Only for what compile_rules made: YARA trusts compiled rules completely."""
    return yara.load(file=io.BytesIO(saved))
