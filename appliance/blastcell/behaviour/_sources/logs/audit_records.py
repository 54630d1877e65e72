"""The lines of auditd's log, gathered into its events."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from blastcell.model.display import to_text
from blastcell.model.log_samples.types import BETWEEN_AUDIT_RECORDS, text_encoding

_LINE = re.compile(r"(?:node=(\S+) )?type=(\S+) msg=audit\((\d{1,10}(?:\.\d+)?):(\d+)\):(.*)")
_INTERPRETED = re.compile(r"(?:node=\S+ )?type=\S+ msg=audit\(\d+[/.-]\d+[/.-]")
_FIELD = re.compile(r"""([\w\[\]-]+)=("[^"]*"|[^\s'\x1d]+)""")
_HEX = re.compile(r"(?:[0-9A-F]{2})+")
_MAX_LINE = 1 << 16
_MAX_OPEN = 32  # The lines of events on several processors are mixed.
_MAX_RECORDS = 500


class AuditRecord(NamedTuple):
    """One line. Its `fields` are as they were written."""

    type: str
    fields: dict[str, str]

    def text(self, name: str) -> str:
        """Return a field that holds text, which is either in quotes or in hexadecimal."""
        written = self.fields.get(name, "")
        if _HEX.fullmatch(written):
            return to_text(bytes.fromhex(written).replace(b"\0", b" "))
        return "" if written == "(null)" else written.strip('"')

    def number(self, name: str, base: int = 10) -> int:
        try:
            return int(self.fields.get(name, "")[:16], base)
        except ValueError:
            return 0


class AuditEvent(NamedTuple):
    node: str
    time: float
    records: list[AuditRecord]

    def of(self, kind: str) -> list[AuditRecord]:
        return [record for record in self.records if record.type == kind]


def audit_events(file: BinaryIO, problems: Counter[str]) -> Iterator[AuditEvent]:
    """Yield the events, and count in `problems` whatever cannot be read."""
    encoding = text_encoding(file.read(2))
    file.seek(0)
    unfinished: dict[tuple[str, str, str], AuditEvent] = {}
    with io.TextIOWrapper(file, encoding, "replace") as text:
        for line in map(str.strip, iter(partial(text.readline, _MAX_LINE), "")):
            if found := _LINE.match(line):
                node, kind, time, serial, rest = found.groups("")
                event = unfinished.setdefault((node, time, serial), AuditEvent(node, float(time), []))
                if len(event.records) < _MAX_RECORDS:
                    event.records.append(AuditRecord(kind, dict(_FIELD.findall(rest))))
                else:
                    problems[f"lines past the first {_MAX_RECORDS} of an event"] += 1
            elif _INTERPRETED.match(line):
                problems["lines that ausearch -i has made ambiguous. Export them with ausearch --raw"] += 1
            elif not BETWEEN_AUDIT_RECORDS.match(line):
                problems["lines that are no records"] += 1
            if len(unfinished) > _MAX_OPEN:
                yield unfinished.pop(next(iter(unfinished)))
    yield from unfinished.values()
