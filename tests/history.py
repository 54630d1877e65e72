"""Invented analyses, for testing and measuring search. They are database rows only, with no evidence."""

import hashlib

from blastcell.evidence._folders import Received
from blastcell.model import _report as model
from blastcell.model._job import Options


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
    store.index.add(analysis.id, analysis.sample("shell script"), "ci", model.Report(**parts))
    verdict = "malicious" if bad else "clean"
    store.db.rows(
        "UPDATE analyses SET status = 'done', verdict = ?, score = 0, stored_bytes = 1000 WHERE id = ?",
        [verdict, analysis.id],
    )
