"""Files that only point somewhere: Windows shortcuts, and those of URL, SCF, RDP, IQY and the like."""

import re

import LnkParse3

from blastcell.intake._identifying.desktop import DDE_IN_A_CELL
from blastcell.intake._readers._code import as_text, read_code
from blastcell.intake._readers._links.urls import addresses_in_code, as_url
from blastcell.intake._readers.notes import Notes, Source, valid

_SETTING = re.compile(r"^[ \t]*\"?([A-Za-z][\w .\[\]-]{0,60}?)\"?[ \t]*(?:=|:[sib]:)[ \t]*(.*?)[ \t]*$", re.MULTILINE)
_COMMAND_KEY = re.compile(r"(try)?exec\w*|\w*command\w*|shellexecute|open|alternate shell|remoteapplication\w+")
_SERVER_KEY = re.compile(r"(alternate )?full address|gatewayhostname")
_ICON_KEY = re.compile(r"icon(file|resource)?|wallpaper")
_POINTS = "a target that it would open"


def _target(shortcut: LnkParse3.lnk_file) -> str:
    """Return a shortcut's target, which Windows may find in any of five fields."""
    facts = shortcut.get_json()
    location = facts.get("link_info", {})
    share = location.get("location_info", {}).get("net_name")
    suffix = location.get("common_path_suffix") or ""
    local = location.get("local_base_path_unicode") or location.get("local_base_path")
    variables = facts.get("extra", {}).get("ENVIRONMENTAL_VARIABLES_LOCATION_BLOCK", {})
    items = (item for item in facts.get("target", {}).get("items", ()) if item)
    steps = (
        item.get("primary_name") or item.get("volume_name") or item.get("location") or item.get("uri") for item in items
    )
    found = (
        share and f"{share}\\{suffix}",
        local and local + suffix,
        variables.get("target_unicode") or variables.get("target_ansi"),
        facts.get("data", {}).get("relative_path"),
        "\\".join(str(step).rstrip("\\") for step in steps if step),
    )
    return str(next(filter(None, found), ""))


def read_windows_shortcut(source: Source, notes: Notes) -> None:
    if not source.data.startswith(b"L\0\0\0"):
        read_pointer(source, notes)
        return
    notes.active(_POINTS)
    shortcut = LnkParse3.lnk_file(indata=source.data)
    strings = shortcut.get_json().get("data", {})
    target = _target(shortcut)
    arguments = strings.get("command_line_arguments") or ""
    icon = strings.get("icon_location") or ""
    window = "hidden" if shortcut.header.window_style() == "SW_SHOWMINNOACTIVE" else "shown"
    is_padded = "yes" if re.search(r"\s{40}", arguments) else "no"
    notes.feature(
        "shortcut", target, arguments="yes" if arguments else "no", padded=is_padded, window=window, icon=icon
    )
    notes.noted.shortcut = tuple(valid(text).replace("\0", "") for text in (target, arguments.strip()))
    notes.link(target, "target")
    notes.link(icon, "icon")
    read_code(notes, "its command", "command", f"{target} {arguments.strip()}")
    if description := strings.get("description"):
        read_code(notes, "its description", "command", description)
    notes.remainder(source.data, min(shortcut.size, len(source.data)), len(source.data))


def read_pointer(source: Source, notes: Notes) -> None:
    """Read a shortcut that is a text file."""
    notes.active(_POINTS)
    text = notes.within_limit(as_text(source.data))
    for written, value in _SETTING.findall(text):
        key = written.lower()
        notes.feature("setting", f"{key}={value}")
        if _SERVER_KEY.fullmatch(key):
            notes.link(f"rdp://{value}", "target")
        elif _COMMAND_KEY.fullmatch(key) and not value.isdigit():
            read_code(notes, written, "command", value)
        elif " " not in value or value.startswith(("\\\\", "file:", "search-ms:")):
            notes.link(value.strip('"'), "icon" if _ICON_KEY.fullmatch(key) else "target")
    known = {link.url for link in notes.noted.links}
    for address in addresses_in_code(text):
        if as_url(address) not in known:
            notes.link(address, "target")
    for formula in re.findall(rf"(?<![\w.\\]){DDE_IN_A_CELL}[^\n]{{1,2000}}", text):
        notes.feature("dde", formula)
    read_code(notes, source.name.rpartition("/")[2], "settings", text)
