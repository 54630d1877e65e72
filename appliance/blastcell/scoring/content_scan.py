"""Matching rules against content: the sample, the files that a run wrote, and its memory."""

from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import yara
from msgspec.structs import replace

from blastcell.evidence.folder import Folder
from blastcell.evidence.tails import MemoryTail
from blastcell.model.display import one_line, to_text
from blastcell.model.evidence import Matches
from blastcell.model.results import gaps
from blastcell.model.results.report import Evidence, Gap
from blastcell.model.rules import Rule, ScanContent
from blastcell.scoring._mentions import ScannedTexts, must_be_used, only_used
from blastcell.scoring.scan import Scanner

_UNKNOWN_PROCESS = ("a process", None)


class _Hits(NamedTuple):
    """The rules that match one piece of content, each with the reason why it matches."""

    reasons: tuple[tuple[Rule, str], ...]
    gaps: tuple[Gap, ...]
    extractors: tuple[str, ...] = ()

    def cite(self, scanner: Scanner, what: str, event: int | None, layer: int | None) -> None:
        for gap in self.gaps:
            scanner.add_gap(gap)
        for rule, reason in self.reasons:
            scanner.add(rule, [Evidence(event, f"{what[0].upper()}{what[1:]} {reason}", layer=layer)], 1)


def _reason(match: Any) -> str:
    quoted = [one_line(to_text(one.instances[0].matched_data), 60) for one in match.strings[:3] if one.instances]
    return "contains " + ", ".join(f'"{text}"' for text in quoted) if quoted else "meets the rule's condition"


def _memory_of(program: str) -> str:
    return f"the memory of {one_line(program, 200)}"


class ContentScanner:
    """A scanner that scans each piece of a folder's content only once, however often it is asked."""

    def __init__(self, rules: yara.Rules, folder: Folder, seconds: int) -> None:
        self._rules = rules
        self._folder = folder
        self._seconds = seconds
        self._memory = MemoryTail(folder)
        self._in_files: dict[tuple[str, str], _Hits] = {}  # by digest and path, since rules see the path too
        self._in_memory: list[tuple[int, _Hits]] = []
        self._texts = ScannedTexts()

    def _hits(self, data: bytes, what: str, path: str = "") -> _Hits:
        scanner = Scanner(self._rules, "content", self._seconds)
        found = list(scanner.scan(data, what, path))
        if not path:
            found = [(rule, match) for rule, match in found if not self._texts.were_judged(match)]
        elif self._texts.take(data) and any(must_be_used(match) for _, match in found):
            used = {rule for rule, _ in scanner.scan(only_used(data), what, path)}
            found = [(rule, match) for rule, match in found if rule in used or not must_be_used(match)]
        return _Hits(tuple((rule, _reason(match)) for rule, match in found), scanner.gaps, tuple(scanner.extractors))

    def _in_file(self, digest: str, what: str, path: str, size: int) -> _Hits:
        if (digest, path) not in self._in_files:
            try:
                with (self._folder.files / digest).open("rb") as file:
                    self._in_files[digest, path] = self._hits(file.read(size), what, path)
            except FileNotFoundError:
                return _Hits((), (gaps.SCAN_FAILED.gap("Content that should have been scanned is not in the store."),))
        return self._in_files[digest, path]

    def _scan_new_memory(self, job: ScanContent) -> None:
        for dump in self._memory.new_dumps():
            if dump.is_grown:
                self._in_memory.pop()
            program, _ = job.memory.get(dump.number, _UNKNOWN_PROCESS)
            self._in_memory.append((dump.number, self._hits(dump.content, _memory_of(program))))

    def scan(self, job: ScanContent) -> Matches:
        """Return the matches in all the content that the job names, whether it is new or was scanned before."""
        scanner = Scanner(self._rules, "content", self._seconds)
        sample = {job.sample.sha256: (job.sample.name, None)} if job.sample else {}
        to_extract: list[tuple[str, str]] = []
        for digest, (path, event) in (job.kept | sample).items():
            what = "the sample" if digest in sample else one_line(path, 200)
            hits = self._in_file(digest, what, path, job.sample_bytes if digest in sample else -1)
            hits.cite(scanner, what, event, job.layer_of.get(digest))
            to_extract += ((label, digest) for label in hits.extractors)
        self._scan_new_memory(job)
        for number, hits in self._in_memory:
            if any(hits) and (job.all_memory or number in job.memory):
                program, event = job.memory.get(number, _UNKNOWN_PROCESS)
                hits.cite(scanner, _memory_of(program), event, job.layer_of.get(str(number)))
                to_extract += ((label, str(number)) for label in hits.extractors)
        if job.memory and not self._folder.segments("memory"):
            scanner.add_gap(gaps.SCAN_FAILED.gap("A memory dump that the trace mentions is not in the store."))
        to_extract.sort(key=lambda wanted: wanted[1] not in sample)
        return replace(scanner.matches(), to_extract=tuple(to_extract))


def scan_content(rules: yara.Rules, folder: Folder, job: ScanContent, seconds: int) -> Matches:
    """Return the matches in all the content that the job names."""
    return ContentScanner(rules, folder, seconds).scan(job)


def scan_pieces(rules: yara.Rules, pieces: BinaryIO, lengths: Sequence[int], seconds: int) -> list[list[str]]:
    """Scan the pieces in a stream, and return for each the ids of the rules that match it."""
    scanner = Scanner(rules, "content", seconds)
    return [[rule.id for rule, _ in scanner.scan(pieces.read(length), "a written file")] for length in lengths]
