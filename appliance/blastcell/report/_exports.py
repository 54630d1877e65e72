"""The files that a report can leave as."""

import importlib
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from msgspec.structs import replace

from blastcell.model._report import Indicator, Report
from blastcell.model._team import Case
from blastcell.report._assemble import with_delivery
from blastcell.report._warning_lists import with_context


class Format(NamedTuple):
    title: str
    suffix: str
    media_type: str


FORMATS = {
    "html": Format("Report, as one HTML file", "html", "text/html"),
    "pdf": Format("Summary, as a PDF for a ticket", "pdf", "application/pdf"),
    "stix": Format("STIX 2.1 bundle", "stix.json", "application/stix+json;version=2.1"),
    "misp": Format("MISP event", "misp.json", "application/json"),
    "sarif": Format("Findings, as SARIF", "sarif", "application/sarif+json"),
    "csv": Format("Indicators, as CSV", "csv", "text/csv"),
}
CASE_FORMATS = {name: FORMATS[name] for name in ("csv", "misp", "stix")}
_WITH_PICTURES = ("html", "pdf")


def _prepared(report: Report) -> Report:
    """An earlier version may have made it, and an analyst may have found a mail harmful that was judged clean."""
    report = with_delivery(report)
    return replace(report, indicators=with_context(report.indicators))


def indicators_of(report: Report) -> tuple[Indicator, ...]:
    """As exports have them."""
    return _prepared(report).indicators


def _module(form: str) -> ModuleType:
    """Each is imported when it is first used: three of the libraries take a second and tens of megabytes."""
    return importlib.import_module(f"blastcell.report._{form}")


def export(report: Report, form: str, find_file: Callable[[str], Path] | None = None) -> bytes:
    """`find_file` gives a screenshot by its digest, for the formats that show them."""
    render = _module(form).render
    content: str | bytes = render(_prepared(report), find_file) if form in _WITH_PICTURES else render(_prepared(report))
    return content.encode() if isinstance(content, str) else content


def export_case(case: Case, reports: Iterable[Report], form: str) -> bytes:
    """The merged indicators of a case's reports, of which there is at least one, in one of CASE_FORMATS."""
    text: str = _module(form).render_case(case, map(_prepared, reports))
    return text.encode()
