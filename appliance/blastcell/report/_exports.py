"""The files that a report can leave as."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from blastcell.model._report import Report
from blastcell.report._warning_lists import with_context


class Format(NamedTuple):
    title: str
    suffix: str
    media_type: str


FORMATS = {
    "html": Format("Report, as one HTML file", "html", "text/html"),
    "stix": Format("STIX 2.1 bundle", "stix.json", "application/stix+json;version=2.1"),
    "misp": Format("MISP event", "misp.json", "application/json"),
    "csv": Format("Indicators, as CSV", "csv", "text/csv"),
}


def export(report: Report, form: str, find_file: Callable[[str], Path] | None = None) -> bytes:
    """`find_file` gives a screenshot by its digest, for the one format that shows them.

    Each module is imported when it is first used: two of the libraries take a second and tens of megabytes.
    """
    report = replace(report, indicators=with_context(report.indicators))  # An earlier version may have made it.
    render = importlib.import_module(f"blastcell.report._{form}").render
    text: str = render(report, find_file) if form == "html" else render(report)
    return text.encode()
