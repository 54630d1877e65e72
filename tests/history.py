"""Invented analyses, for testing and measuring what is done with stored ones. They have no evidence."""

import hashlib
import io

from blastcell.evidence.folders import Received, Upload
from blastcell.model.job import Options
from blastcell.model.results import report as model


def add_invented(store, number):
    digests = (hashlib.new(name, str(number).encode()).hexdigest() for name in ("md5", "sha1", "sha256"))
    folder = store.folders.get(f"invented-{number}")
    name = f"sample-{number}.sh"
    analysis = store.analyses.add(folder, Received(100, *digests), name, Options(), "api", "ci")
    host = f"cdn.host{number}.example"
    address = f"198.51.100.{number % 256}"
    path = f"/tmp/.drop-{number}"
    url = f"http://{host}/{number}"
    bad = number % 3 == 0
    parts = dict.fromkeys(model.Report.__struct_fields__, ()) | {
        "sample": analysis.sample("shell script"),
        "static": None,
        "findings": [model.Finding("cron_job", "Adds a cron job", "low", ("T1053.003",), ())] if bad else [],
        "processes": [
            model.Process(1, None, 300, "/usr/bin/dash", ("/bin/sh", name)),
            model.Process(2, 1, 301, "/usr/bin/curl", ("curl", url, "--id", str(number))),
        ],
        "files": [model.FileActivity(path, 2, ("create",)), model.FileActivity("/etc/passwd", 1, ("read",))],
        "network": model.Network(
            [model.DnsQuery(host, "A", ())], [model.Connection("tcp", address, 80)], [model.HttpRequest("GET", url, "")]
        ),
        "indicators": [model.Indicator("url", url), model.Indicator("domain", host), model.Indicator("ipv4", address)],
    }
    store.index.add(analysis.id, analysis.sample("shell script"), "ci", [model.Report(**parts)])
    verdict = "malicious" if bad else "clean"
    store.db.rows(
        "UPDATE analyses SET status = 'done', verdict = ?, score = 0, stored_bytes = 1000 WHERE id = ?",
        [verdict, analysis.id],
    )


def add_reported(store, name="a.sh", verdict="malicious", *, kind="file", parent=None, owner=None, **parts):
    """One with a sample and a stored report, of which `parts` are keys."""
    with store.folders.new() as folder:
        received = store.folders.receive(folder, Upload(name, io.BytesIO(name.encode())), 1)
        family = {"parent": parent.id, "member": name} if parent else {}
        analysis = store.analyses.add(folder, received, name, Options(), "cli", "ci", kind=kind, owner=owner, **family)
    lists = dict.fromkeys(("score_parts", "gaps", "findings", "processes", "files", "indicators", "children"), ())
    totals = dict.fromkeys((*lists, "dns", "connections", "http", "tls", "events", "members", "documents", "links"), 0)
    when = "2026-01-01T00:00:00.000Z"
    given = {**lists, "run": None, "network": model.Network(), "totals": totals, "score": 0, **parts}
    report = model.Report(1, analysis.id, 1, when, when, "", analysis.sample("shell script"), verdict, **given)
    folder.events_path(1).touch()
    assert store.analyses.add_report(analysis, report)
    return store.analyses.get(analysis.id)
