"""The formats in which a report can be exported."""

import importlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from blastcell.model.results.report import History, Report
from blastcell.model.team import Case
from blastcell.report._standing import standing_of
from blastcell.report.final_indicators import with_final_indicators


class Format(NamedTuple):
    title: str
    suffix: str
    media_type: str
    module: str  # in this package; it has a function `render`


FORMATS = {
    "html": Format("Report, as one HTML file", "html", "text/html", "html"),
    "pdf": Format("Summary, as a PDF for a ticket", "pdf", "application/pdf", "pdf.analysis"),
    "stix": Format("STIX 2.1 bundle", "stix.json", "application/stix+json;version=2.1", "_stix"),
    "misp": Format("MISP event", "misp.json", "application/json", "_misp"),
    "sarif": Format("Findings, as SARIF", "sarif", "application/sarif+json", "sarif"),
    "csv": Format("Indicators, as CSV", "csv", "text/csv", "_csv"),
}
CASE_FORMATS = {name: FORMATS[name] for name in ("csv", "misp", "stix")}
_WITH_PICTURES = ("html", "pdf")
_FOR_PLATFORMS = ("misp", "stix")
_NO_HISTORY = History()


def _module(form: str) -> ModuleType:
    """Import a format's module when it is first used. Three of the libraries take a second and tens of megabytes."""
    return importlib.import_module(f"blastcell.report.{FORMATS[form].module}")


def export(
    report: Report,
    form: str,
    find_file: Callable[[str], Path] | None = None,
    history: History = _NO_HISTORY,
    never_block: Sequence[str] = (),
) -> bytes:
    """Render a report. `find_file` gives a screenshot by its digest, for the formats that show them."""
    render = _module(form).render
    if form in _FOR_PLATFORMS:
        content: str | bytes = render(standing_of(report, history, never_block))
    elif form in _WITH_PICTURES:
        content = render(with_final_indicators(report, never_block), find_file)
    else:
        content = render(with_final_indicators(report, never_block))
    return content.encode() if isinstance(content, str) else content


def export_case(
    case: Case, reports: Iterable[tuple[Report, History]], form: str, never_block: Sequence[str] = ()
) -> bytes:
    """Merge the indicators of a case's reports, of which there is at least one, in one of CASE_FORMATS."""
    standings = (standing_of(report, history, never_block) for report, history in reports)
    text: str = _module(form).render_case(case, standings)
    return text.encode()
