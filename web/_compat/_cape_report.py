"""A report in CAPE's shapes."""

import shlex
from datetime import UTC, datetime

from blastcell.model.display import program_name
from blastcell.model.evidence import Event
from blastcell.model.results.report import Finding, Process

from ._sections import SEVERITIES, View, category
from ._tasks import Json, date, option_pairs

VERSION = "2.5"
_CHANGES = ("create", "write", "truncate", "rename")


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S,%f")[:-3]


def _signature(finding: Finding) -> Json:
    return {
        "name": finding.rule,
        "description": finding.title,
        "severity": SEVERITIES[finding.severity],
        "weight": 1,
        "categories": [finding.tactic],
        "confidence": 100,
        "references": [],
        "families": [],
        "new_data": [],
        "data": [{"evidence": item.text} for item in finding.evidence],
        "alert": finding.severity == "critical",
    }


def _summary(view: View) -> Json:
    return {
        "files": view.paths(),
        "read_files": view.paths("read"),
        "write_files": view.paths(*_CHANGES),
        "delete_files": view.paths("delete"),
        "keys": view.subjects("reg_create", "reg_set", "reg_delete"),
        "write_keys": view.subjects("reg_create", "reg_set"),
        "delete_keys": view.subjects("reg_delete"),
        "mutexes": view.subjects("mutex"),
        "executed_commands": list(dict.fromkeys(shlex.join(one.argv) for one in view.run.processes)),
        **{name: [] for name in ("read_keys", "resolved_apis", "created_services", "started_services")},
    }


def _behaviour(view: View) -> Json:
    def common(one: Process) -> Json:
        environment = {"CommandLine": shlex.join(one.argv)}
        return {"parent_id": view.pid(one.parent), "module_path": one.path, "threads": [], "environ": environment}

    def call(event: Event) -> Json:
        arguments = [
            {"name": name, "value": value} for name, value in ({"subject": event.subject} | event.details).items()
        ]
        return {
            "timestamp": _moment(view.began + event.time),
            "category": category(event),
            "api": event.action,
            "id": event.id,
            "status": event.result == "ok",
            "return": event.result,
            "repeated": event.count - 1,
            "thread_id": "0",
            "arguments": arguments,
        }

    def process(one: Process) -> Json:
        facts = {
            "process_id": one.pid,
            "process_name": program_name(one.path),
            "first_seen": _moment(view.began + one.started),
        }
        return facts | common(one) | {"calls": [*map(call, view.calls[one.id])]}

    tree = view.tree(lambda one: {"name": program_name(one.path), "pid": one.pid, **common(one)})
    return {"processes": [*map(process, view.run.processes)], "processtree": tree, "summary": _summary(view)}


def lean_report(view: View) -> Json:
    """Return the short report that a search gives. It has no `detections`, on which cape-mcp would fail."""
    report = view.report
    run = view.run.run
    info = {
        "started": date(view.began),
        "ended": date(view.analysis.finished_at),
        "timeout": bool(run and run.ended == "timeout"),
    }
    info |= {"tlp": view.labels["tlp"] or None, "source_url": None, "parent_sample": None}
    hosts = [
        {"ip": ip, "ports": ports, **dict.fromkeys(("country_name", "asn", "asn_name", "hostname"), "")}
        for ip, ports in view.hosts()
    ]
    return {
        "info": view.info(VERSION) | info | {"options": option_pairs(view.labels["options"]), "user_id": 0},
        "target": view.target(),
        "malscore": float(report.score),
        "malstatus": report.verdict.capitalize(),
        "signatures": [*map(_signature, report.findings)],
        "network": view.network() | {"hosts": hosts},
        "behavior": {"summary": _summary(view)},
        "CAPE": {"payloads": [], "configs": []},
    }


def cape_report(view: View) -> Json:
    debug = view.debug()
    return lean_report(view) | {
        "ttps": [{"signature": one.rule, "ttps": one.attack, "mbcs": []} for one in view.report.findings if one.attack],
        "behavior": _behaviour(view),
        "dropped": view.dropped(),
        "debug": debug | {"log": "\n".join(debug["log"])},
        "suricata": {"alerts": []},
        **{name: [] for name in ("detections", "procdump", "procmemory")},
    }


def iocs(view: View, *, detailed: bool) -> Json:
    lean = lean_report(view)
    network = lean["network"]
    summary = lean["behavior"]["summary"]
    traffic = {
        f"{name}_count": len(network[name]) for name in ("tcp", "udp", "irc", "http", "dns", "smtp", "hosts", "domains")
    }
    tree = view.tree(lambda one: {"pid": one.pid, "name": program_name(one.path)}, "spawned_processes")
    return {
        **{name: lean[name] for name in ("malscore", "info", "target", "signatures")},
        "detections": [],
        "network": {
            "traffic": traffic | {"http": network["http"]},
            "hosts": network["hosts"],
            "domains": network["domains"],
            "ids": {},
        },
        "static": view.report.static.header if view.report.static else {},
        "files": {"modified": summary["write_files"], "deleted": summary["delete_files"]}
        | ({"read": summary["read_files"]} if detailed else {}),
        "registry": {"modified": summary["write_keys"], "deleted": summary["delete_keys"]},
        "mutexes": summary["mutexes"],
        "executed_commands": summary["executed_commands"],
        "process_tree": tree[0] if len(tree) == 1 else {"pid": 0, "name": "guest", "spawned_processes": tree},
        "dropped": view.dropped(),
    }
