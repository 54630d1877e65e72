"""Matching rules against behaviour and content. Each match leads back to its events."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yara

from blastcell.model._display import one_line, to_text
from blastcell.model._evidence import Event, Matches
from blastcell.model._report import Evidence, Finding, Gap, Sample
from blastcell.model._rules import Rule, Target
from blastcell.model._sentences import sentence
from blastcell.scoring._compile import EXTERNALS, describe
from blastcell.scoring._text import BehaviourText

_MAX_EVIDENCE = 10
_FILE_TYPES = {b"\x7fELF": "ELF", b"MZ": "EXE", b"PK\x03\x04": "ZIP", b"%PDF": "PDF", b"<?php": "PHP"}


class Scanner:
    def __init__(self, rules: yara.Rules, target: Target, seconds: int) -> None:
        self._rules, self._target, self._seconds = rules, target, seconds
        self._found: dict[Rule, tuple[list[Evidence], int]] = {}
        self._gaps: dict[str, Gap] = {}

    def gap(self, kind: str, message: str, blocking: bool) -> None:
        self._gaps[message] = Gap(kind, message, blocking)

    def _warned(self, kind: int, message: Any) -> Any:
        if kind == yara.CALLBACK_TOO_MANY_MATCHES:
            where = f"{message.string} of the rule {message.rule} in {message.namespace}"
            self.gap("noisy_rule", f"The string {where} matched over 1,000,000 times; the rest was ignored.", False)
        return yara.CALLBACK_CONTINUE

    def scan(self, data: bytes, what: str, path: str = "") -> Iterator[tuple[Rule, Any]]:
        file_type = next((name for magic, name in _FILE_TYPES.items() if data.startswith(magic)), "")
        names = {"filename": posixpath.basename(path), "filepath": path, "extension": posixpath.splitext(path)[1]}
        externals = EXTERNALS | {key: one_line(value) for key, value in names.items()} | {"filetype": file_type}
        try:
            found = self._rules.match(
                data=data,
                externals=externals,
                timeout=self._seconds,
                warnings_callback=self._warned,
                console_callback=lambda message: None,
            )
        except yara.Error as error:
            self.gap("scan_failed", f"The scan of {one_line(what, 200)} failed: {error}.", True)
            return
        for match in found:
            rule = describe(match.namespace, match.rule, match.meta)
            if rule.target == self._target:
                yield rule, match

    def add(self, rule: Rule, evidence: list[Evidence], count: int) -> None:
        earlier, total = self._found.get(rule, ([], 0))
        self._found[rule] = (earlier + evidence)[:_MAX_EVIDENCE], total + count

    def matches(self) -> Matches:
        findings = [
            Finding(rule.id, rule.title, rule.severity or "info", rule.attack, tuple(evidence), count, rule.tactic)
            for rule, (evidence, count) in self._found.items()
        ]
        return Matches(tuple(findings), tuple(self._gaps.values()))


def scan_behaviour(rules: yara.Rules, events: Iterable[Event], seconds: int) -> Matches:
    text, scanner = BehaviourText(events), Scanner(rules, "behaviour", seconds)
    if not text.complete:
        scanner.gap("scan_failed", "The run's behaviour is too long to scan in full.", True)
    for rule, match in scanner.scan(text.data, "the behaviour"):
        offsets = (instance.offset for string in match.strings for instance in string.instances)
        hits = {event.id: event for event in map(text.event_at, offsets) if event}
        # One action on one subject is often several events: opened, created, written. The last says most.
        distinct = {(event.process, event.subject): event for _, event in sorted(hits.items())}
        shown = list(distinct.values())[:_MAX_EVIDENCE]
        scanner.add(rule, [Evidence(event.id, sentence(event)) for event in shown], len(distinct))
    return scanner.matches()


def scan_content(
    rules: yara.Rules, files: Path, sample: Sample, kept: dict[str, tuple[str, int | None]], seconds: int
) -> Matches:
    scanner = Scanner(rules, "content", seconds)
    for sha256, (path, event) in (kept | {sample.sha256: (sample.name, None)}).items():
        what = "the sample" if sha256 == sample.sha256 else one_line(path, 200)
        for rule, match in scanner.scan((files / sha256).read_bytes(), what, path):
            quoted = [one_line(to_text(s.instances[0].matched_data), 60) for s in match.strings[:3] if s.instances]
            reason = "contains " + ", ".join(f'"{text}"' for text in quoted) if quoted else "meets the rule's condition"
            scanner.add(rule, [Evidence(event, f"{what[0].upper()}{what[1:]} {reason}")], 1)
    return scanner.matches()


def check_examples(rules: Iterable[Rule], compiled: dict[Target, yara.Rules]) -> list[str]:
    """Name each rule that misses its `example` or matches its `near_miss`. Text with {n} stands for 20 lines."""
    failures = []
    for rule in rules:
        for label, text, wanted in (("example", rule.example, True), ("near_miss", rule.near_miss, False)):
            data = "\n".join(["", *(text.replace("{n}", str(n)) for n in range(20 if "{n}" in text else 1)), ""])
            found = Scanner(compiled[rule.target], rule.target, 10).scan(data.encode(), label)
            if text and any(other.id == rule.id for other, _ in found) != wanted:
                failures.append(f"{rule.file}: {rule.id} {'misses' if wanted else 'matches'} its {label}")
    return failures
