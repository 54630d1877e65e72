"""Matching rules against the facts of each mail and document. Each match leads back to its header, link or macro."""

from collections.abc import Iterator
from typing import Any

import yara

from blastcell.model.display import one_line
from blastcell.model.evidence import Matches
from blastcell.model.results.report import Evidence
from blastcell.scoring.scan import Scanner

_MAX_EVIDENCE = 10
_SHOWN = 240
# `s` is the subject, and the other names are fields.
_SENTENCES = {
    "document": "It is a file of the type {s}",
    "name": "Its name is {s}",
    "header": "{s}",
    "from": "From {s}",
    "display_name": 'The sender is shown as "{s}", and is {address}',
    "reply_to": "Replies go to {s}, and it is from {sender}",
    "return_path": "Bounces go to {s}, and it is from {sender}",
    "auth": "{by} recorded {s}",
    "foreign_auth": "A header claims {s} in the name of {by}, and no trusted server wrote it",
    "lookalike": "{s} looks like {of}",
    "host": "{s} reads as {reads}",
    "link": "A link ({how}) leads to {s}",
    "misleading": "A link shows {shown}, and leads to {s}",
    "link_text": 'A link says "{s}"',
    "asks": 'It says "{s}"',
    "tells_assistant": 'It tells an assistant "{s}"',
    "poses_as": "The {role} is shown as {s}",
    "reviewed": "A mail of the same {s} was reviewed as {verdict} in analysis {analysis}",
    "visit": "{s} was opened in analysis {analysis}, and is {verdict}",
    "member": "It holds {s} ({type})",
    "words": 'It says "{s}"',
    "code": "{name}: {s}",
    "form": "A form asks for {asks}, and sends it to {s}",
    "remote": "It loads a {role} from {s}",
    "macro": "It has the macro {s}",
    "smuggled": "It carries {s} ({type}), encoded as {encoding}",
    "locked": "It is locked {s}, or holds a file that is",
    "concealed": "Its code hides the address {s}",
    "qr": "A QR code says {s}",
    "automatic": "On {when} it starts {s}",
    "swapped": "The entry for {listed} installs {s}",
    "shortcut": "It is a shortcut to {s}",
    "stomped": "What Office would run is not what its macros' source says",
    "dormant": "Code in {file} {s}",
    "obfuscated": "{file} cannot be read: {s}",
    "authenticode": "Its signature by {signer} is {s}. {reason}",
    "in_signature": "Its signature carries {s} that it does not cover",
    "package": "It is the package {s}",
    "imitates": "Its name, {name}, is nearly that of {s}",
}


class _Fields(dict[str, str]):
    def __missing__(self, name: str) -> str:
        return ""


def _evidence(line: str, path: str) -> Evidence:
    head, *written = line.split("\t")
    action, _, subject = head.partition(" ")
    fields = _Fields(field.partition("=")[::2] for field in written)
    fields["s"] = one_line(subject, _SHOWN)
    sentence = _SENTENCES.get(action, f"{action.capitalize()}: {{s}}").format_map(fields)
    return Evidence(None, one_line(f"In {path}: {sentence}" if path else sentence, 3 * _SHOWN), fields["at"])


def _matched_lines(text: bytes, match: Any) -> Iterator[bytes]:
    """Yield the lines that a rule matched, in the order of its strings. A match often begins at a newline."""
    inside = (instance.offset + 1 for string in match.strings for instance in string.instances)
    for start in dict.fromkeys(text.rfind(b"\n", 0, offset) + 1 for offset in inside):
        if line := text[start : text.find(b"\n", start)] if start < len(text) else b"":
            yield line


def scan_facts(rules: yara.Rules, facts: bytes, seconds: int) -> Matches:
    """Scan the facts one document at a time, so that all strings of a rule must match in the same document."""
    scanner = Scanner(rules, "facts", seconds)
    for block in filter(None, facts.split(b"\n\n")):
        text = b"\n%s\n" % block
        first = block.partition(b"\n")[0].decode(errors="replace")
        path = first.partition("\tpath=")[2].partition("\t")[0]
        for rule, match in scanner.scan(text, f"the facts of {path or 'the sample'}"):
            lines = [line.decode(errors="replace") for line in _matched_lines(text, match)] or [first]
            cited = dict.fromkeys(_evidence(line, path) for line in lines[: 2 * _MAX_EVIDENCE])
            scanner.add(rule, list(cited), len(cited) if len(lines) <= 2 * _MAX_EVIDENCE else len(lines))
    return scanner.matches()
