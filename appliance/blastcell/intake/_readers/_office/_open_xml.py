"""The XML of Word, Excel and PowerPoint. Names are matched without their namespace, of which each has two."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from blastcell.intake._readers._code import read_code
from blastcell.intake._readers._links.urls import addresses_in_code, as_url
from blastcell.intake._readers._office._fields import Fields, note_dde, note_remote, read_field, read_formula
from blastcell.intake._readers._office._queries import queries_only_itself
from blastcell.intake._readers._office.macros import note_macro
from blastcell.intake._readers.notes import Notes
from blastcell.model.results.documents import PICTURE

Element = Any
_REMOTE_ROLES = {"attachedTemplate": "template", "frame": "frame", "externalLinkPath": "workbook"}
_ACTIVE_PARTS = {
    "vbaProject": "macros",
    "xlMacrosheet": "macros",
    "xlIntlMacrosheet": "macros",
    "control": "an ActiveX control",
    "activeXControlBinary": "an ActiveX control",
    "webextension": "an add-in",
    "extensibility": "a ribbon of its own",
}
_OF_TEXT = tuple(f"{{*}}{name}" for name in ("p", "si", "is", "t", "instrText", "fldChar", "tab", "br", "Text"))


def attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.attrib.items() if key.rpartition("}")[2] == name), "")


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _shown(element: Element) -> str:
    return "".join(text.text or "" for text in element.iter("{*}t"))


def note_macro_sheet(name: str, formulas: Iterable[str], notes: Notes) -> None:
    note_macro(notes, name, "xlm", "\n".join(formulas))


def _link_texts(root: Element | None) -> dict[str, str]:
    """Map the id of each link's relationship to the text that a person sees."""
    texts = {}
    for link in () if root is None else root.iter("{*}hyperlink", "{*}hlinkClick"):
        run = link.getparent().getparent() if local_name(link) == "hlinkClick" else link
        texts[attribute(link, "id")] = attribute(link, "display") or _shown(link if run is None else run)
    return texts


def _starts_a_program(root: Element | None) -> set[str]:
    """Find the relationships of the shapes on a slide that start a program."""
    shapes = () if root is None else root.iter("{*}hlinkClick", "{*}hlinkHover", "{*}hlinkMouseOver")
    return {attribute(one, "id") for one in shapes if attribute(one, "action").startswith("ppaction://program")}


def _data_of_still_charts(root: Element | None) -> set[str]:
    """Find the relationships that only name a chart's workbook. Office loads that when a user asks to edit the data."""
    if root is None or local_name(root) != "chartSpace":
        return set()
    still = set()
    others = set()
    for element in root.iter("{*}*"):
        updates = any(one.get("val") not in ("0", "false") for one in element.iterchildren("{*}autoUpdate"))
        if local_name(element) == "externalData" and not updates:
            still.add(attribute(element, "id"))
        else:
            others.update(element.attrib.values())
    return still - others


def _read_relationships(name: str, trees: Mapping[str, Element], notes: Notes) -> None:
    folder, file_name = posixpath.split(name)
    owner = trees.get(posixpath.join(posixpath.dirname(folder), file_name.removesuffix(".rels")))
    texts = _link_texts(owner)
    programs = _starts_a_program(owner)
    of_still_charts = _data_of_still_charts(owner)
    for one in trees[name].iter("{*}Relationship"):
        kind = one.get("Type", "").rpartition("/")[2]
        target = one.get("Target", "")
        is_external = one.get("TargetMode", "").lower() == "external" or re.match(r"\w\w+:|\\\\", target)
        if kind in _ACTIVE_PARTS:
            notes.active(_ACTIVE_PARTS[kind])
        if kind == "connections" and (target.endswith(".bin") or not queries_only_itself(trees, notes)):
            notes.active("a query for outside data")
        if one.get("Id") in programs:
            notes.active("a shape that starts a program")
            notes.feature("action", f"Launch {unquote(target)}")
            read_code(notes, "a shape's action", "command", unquote(target))
        elif is_external and kind == "hyperlink":
            notes.link(target, "link", texts.get(one.get("Id"), ""))
        elif is_external and kind in ("image", "video", "audio", "media"):
            notes.link(target, PICTURE)
        elif is_external and one.get("Id") in of_still_charts and as_url(target):
            notes.link(target, "workbook")
        elif is_external and as_url(target):
            note_remote(notes, _REMOTE_ROLES.get(kind, "object"), target)
        elif is_external and kind == "oleObject":
            notes.active("an object that is linked to a file")


