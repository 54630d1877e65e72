"""The parts of a report that Cuckoo and CAPE give alike."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from urllib.parse import urlsplit

from msgspec.structs import replace

from blastcell.model.display import program_name
from blastcell.model.evidence import Event
from blastcell.model.machine import GUEST_ADDRESSES
from blastcell.model.results.report import FLAGGED, VERDICTS, Evidence, Finding, HttpRequest, Process, Report
from blastcell.store.history.analyses import AnalysisRecord

from .._backend import backend
from . import _tasks as tasks
from ._tasks import Json

# Assemblyline scores 4 as suspicious and 6 as malicious.
SEVERITIES = {"info": 0, "low": 1, "medium": 4, "high": 5, "critical": 6}
_LOWEST_SUSPICIOUS_SCORE = 3
_MAX_EVENTS = 50_000
_MAX_CALLS = 500
_MAX_DEPTH = 50
_CATEGORIES = {
    "network": "socket connect send bind listen accept dns flow http tls message leak",
    "process": "exec fork thread exit kill ptrace script memory",
    "registry": "reg_create reg_set reg_delete",
    "filesystem": "open list read create write truncate delete rename link symlink mkdir chmod chown times content",
}
_CATEGORY_OF = {action: category for category, actions in _CATEGORIES.items() for action in actions.split()}


def category(event: Event) -> str:
    return _CATEGORY_OF.get(event.action, "system")


def _never_safe_by_default(report: Report) -> Report:
    """Make an inconclusive report look suspicious. These APIs have no word for it, and clients go by the score."""
    if report.verdict != "inconclusive":
        return report
    reasons = tuple(Evidence(None, gap.message) for gap in report.gaps if gap.blocking)
    title = "Inconclusive, which is not clean: the analysis is incomplete"
    notice = Finding("blastcell_inconclusive", title, "medium", (), reasons, len(reasons), "inconclusive")
    return replace(report, score=_LOWEST_SUSPICIOUS_SCORE, findings=(notice, *report.findings))


class View:
    """A finished analysis. For an archive, `acting` is its worst member, whose run is shown as the archive's."""

    def __init__(self, analysis: AnalysisRecord) -> None:
        analyses = backend().store.analyses
        self.analysis = analysis
        self.report = _never_safe_by_default(analyses.report(analysis))
        self.labels = tasks.labels(analysis)
        members = [child for child in analyses.children(analysis) if child.verdict]
        members = [child for child in members if not child.is_a_variation or child.verdict in FLAGGED]
        self.acting = min(
            members, key=lambda one: (VERDICTS.index(one.verdict or "clean"), -(one.score or 0)), default=analysis
        )
        self.run = analyses.report(self.acting) if members else self.report
        self.began = datetime.fromisoformat(self.run.submitted_at).timestamp() + (
            self.run.run.seconds.start if self.run.run else 0
        )
        self._pids = {process.id: process.pid for process in self.run.processes}

    def pid(self, process: int | None) -> int:
        return self._pids.get(process or 0, 0)

    @cached_property
    def events(self) -> list[Event]:
        return list(itertools.islice(backend().store.folder(self.acting).events(self.run.revision), _MAX_EVENTS))

    @cached_property
    def calls(self) -> dict[int | None, list[Event]]:
        by_process = defaultdict[int | None, list[Event]](list)
        for event in self.events:
            if len(by_process[event.process]) < _MAX_CALLS:
                by_process[event.process].append(event)
        return by_process

    def subjects(self, *actions: str) -> list[str]:
        return list(
            dict.fromkeys(event.subject for event in self.events if event.action in actions and event.result == "ok")
        )

    def paths(self, *actions: str) -> list[str]:
        return [file.path for file in self.run.files if not actions or {*actions} & {*file.actions}]

    def tree(self, node: Callable[[Process], Json], key: str = "children") -> list[Json]:
        """Build the process tree. It is flattened past a depth that every JSON reader can take."""
        roots = list[Json]()
        homes = dict[int | None, tuple[int, list[Json]]]()
        for process in self.run.processes:
            depth, siblings = homes.get(process.parent, (0, roots))
            made: Json = node(process) | {key: []}
            siblings.append(made)
            homes[process.id] = (depth + 1, made[key]) if depth < _MAX_DEPTH else (depth, siblings)
        return roots

    def info(self, version: str) -> Json:
        report = self.report
        sent = self.labels
        run = self.run.run
        return {
            **{name: sent[name] for name in ("custom", "owner", "platform", "route")},
            "id": report.id,
            "version": version,
            "score": float(report.score),
            "duration": round((self.analysis.finished_at or 0) - self.analysis.submitted_at),
            "category": "url" if report.sample.kind == "url" else "file",
            "package": (run and run.launcher) or sent["package"],
            "machine": tasks.guest(self.analysis, run.profile if run else "none"),
        }

    def target(self) -> Json:
        sample = self.report.sample
        static = self.report.static
        # Content rules that matched the sample's own bytes cite no event.
        matched = (
            one for one in self.report.findings if any(item.text.startswith("The sample ") for item in one.evidence)
        )
        file = {
            **tasks.hashes(self.analysis),
            "ssdeep": self.report.static and self.report.static.ssdeep,
            "name": sample.name,
            "path": "binary",
            "size": sample.size,
            "type": sample.type,
            "tlsh": static and static.tlsh,
            "yara": [
                {"name": one.rule, "meta": {"description": one.title}, "strings": [], "offsets": {}} for one in matched
            ],
            "urls": [],
            "guest_paths": [],
            "cape_yara": [],
            "clamav": [],
        }
        return (
            {"category": "url", "url": sample.name, "file": file}
            if sample.kind == "url"
            else {"category": "file", "file": file}
        )

    def dropped(self) -> list[Json]:
        return [
            {
                "name": program_name(file.path),
                "filepath": file.path,
                "guest_paths": [file.path],
                "path": f"files/{file.sha256}",
                "size": file.size,
                "sha256": file.sha256,
                "type": "",
                "yara": [],
                "pids": [self.pid(file.process)],
            }
            for file in self.run.files
            if file.sha256
        ]

    def debug(self) -> Json:
        notes = [f"Ignored option: {name}" for name in self.labels["ignored"]]
        notes += [gap.message for gap in self.report.gaps if not gap.blocking]
        return {"errors": [gap.message for gap in self.report.gaps if gap.blocking], "log": notes}

    def _flows(self, protocol: str) -> list[Json]:
        return [
            {
                "src": GUEST_ADDRESSES[":" in one.address],
                "sport": one.local_port,
                "dst": one.address,
                "dport": one.port,
                "offset": 0,
                "time": one.time,
            }
            for one in self.run.network.connections
            if one.protocol == protocol
        ]

    def hosts(self) -> Iterable[tuple[str, list[int]]]:
        """Yield the addresses that the sample named itself. Those from DNS belong to the simulated internet."""
        for address in (one.value for one in self.report.indicators if one.type in ("ipv4", "ipv6")):
            yield address, sorted({one.port for one in self.run.network.connections if one.address == address})

    def network(self) -> Json:
        seen = self.run.network
        resolved = {query.name.lower(): query.answers[0] for query in seen.dns if query.answers and query.type == "A"}
        return {
            "domains": [
                {"domain": one.value, "ip": resolved.get(one.value, "")}
                for one in self.report.indicators
                if one.type == "domain"
            ],
            "dns": [
                {
                    "request": query.name,
                    "type": query.type,
                    "answers": [{"type": query.type, "data": data} for data in query.answers],
                }
                for query in seen.dns
            ],
            "tcp": self._flows("tcp"),
            "udp": self._flows("udp"),
            "icmp": [{"src": one["src"], "dst": one["dst"], "type": 8, "data": ""} for one in self._flows("icmp")],
            "http": [*map(_http, seen.http)],
            "smtp": [{"dst": one.address, "raw": one.text} for one in seen.messages if one.protocol == "smtp"],
            "irc": [
                {"type": "client", "command": line.partition(" ")[0], "params": line.partition(" ")[2]}
                for one in seen.messages
                if one.protocol == "irc"
                for line in one.text.splitlines()
            ],
            **{name: [] for name in ("dead_hosts", "https", "http_ex", "https_ex")},
        }


def _http(request: HttpRequest) -> Json:
    headers = {name.lower(): value for name, value in request.headers}
    try:
        parts = urlsplit(request.url)
        host = parts.hostname or ""
        path = request.url.partition(parts.netloc)[2] if parts.netloc else request.url
    except ValueError:
        host = headers.get("host", "")
        path = request.url
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers)
    return {
        "host": host,
        "port": request.port,
        "method": request.method,
        "uri": request.url,
        "path": path,
        "version": "1.1",
        "user-agent": headers.get("user-agent", ""),
        "body": request.body,
        "count": 1,
        "data": f"{request.method} {path} HTTP/1.1\r\n{head}\r\n{request.body}",
    }
