"""Matching rules against behaviour and content. Each match leads back to its events."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import yara

from blastcell.evidence._folder import Folder
from blastcell.model import _gaps as gaps
from blastcell.model._display import one_line, to_text
from blastcell.model._evidence import Event, Matches
from blastcell.model._proofs import Judged
from blastcell.model._report import Evidence, Finding, Gap
from blastcell.model._rules import Rule, ScanContent, Target
from blastcell.model._sentences import sentence
from blastcell.scoring._compile import EXTERNALS, describe
from blastcell.scoring._sigma_conditions import SigmaRule, records
from blastcell.scoring._text import BehaviourText

_MAX_EVIDENCE = 10
_FILE_TYPES = {b"\x7fELF": "ELF", b"MZ": "EXE", b"PK\x03\x04": "ZIP", b"%PDF": "PDF", b"<?php": "PHP"}


class Scanner:
    def __init__(self, rules: yara.Rules, target: Target, seconds: int) -> None:
        self._rules, self._target, self._seconds = rules, target, seconds
        self._found: dict[Rule, tuple[list[Evidence], int]] = {}
        self._gaps: dict[Gap, None] = {}

    def add_gap(self, gap: Gap) -> None:
        self._gaps[gap] = None

    def _warned(self, kind: int, message: Any) -> Any:
        if kind == yara.CALLBACK_TOO_MANY_MATCHES:
            where = f"{message.string} of the rule {message.rule} in {message.namespace}"
            self.add_gap(gaps.NOISY_RULE.gap(f"Past 1,000,000 matches of {where}, the rest was ignored."))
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
            self.add_gap(gaps.SCAN_FAILED.gap(f"That of {one_line(what, 200)} failed: {error}."))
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
        has_finished = not any(gap.blocking for gap in self._gaps)
        judged = Judged(f"the scan of the {self._target} finished") if has_finished else None
        return Matches(tuple(findings), tuple(self._gaps), judged)


def _cite(scanner: Scanner, rule: Rule, hits: Iterable[Event]) -> None:
    # One action on one subject is often several events: opened, created, written. The last says most.
    distinct = {(event.process, event.subject): event for event in sorted(hits, key=lambda event: event.id)}
    shown = list(distinct.values())[:_MAX_EVIDENCE]
    scanner.add(rule, [Evidence(event.id, sentence(event)) for event in shown], len(distinct))


def _scan_with_sigma(scanner: Scanner, rules: Sequence[SigmaRule], events: Sequence[Event]) -> None:
    found = list(records(events))
    for one in rules:
        if hits := [
            event for category, record, event in found if category == one.category and one.condition.holds(record)
        ]:
            _cite(scanner, one.rule, hits)


def scan_behaviour(
    rules: yara.Rules, events: Iterable[Event], seconds: int, sigma: Sequence[SigmaRule] = ()
) -> Matches:
    scanner = Scanner(rules, "behaviour", seconds)
    if sigma:
        _scan_with_sigma(scanner, sigma, events := list(events))
    text = BehaviourText(events)
    if not text.complete:
        scanner.add_gap(gaps.SCAN_FAILED.gap("The run's behaviour is too long to scan in full."))
    for rule, match in scanner.scan(text.data, "the behaviour"):
        offsets = (instance.offset for string in match.strings for instance in string.instances)
        _cite(scanner, rule, {event.id: event for event in map(text.event_at, offsets) if event}.values())
    return scanner.matches()


def _contents(scanner: Scanner, folder: Folder, job: ScanContent) -> Iterator[tuple[bytes, str, str, int | None]]:
    """Each thing to scan, what to call it, its path and its event."""
    sample = {job.sample.sha256: (job.sample.name, None)} if job.sample else {}
    for sha256, (path, event) in (job.kept | sample).items():
        what = "the sample" if sha256 in sample else one_line(path, 200)
        try:
            yield (folder.files / sha256).read_bytes(), what, path, event
        except FileNotFoundError:
            scanner.add_gap(gaps.SCAN_FAILED.gap("Content that should have been scanned is not in the store."))
    unseen = set(job.memory)
    for number, pages in folder.memory_dumps():
        unseen.discard(number)
        program, event = job.memory.get(number, ("a process", None))
        if job.all_memory or number in job.memory:
            yield pages, f"the memory of {one_line(program, 200)}", "", event
    if unseen and not folder.segments("memory"):
        scanner.add_gap(gaps.SCAN_FAILED.gap("The memory that the trace tells of is not in the store."))


def sift(rules: yara.Rules, pieces: BinaryIO, lengths: Sequence[int], seconds: int) -> list[list[str]]:
    """The ids of the rules that match each piece."""
    scanner = Scanner(rules, "content", seconds)
    return [[rule.id for rule, _ in scanner.scan(pieces.read(length), "a written file")] for length in lengths]


def scan_content(rules: yara.Rules, folder: Folder, job: ScanContent, seconds: int) -> Matches:
    scanner = Scanner(rules, "content", seconds)
    for data, what, path, event in _contents(scanner, folder, job):
        for rule, match in scanner.scan(data, what, path):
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