def _read_text(root: Element, notes: Notes) -> None:
    fields = Fields(notes)
    steps = {"begin": fields.begin, "separate": fields.separate, "end": fields.end}
    texts = []
    for element in root.iter(*_OF_TEXT):
        name = local_name(element)
        if name == "fldChar":
            steps.get(attribute(element, "fldCharType"), fields.separate)()
        elif name in ("t", "instrText", "Text"):
            text = "".join(element.itertext())
            if fields.add(text) and name != "instrText":
                texts.append(text)
        else:
            texts.append(" " if name == "tab" else "\n")
    fields.end_all()
    notes.text(re.sub(r"\n\s*\n", "\n", "".join(texts)))
    for field in root.iter("{*}fldSimple"):
        read_field(attribute(field, "instr"), _shown(field), notes)


def _read_workbook_part(name: str, root: Element, notes: Notes) -> None:
    formulas = [one.text for one in root.iter("{*}f") if one.text and local_name(one.getparent()) == "c"]
    if local_name(root) == "macrosheet" or "macrosheets/" in name.lower():
        note_macro_sheet(name, formulas, notes)
    else:
        for formula in dict.fromkeys(formulas):
            read_formula(formula, notes)
    for link in root.iter("{*}ddeLink"):
        note_dde(notes, f"{link.get('ddeService', '')} {link.get('ddeTopic', '')}")
    for defined in root.iter("{*}definedName"):
        if re.match(r"(?i)(_xlnm\.)?auto_(open|close|activate)", defined.get("name", "")):
            notes.feature("automatic", defined.get("name"), when="opening")
        read_formula(defined.text or "", notes)
    for sheet in root.iter("{*}sheet"):
        if sheet.get("state") in ("hidden", "veryHidden"):
            notes.feature("sheet", sheet.get("name", ""), state=sheet.get("state"))
    for query in root.iter("{*}webPr", "{*}dbPr", "{*}textPr"):
        for address in addresses_in_code(" ".join(query.attrib.values())):
            note_remote(notes, "query", address)


def _read_objects(root: Element, notes: Notes) -> None:
    for one in root.iter("{*}OLEObject", "{*}oleObject", "{*}oleObj"):
        notes.feature("object", attribute(one, "ProgID") or attribute(one, "progId") or "unknown")
    for one in root.iter("{*}ocx"):
        notes.active("an ActiveX control")
        notes.feature("object", "ActiveX control", id=attribute(one, "classid"))
    for video in root.iter("{*}webVideoPr"):
        notes.active("an embedded page")
        read_code(notes, "an embedded video", "javascript", video.get("embeddedHtml", ""))
    for shape in root.iter("{*}shape", "{*}imagedata", "{*}rect", "{*}roundrect"):
        notes.link(shape.get("href", ""), "link")
        notes.link(shape.get("src", ""), PICTURE)


def read_content(name: str, root: Element, notes: Notes) -> None:
    _read_text(root, notes)
    _read_workbook_part(name, root, notes)
    _read_objects(root, notes)


def read_parts(trees: Mapping[str, Element], notes: Notes) -> None:
    for name, root in trees.items():
        with notes.part(name):
            if root.getroottree().docinfo.doctype:
                notes.unread(f"the entities of {name}")
            if local_name(root) == "Relationships":
                _read_relationships(name, trees, notes)
            else:
                read_content(name, root, notes)
