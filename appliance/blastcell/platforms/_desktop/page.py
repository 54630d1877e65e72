"""A web page, a picture in SVG, a saved page or a URL. Chromium opens it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from blastcell.model.intake import FileInfo, Identity
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms._desktop.visiting import VISIT, Visited

MARKUP = "HTML or XML document"
_SAVED = (".mht", ".mhtml")
_SUFFIXES = (".html", ".htm", ".shtml", ".xhtml", ".svg", ".xml", *_SAVED)
_ROOT = re.compile(r"<(?![?!])([\w:-]+)")


def _suffix(file_info: FileInfo) -> str | None:
    """Choose the suffix under which the browser will render a file. Return None for XML that is only data."""
    root = _ROOT.search(file_info.head)
    is_svg = root is not None and root[1].endswith("svg")
    if file_info.suffix in _SUFFIXES and file_info.suffix != ".xml":
        return file_info.suffix
    if is_svg:
        return ".svg"
    is_xml = file_info.suffix == ".xml" or file_info.head.lstrip().startswith("<?xml")
    if is_xml:
        return ".xhtml" if "/1999/xhtml" in file_info.head else None
    return ".html"


@dataclass(frozen=True, kw_only=True)
class _Page(Visited):
    def opens(self, file_info: FileInfo) -> Identity | None:
        is_a_page = file_info.type == MARKUP or file_info.suffix in _SAVED
        suffix = _suffix(file_info) if is_a_page else None
        return Identity(file_info.type, self.name, file_name=f"page{suffix}") if suffix else None

    def file_name(self, name: str, identity: Identity) -> str:
        suffix = identity.file_name.removeprefix("page") or ".html"
        return name if name.lower().endswith(suffix) else name + suffix

    def doubts(self, active: Sequence[str]) -> list[Gap]:
        is_for_windows = "an HTML application" in active
        return [gaps.BEST_EFFORT.gap("It is an HTML application, and a browser opened it.")] if is_for_windows else []


PAGE = _Page(name="page", argv=(*VISIT, "page"), opens_urls=True)
