"""What each analysis can be found by: exact terms, and text in which any part can be looked for."""

from collections.abc import Iterable, Iterator

from blastcell.model._report import Report, Sample
from blastcell.store._database import Database

_MAX_TERM = 512
_MAX_TEXT = 512 << 10
_MERGE_PAGES = 500


def term(field: str, value: str) -> str:
    return f"{field}:{value[:_MAX_TERM].lower()}"


def _domains(name: str) -> Iterator[str]:
    """A name and its parents, so that a search for a domain finds its hosts."""
    labels = name.strip(".").split(".")
    return (".".join(labels[start:]) for start in range(max(1, len(labels) - 1)))


def tlsh_terms(digest: str) -> list[str]:
    """Its body in sixteen parts. Hashes that are near each other nearly always agree in one."""
    return [term("tlsh", f"{start}.{digest[start : start + 4]}") for start in range(8, 72, 4)]


def _report_terms(report: Report) -> Iterator[str]:
    network = report.network
    for finding in report.findings:
        yield term("rule", finding.rule)
        for technique in finding.attack:
            yield from (term("technique", technique), term("technique", technique.partition(".")[0]))
    yield from (term("family", family.name) for family in report.families)
    yield from (term("indicator", indicator.value) for indicator in report.indicators)
    yield from (term("hash", file.sha256) for file in report.files if file.sha256)
    yield from (term("hash", member.sha256) for member in report.members if member.sha256)
    yield from tlsh_terms(report.static.tlsh) if report.static and report.static.tlsh else ()
    yield from (term("address", connection.address) for connection in network.connections)
    contacted = (*(query.name for query in network.dns), *(hello.sni for hello in network.tls if hello.sni))
    named = {one.value for one in report.indicators if one.type == "domain"}
    named |= {
        one.value.rpartition("@")[2]
        for one in report.indicators
        if one.source in ("sender", "reply-to") and one.type == "email"
    }
    for name in (*contacted, *named):
        yield from (term("domain", domain) for domain in _domains(name))


def _text(values: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(value[:4096] for value in values)).replace("\0", " ")[:_MAX_TEXT]


def _report_texts(report: Report) -> dict[str, str]:
    processes = report.processes
    return {
        "path": _text(
            [
                *(process.path for process in processes),
                *(file.path for file in report.files),
                *(member.path for member in report.members),
                *(change.key for change in report.registry),
            ]
        ),
        "command": _text(line for process in processes for line in (*process.earlier, " ".join(process.argv))),
        "url": _text(
            [
                *(request.url for request in report.network.http),
                *(link for one in report.mail for link in one.links),
                *(link.url for link in report.links),
            ]
        ),
        "other": _text(
            [
                *(f"{finding.rule} {finding.title}" for finding in report.findings),
                *(indicator.value for indicator in report.indicators if indicator.type not in ("url", "sha256")),
                *(query.name for query in report.network.dns),
                *(one.header(name) for one in report.mail for name in ("Subject", "From", "Message-ID")),
            ]
        ),
    }


class Index:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, number: int, sample: Sample, by: str, report: Report | None = None) -> None:
        """Replaces what was there."""
        terms = {term("hash", digest) for digest in (sample.md5, sample.sha1, sample.sha256)}
        terms |= {term("name", sample.name), term("by", by), *(_report_terms(report) if report else ())}
        with self._db.transaction():
            self.remove(number)
            for one in terms:
                self._db.rows("INSERT INTO terms VALUES (?, ?)", [one, number])
            self._db.insert("texts", rowid=number, name=_text([sample.name]), **_report_texts(report) if report else {})

    def remove(self, number: int) -> None:
        self._db.rows("DELETE FROM terms WHERE analysis = ?", [number])
        self._db.rows("DELETE FROM texts WHERE rowid = ?", [number])

    def merge(self) -> bool:
        """Do a short stretch of merging, which is what drops deleted text from the index. True if more is to do."""
        before = self._db.value("SELECT total_changes()")
        self._db.rows("INSERT INTO texts (texts, rank) VALUES ('merge', ?)", [-_MERGE_PAGES])
        return bool(self._db.value("SELECT total_changes()") - before >= 2)
