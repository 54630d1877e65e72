"""Where two runs did the same thing with different content: in a file, in a request, or in their output."""

import difflib
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from blastcell.model.display import defang, to_text
from blastcell.model.results.report import FileActivity, Report
from blastcell.report.summary import shown_output

ReadFile = Callable[[Report, str, int], bytes]  # It takes a report, a kept file's digest and the most bytes to read.

_MAX_BYTES = 64 << 10
_MAX_LINES = 200
_MAX_DIFFS = 50


class ContentDiff(Struct, frozen=True):
    """A diff of one file, request or output. `aspect` is the title of the section that it belongs in."""

    aspect: str
    label: str
    lines: list[str]


def _diff(first: str, second: str) -> list[str]:
    before, after = (text[:_MAX_BYTES].splitlines() for text in (first, second))
    file_headers = 2
    lines = list(difflib.unified_diff(before, after, lineterm="", n=2))[file_headers:]
    if not lines:
        return [f"They differ only in their line ends, or past the first {_MAX_BYTES >> 10} KiB."]
    return lines if len(lines) <= _MAX_LINES else [*lines[:_MAX_LINES], f"And {len(lines) - _MAX_LINES:,} more lines."]


def _kept_files(side: Sequence[Report]) -> dict[str, tuple[Report, FileActivity]]:
    return {one.path: (report, one) for report in side for one in report.files if one.changed and one.sha256}


def _of_files(first: Sequence[Report], second: Sequence[Report], read: ReadFile) -> Iterator[ContentDiff]:
    ours = _kept_files(first)
    theirs = _kept_files(second)
    differing = [path for path in ours if path in theirs and ours[path][1].sha256 != theirs[path][1].sha256]
    for number, path in enumerate(differing):
        pair = (ours[path], theirs[path])
        contents = [read(report, one.sha256 or "", _MAX_BYTES) for report, one in pair] if number < _MAX_DIFFS else []
        if contents and not any(b"\0" in content for content in contents):
            lines = _diff(*map(to_text, contents))
        else:
            lines = [f"{sign}{one.size:,} bytes, {one.sha256}" for sign, (_, one) in zip("-+", pair, strict=True)]
        yield ContentDiff("Changed files", path, lines)


def _bodies(side: Sequence[Report]) -> dict[str, str]:
    bodies: dict[str, list[str]] = {}
    for request in (one for report in side for one in report.network.http):
        bodies.setdefault(f"{request.method} {defang(request.url)}", []).append(request.body)
    return {label: "\n".join(dict.fromkeys(texts)) for label, texts in bodies.items()}


def _outputs(side: Sequence[Report]) -> dict[str, str]:
    runs = [(report, report.run) for report in side if report.run]
    return {
        "Standard output": "".join(shown_output(report, run.stdout) for report, run in runs),
        "Standard error": "".join(shown_output(report, run.stderr) for report, run in runs),
    }


def content_diffs(first: Sequence[Report], second: Sequence[Report], read: ReadFile) -> list[ContentDiff]:
    """Compare two analyses. Each side is an analysis's report and those of its members."""
    found = list(_of_files(first, second, read))
    for aspect, texts_of in (("Requests", _bodies), ("Output", _outputs)):
        theirs = texts_of(second)
        for label, text in texts_of(first).items():
            if theirs.get(label, text) != text:
                found.append(ContentDiff(aspect, label, _diff(text, theirs[label])))
    return found
