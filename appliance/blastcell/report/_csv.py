"""Indicators, for a spreadsheet. Every cell opens as text."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable

from blastcell.model._display import defang, one_line
from blastcell.model._report import VERDICTS, Indicator, Report, Sample
from blastcell.model._team import Case
from blastcell.report._indicators import MEMBER, distinct

# A formula, or what would be turned into a number or a date.
_NOT_TEXT = re.compile(
    r"""[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]|(\d+([.,:/-]\d+){0,2}|\d+e\d+|0x[0-9a-f]+)\Z""", re.IGNORECASE
)
_AFTER_SEMICOLON = re.compile(r';(?=[\s"]*[=+\-@])')  # In many countries that is where a spreadsheet splits cells.


def cell(text: str) -> str:
    text = _AFTER_SEMICOLON.sub(";'", one_line(text, 30_000))
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _own_indicators(sample: Sample) -> list[Indicator]:
    if sample.kind == "session":
        return []
    return [
        Indicator("url", sample.name, "sample")
        if sample.kind == "url"
        else Indicator("sha256", sample.sha256, "sample")
    ]


def _of_members(report: Report) -> list[Indicator]:
    """Those of a mail or a document that are no indicators themselves are still listed, under a source of their own."""
    members = report.members if report.documents else ()
    return [Indicator("sha256", member.sha256, MEMBER) for member in members if member.sha256 and member.size]


def _listed(report: Report) -> tuple[Indicator, ...]:
    return distinct((*_own_indicators(report.sample), *report.indicators, *_of_members(report)))


def render(report: Report) -> str:
    """The byte-order mark tells Excel that it is UTF-8."""
    writer = csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(("type", "value", "defanged", "verdict", "analysis", "sample", "source", "context", "review"))
    review = report.review.verdict if report.review else ""
    for one in _listed(report):
        value = (one.type, cell(one.value), cell(defang(one.value)))
        writer.writerow(
            (*value, report.verdict, report.id, cell(report.sample.name), cell(one.source), cell(one.context), review)
        )
    return "\ufeff" + output.getvalue()


def render_case(case: Case, reports: Iterable[Report]) -> str:
    """Each indicator once, with the worst standing verdict of the analyses that have it."""
    seen_in = defaultdict[tuple[str, str], list[tuple[Indicator, int, str]]](list)
    for report in reports:
        for one in _listed(report):
            seen_in[one.type, one.value].append((one, report.id, report.standing_verdict))
    writer = csv.writer(output := io.StringIO(), quoting=csv.QUOTE_ALL)
    writer.writerow(("type", "value", "defanged", "verdict", "analyses", "case", "source", "context"))
    for sightings in seen_in.values():
        found, numbers, verdicts = zip(*sightings, strict=True)
        value = (found[0].type, cell(found[0].value), cell(defang(found[0].value)))
        worst = min(verdicts, key=VERDICTS.index)
        context = next((one.context for one in found if one.context), "")
        analyses = " ".join(map(str, numbers))
        writer.writerow((*value, worst, analyses, cell(case.name), cell(found[0].source), cell(context)))
    return "\ufeff" + output.getvalue()
