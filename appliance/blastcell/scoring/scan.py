"""Matching rules against behaviour. Each match leads back to its events."""

import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import yara

from blastcell.config.settings import Limits
from blastcell.model.display import one_line
from blastcell.model.evidence import Event, Matches
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Judged
from blastcell.model.results.report import Evidence, Finding, Gap
from blastcell.model.results.sentences import sentence
from blastcell.model.rules import Rule, Target
from blastcell.scoring._sigma_events import records
from blastcell.scoring._text import BehaviourText
from blastcell.scoring._yara_sources import EXTERNALS
from blastcell.scoring.compile import describe
from blastcell.scoring.sigma_conditions import SigmaRule

_MAX_EVIDENCE = 10
_MAX_PROCESSES = 2000
_EXTRACTOR = re.compile(r"\.py#\w+\Z", re.IGNORECASE)
_FILE_TYPES = {b"\x7fELF": "ELF", b"MZ": "EXE", b"PK\x03\x04": "ZIP", b"%PDF": "PDF", b"<?php": "PHP"}


class Scanner:
    def __init__(self, rules: yara.Rules, target: Target, seconds: int) -> None:
        self._rules = rules
        self._target = target
        self.seconds = seconds
        self._found: dict[Rule, tuple[list[Evidence], int]] = {}
        self._gaps: dict[Gap, None] = {}
        self.processes: dict[str, tuple[int, ...]] = {}
        self.extractors: dict[str, None] = {}  # the labels of those whose own rule has matched

    def add_gap(self, gap: Gap) -> None:
        self._gaps[gap] = None

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return tuple(self._gaps)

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
                timeout=self.seconds,
                warnings_callback=self._warned,
                console_callback=lambda message: None,
            )
        except yara.Error as error:
            self.add_gap(gaps.SCAN_FAILED.gap(f"The scan of {one_line(what, 200)} failed: {error}."))
            return
        for match in found:
            rule = describe(match.namespace, match.rule, match.meta)
            if _EXTRACTOR.search(match.namespace):
                self.extractors[match.namespace] = None
            elif rule.target == self._target:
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
        return Matches(tuple(findings), tuple(self._gaps), judged, processes=self.processes)


def _cite(scanner: Scanner, rule: Rule, hits: Iterable[Event]) -> None:
    # One action on one subject is often several events: opened, created, written. The last says most.
    distinct = {(event.process, event.subject): event for event in sorted(hits, key=lambda event: event.id)}
    shown = list(distinct.values())[:_MAX_EVIDENCE]
    scanner.processes[rule.id] = tuple(dict.fromkeys(process for process, _ in distinct if process))[:_MAX_PROCESSES]
    scanner.add(rule, [Evidence(event.id, sentence(event), layer=event.layer) for event in shown], len(distinct))


def _scan_with_sigma(scanner: Scanner, rules: Sequence[SigmaRule], events: Sequence[Event]) -> None:
    by_source = defaultdict(list)
    for one in rules:
        by_source[one.category].append(one)
    hits = defaultdict(list)
    deadline = time.monotonic() + scanner.seconds
    for source, record, event in records(events, set(by_source)):
        if time.monotonic() > deadline:
            scanner.add_gap(gaps.SCAN_FAILED.gap(f"The Sigma rules had no time for the events from {event.id:,} on."))
            break
        for one in by_source.get(source, ()):
            if one.condition.holds(record):
                hits[one.rule].append(event)
    for rule, matched in hits.items():
        _cite(scanner, rule, matched)


def _scan_text(scanner: Scanner, text: BehaviourText) -> Matches:
    if not text.complete:
        scanner.add_gap(gaps.SCAN_FAILED.gap("The run's behaviour is too long to scan in full."))
    for rule, match in scanner.scan(text.data, "the behaviour"):
        offsets = (instance.offset for string in match.strings for instance in string.instances)
        _cite(scanner, rule, {event.id: event for event in map(text.event_at, offsets) if event}.values())
    return scanner.matches()


def scan_behaviour(
    rules: yara.Rules, events: Iterable[Event], seconds: int, sigma: Sequence[SigmaRule] = ()
) -> Matches:
    """Match YARA and Sigma rules against a run's events."""
    scanner = Scanner(rules, "behaviour", seconds)
    if sigma:
        events = list(events)
        _scan_with_sigma(scanner, sigma, events)
    return _scan_text(scanner, BehaviourText(events))


class BehaviourScanner:
    """A scanner for a run that is still growing. Rules see all of its text, but each line is made only once."""

    def __init__(self, rules: yara.Rules, seconds: int, sigma: Sequence[SigmaRule]) -> None:
        self._rules = rules
        self._seconds = seconds
        self._sigma = sigma
        self._text = BehaviourText()
        self._settled = 0

    def scan(self, events: Sequence[Event], settled: int) -> Matches:
        """Scan the events so far. The first `settled` of them must be the same in every later call."""
        self._text.extend(events[self._settled : settled])
        self._settled = settled
        text = self._text.copy()
        text.extend(events[settled:])
        scanner = Scanner(self._rules, "behaviour", self._seconds)
        if self._sigma:
            _scan_with_sigma(scanner, self._sigma, events)
        return _scan_text(scanner, text)


def seconds_for_a_scan(limits: Limits) -> int:
    """Return a scan's time limit. A slow scan must give up before its process is killed, so that it can be named."""
    return max(1, limits.stage_seconds // 2)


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
