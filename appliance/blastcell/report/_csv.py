"""Indicators, for a spreadsheet. Every cell opens as text."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from blastcell.model.display import defang, one_line
from blastcell.model.results.report import VERDICTS, Indicator, Report
from blastcell.model.team import Case
from blastcell.report._indicators import MEMBER, distinct, of_sample
from blastcell.report._standing import Standing
from blastcell.report.blocking import to_block

_FIRST_COLUMNS = ("type", "value", "defanged", "verdict")
# A formula, or what would be turned into a number or a date.
_NOT_TEXT = re.compile(
    r"""[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]|(\d+([.,:/-]\d+){0,2}|\d+e\d+|0x[0-9a-f]+)\Z""", re.IGNORECASE
)
_AFTER_SEMICOLON = re.compile(r';(?=[\s"]*[=+\-@])')  # In many countries that is where a spreadsheet splits cells.


def cell(text: str) -> str:
    text = _AFTER_SEMICOLON.sub(";'", one_line(text, 30_000))
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _of_members(report: Report) -> list[Indicator]:
    """List the hashes of the files in a mail or a document, including those that are not indicators."""
    members = report.members if report.documents else ()
    return [Indicator("sha256", member.sha256, MEMBER) for member in members if member.sha256 and member.size]


def _listed(report: Report) -> tuple[Indicator, ...]:
    contexts = {one.value: one.context for one in report.indicators}
    own = (replace(one, context=contexts.get(one.value, "")) for one in of_sample(report.sample))
    return distinct((*own, *report.indicators, *_of_members(report)))


def render(report: Report) -> str:
    """Render a report's indicators as CSV. The byte-order mark tells Excel that it is UTF-8."""
    writer = csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow((*_FIRST_COLUMNS, "analysis", "sample", "source", "context", "review", "block"))
    review = report.review.verdict if report.review else ""
    blocked = {(one.type, one.value) for one in to_block(report)}
    for one in _listed(report):
        value = (one.type, cell(one.value), cell(defang(one.value)))
        about = (report.verdict, report.id, cell(report.sample.name), cell(one.source), cell(one.context), review)
        writer.writerow((*value, *about, "yes" if (one.type, one.value) in blocked else "no"))
    return "\ufeff" + output.getvalue()


def render_case(case: Case, standings: Iterable[Standing]) -> str:
    """Render each of a case's indicators once, with the worst standing verdict of the analyses that have it."""
    seen_in = defaultdict[tuple[str, str], list[tuple[Indicator, int, str]]](list)
    blocked = set[tuple[str, str]]()
    for standing in standings:
        report = standing.report
        blocked.update((one.type, one.value) for one in standing.blocked)
        for one in _listed(report):
            seen_in[one.type, one.value].append((one, report.id, report.standing_verdict))
    writer = csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow((*_FIRST_COLUMNS, "analyses", "case", "source", "context", "block"))
    for key, occurrences in seen_in.items():
        found, numbers, verdicts = zip(*occurrences, strict=True)
        value = (found[0].type, cell(found[0].value), cell(defang(found[0].value)))
        worst = min(verdicts, key=VERDICTS.index)
        context = "" if key in blocked else next((one.context for one in found if one.context), "")
        analyses = " ".join(map(str, numbers))
        about = (worst, analyses, cell(case.name), cell(found[0].source), cell(context))
        writer.writerow((*value, *about, "yes" if key in blocked else "no"))
    return "\ufeff" + output.getvalue()
