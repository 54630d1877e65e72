"""Processes in the order of their tree, and as lanes of a timeline."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from blastcell.model.evidence import Event
from blastcell.model.results.report import Finding, Process, Report

MAX_LANES = 40
_MAX_EVENTS = 50_000
LEFT = 190
WIDTH = 930
_KINDS = {
    **dict.fromkeys(("create", "write", "delete", "rename", "chmod", "chown", "truncate", "mkdir", "symlink"), "file"),
    **dict.fromkeys(("connect", "send", "listen", "accept", "dns", "http", "tls"), "network"),
    "exec": "exec",
}


def tree_order(processes: Sequence[Process]) -> list[tuple[int, Process]]:
    """List processes in tree order, each with its depth. This avoids recursion, as the sample controls the depth."""
    known = {process.id for process in processes}
    children = defaultdict[int | None, list[Process]](list)
    for process in processes:
        children[process.parent if process.parent in known else None].append(process)
    ordered = []
    pending = [(0, root) for root in reversed(children.pop(None, []))]
    while pending:
        ordered.append(entry := pending.pop())
        pending += [(entry[0] + 1, child) for child in reversed(children.pop(entry[1].id, []))]
    return ordered


def findings_by_process(findings: Sequence[Finding], events: Iterable[Event]) -> dict[int | None, list[Finding]]:
    cited = defaultdict[int, list[Finding]](list)
    for finding in findings:
        for item in finding.evidence:
            if item.event and finding.severity != "info":
                cited[item.event].append(finding)
    found = defaultdict[int | None, list[Finding]](list)
    for event in itertools.islice(events, max(cited, default=0)):
        found[event.process] += [one for one in cited.get(event.id, ()) if one not in found[event.process]]
    return found


class Mark(Struct, frozen=True):
    x: int
    kind: str
    event: Event


class Lane(Struct, frozen=True):
    process: Process
    depth: int
    x: int
    width: int
    marks: list[Mark]


class Timeline(Struct, frozen=True):
    lanes: list[Lane]
    ticks: list[tuple[int, str]]


def timeline(report: Report, events: Iterable[Event]) -> Timeline:
    shown = tree_order(report.processes[:MAX_LANES])
    cited = {item.event for finding in report.findings if finding.severity != "info" for item in finding.evidence}
    ids = {process.id for _, process in shown}
    marked = [
        event
        for event in itertools.islice(events, _MAX_EVENTS)
        if event.process in ids and (event.id in cited or (event.action in _KINDS and event.result == "ok"))
    ]
    ends = [process.ended or (report.run.seconds.run if report.run else 0) for _, process in shown]
    span = max(0.01, *ends, *(event.time for event in marked), 0)

    def x_of(seconds: float) -> int:
        return LEFT + round(WIDTH * min(1, max(0, seconds / span)))

    marks = defaultdict[int | None, dict[tuple[int, str], Mark]](dict)
    for event in sorted(marked, key=lambda event: event.id in cited):  # Evidence is drawn last, on top.
        kind = "finding" if event.id in cited else _KINDS[event.action]
        marks[event.process].setdefault((x_of(event.time) // 6, kind), Mark(x_of(event.time), kind, event))
    lanes = [
        Lane(one, depth, x_of(one.started), max(2, x_of(end) - x_of(one.started)), [*marks[one.id].values()])
        for (depth, one), end in zip(shown, ends, strict=True)
    ]
    unit = 10 ** math.floor(math.log10(span / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 9)
    return Timeline(lanes, [(x_of(n * step), f"{n * step:g} s") for n in range(int(span / step) + 1)])
