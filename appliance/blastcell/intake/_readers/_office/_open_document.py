"""The XML of OpenDocument."""

import base64
import re
from collections.abc import Mapping

from blastcell.intake._readers._links.urls import as_url
from blastcell.intake._readers._office._fields import note_dde, note_remote, read_formula
from blastcell.intake._readers._office._open_xml import Element, attribute, local_name
from blastcell.intake._readers._office.macros import note_macro
from blastcell.intake._readers.notes import Notes
from blastcell.model.results.documents import PICTURE

_TARGET = "{http://www.w3.org/1999/xlink}href"
_NOT_LOADED = ("template", "hyperlink-behaviour")
_DDE_PARTS = ("dde-application", "dde-topic", "dde-item")
_EMPTY_MODULE = re.compile(r"(\s|REM [^\n]*|Sub Main|End Sub)*", re.IGNORECASE)


def _read_target(element: Element, target: str, notes: Notes) -> None:
    name = local_name(element)
    if target.startswith(("vnd.sun.star.script:", "macro:")):
        notes.active("macros")
        event = attribute(element, "event-name")
        if re.search("load|new|focus|mouseover", event):
            notes.feature("automatic", target, when="opening")
    elif name in ("a", "area-rectangle", "button", "event-listener"):
        notes.link(target, "link", "".join(element.itertext()))
    elif name in ("image", "background-image", "fill-image"):
        notes.link(target, PICTURE)
    elif name not in _NOT_LOADED and as_url(target):
        note_remote(notes, "object", target)


def _read_element(element: Element, notes: Notes) -> None:
    name = local_name(element)
    if target := element.get(_TARGET):
        _read_target(element, target, notes)
    if name == "module" and not _EMPTY_MODULE.fullmatch(element.text or ""):
        note_macro(notes, attribute(element, "name"), "basic", element.text)
    elif name in ("dde-source", "dde-connection-decl"):
        note_dde(notes, " ".join(attribute(element, part) for part in _DDE_PARTS))
    elif name == "table-cell" and (formula := attribute(element, "formula")):
        read_formula(formula, notes)
    elif name == "binary-data":
        notes.embed(f"embedded-{len(notes.noted.embedded) + 1}", base64.b64decode(element.text or ""))
    elif name in ("script", "applet") or attribute(element, "action") == "execute":
        notes.active("a script")
    elif name == "encryption-data":
        notes.noted.is_locked = True


def read_parts(trees: Mapping[str, Element], notes: Notes) -> None:
    for name, root in trees.items():
        with notes.part(name):
            for element in root.iter("{*}*"):
                _read_element(element, notes)
            paragraphs = ("".join(one.itertext()) for one in root.iter("{*}p", "{*}h"))
            notes.text("\n".join(filter(None, paragraphs)))
