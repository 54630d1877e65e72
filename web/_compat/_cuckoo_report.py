"""A report in Cuckoo's shape."""

import shlex
from collections import Counter

from blastcell.config.attack import techniques
from blastcell.model.display import program_name
from blastcell.model.evidence import Event
from blastcell.model.results.report import Finding, Process

from ._sections import SEVERITIES, View, category
from ._tasks import Json

VERSION = "2.0.7"


def _own_name(key: str) -> str:
    """Return a technique's name without its parent's, which is the form from which MISP makes its tag."""
    return techniques()[key].name if key in techniques() else key


def _signature(finding: Finding) -> Json:
    marks = [
        {"type": "ioc", "category": "evidence", "ioc": item.text, "description": None} for item in finding.evidence
    ]
    return {
        "name": finding.rule,
        "description": finding.title,
        "severity": SEVERITIES[finding.severity],
        "families": [],
        "references": [],
        "markcount": finding.matches,
        "marks": marks,
        "ttp": {key: {"short": _own_name(key), "long": finding.title} for key in finding.attack},
    }


def _behaviour(view: View) -> Json:
    def process(one: Process) -> Json:
        return {
            "pid": one.pid,
            "ppid": view.pid(one.parent),
            "process_name": program_name(one.path),
            "process_path": one.path,
            "command_line": shlex.join(one.argv),
            "first_seen": view.began + one.started,
            "track": True,
        }

    def call(event: Event) -> Json:
        arguments = {f"p{at}": value for at, value in enumerate((event.subject, *event.details.values()))}
        outcome = {"status": event.result == "ok", "return_value": event.result}
        return {
            "api": event.action,
            "category": category(event),
            "time": view.began + event.time,
            "arguments": arguments,
            **outcome,
        }

    processes = view.run.processes
    apistats = dict[str, Counter[str]]()
    for one in processes:
        apistats.setdefault(str(one.pid), Counter()).update(one.calls)
    summary = {
        "file_read": view.paths("read"),
        "file_created": view.paths("create"),
        "file_written": view.paths("write"),
        "file_deleted": view.paths("delete"),
        "regkey_written": view.subjects("reg_set"),
        "regkey_deleted": view.subjects("reg_delete"),
        "mutex": view.subjects("mutex"),
        "command_line": [shlex.join(one.argv) for one in processes],
    }
    return {
        "processes": [process(one) | {"calls": [*map(call, view.calls[one.id])]} for one in processes],
        "processtree": view.tree(process),
        "generic": [process(one) | {"summary": {}} for one in processes],
        "summary": summary,
        "apistats": apistats,
    }


def cuckoo_report(view: View) -> Json:
    analysis = view.analysis
    static = view.report.static
    times = {"added": analysis.submitted_at, "started": view.began, "ended": analysis.finished_at}
    tls = [{"server_name": one.sni, "ja3": one.ja3} for one in view.run.network.tls]
    return {
        "info": view.info(VERSION) | times | {"options": view.labels["options"], "monitor": "", "git": {}},
        "malscore": float(view.report.score),
        "target": view.target(),
        "signatures": [*map(_signature, view.report.findings)],
        "behavior": _behaviour(view),
        "network": view.network()
        | {"hosts": [address for address, _ in view.hosts()], "tls": tls, "dns_servers": [], "mitm": []},
        "dropped": view.dropped(),
        "static": static.header if static else {},
        "strings": [*static.strings, *static.wide_strings] if static else [],
        "debug": view.debug(),
        "metadata": {"output": {}},
        **{name: [] for name in ("screenshots", "procmemory", "buffer", "extracted")},
    }
