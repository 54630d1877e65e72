"""What a run left installed on Windows, and which of its start-up entries only start the product that it installed."""

import ntpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from blastcell.model.display import one_line
from blastcell.model.evidence import Event
from blastcell.model.results.programs import Installation, StartEntry
from blastcell.model.results.report import FileActivity, Network

OWN_PRODUCT = "own_product"
_MAX_LISTED = 500


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_UNINSTALL_ENTRY = _pattern(r"(.*\\CurrentVersion\\Uninstall\\[^\\]+)\\([^\\]*)")
_RUN_KEY = _pattern(r".*\\CurrentVersion\\(?:Policies\\Explorer\\)?Run(?:Once|OnceEx|Services)?\\(.*)")
_SERVICE = _pattern(r".*\\Services\\([^\\]+)\\(?:Parameters\\)?(?:ImagePath|ServiceDll)")
_CERTIFICATE = _pattern(r".*\\SystemCertificates\\(\w+)\\Certificates\\(\w+)\\Blob")
_STARTUP_FOLDER = _pattern(r".*\\Start Menu\\Programs\\Startup\\(.+)")
_NEW_TASK = _pattern(r"schtasks(?:\.exe)?\"? (?=.*[/-]create)(?=.*[/-]tn (\"[^\"]*\"|\S+)).*[/-]tr (.*)")
_NEW_SERVICE = _pattern(r"\bsc(?:\.exe)?\"? create (\"[^\"]*\"|\S+) .*binpath= ?(.*)")
_ADDED_CERTIFICATE = _pattern(r"certutil(?:\.exe)?\"? .*-addstore (.*)")
_PROGRAM = _pattern(r"""[\s"'\\?]*([a-z]:\\.*?\.(?:exe|sys))(?:["'\s\\]|\Z)""")
_TARGET_OF_A_SHORTCUT = re.compile(rb"[A-Za-z]:\\[ -~]{1,255}?\.exe(?=\0)", re.IGNORECASE)
_FOR_PROGRAMS = _pattern(r"C:\\(Program Files( \(x86\))?|users\\[^\\]+\\AppData\\Local\\Programs)\\[^\\]+\\")
_SHARED_FOLDER = _pattern(
    r"C:(\\windows\b.*|.*\\Temp\b.*|\\ProgramData|\\users(\\[^\\]+(\\(Downloads|Desktop|AppData(\\\w+)?))?)?)?\\?"
)
_NOT_INSTALLED = _pattern(r"(?!C:\\)|.*\\(Temp|INetCache|windows\\Installer)\\")
_CHANGES = ("create", "truncate", "write", "rename", "link", "symlink")


class _Start(NamedTuple):
    """An event by which something will be started again. `kind` is the value of its field for rules."""

    event: Event
    kind: str
    name: str
    command: str


def _program_of(command: str) -> str:
    return found[1] if (found := _PROGRAM.match(command)) else ""


def _products(events: Sequence[Event]) -> list[dict[str, str]]:
    """List the values of each entry that Windows would offer to uninstall, by their names in lower case."""
    entries = defaultdict[str, dict[str, str]](dict)
    for event in events:
        if event.action == "reg_set" and (found := _UNINSTALL_ENTRY.fullmatch(event.subject)):
            entries[found[1].lower()][found[2].lower()] = event.details.get("data", "")
    return [values for values in entries.values() if values.get("displayname") and values.get("uninstallstring")]


def _folders_of(products: Sequence[dict[str, str]]) -> tuple[str, ...]:
    """Return the folders that products name as their own. One that all programs share is nobody's."""
    named = [one.get("installlocation", "").strip('"') for one in products]
    named += (ntpath.dirname(_program_of(one["uninstallstring"])) for one in products)
    own = (one for one in named if one[1:3] == ":\\" and not _SHARED_FOLDER.fullmatch(one))
    return tuple(folder.lower().rstrip("\\") + "\\" for folder in own)


def _starts(events: Sequence[Event], target_of: Callable[[str], str]) -> Iterator[_Start]:
    for event in events:
        data = event.details.get("data", "")
        command = event.details.get("command", "") if event.action == "exec" else ""
        if event.action == "reg_set" and (found := _RUN_KEY.fullmatch(event.subject)):
            yield _Start(event, "run key", found[1], data)
        elif event.action == "reg_set" and (found := _SERVICE.fullmatch(event.subject)):
            yield _Start(event, "service", found[1], data)
        elif event.action in _CHANGES and (found := _STARTUP_FOLDER.fullmatch(event.subject)):
            yield _Start(event, "start-up folder", found[1], target_of(event.subject) or event.subject)
        elif found := _NEW_TASK.search(command):
            yield _Start(event, "task", found[1].strip('"'), found[2])
        elif found := _NEW_SERVICE.search(command):
            yield _Start(event, "service", found[1].strip('"'), found[2])


def _certificates(events: Sequence[Event]) -> Iterator[str]:
    for event in events:
        if event.action == "reg_set" and (found := _CERTIFICATE.fullmatch(event.subject)):
            yield f"{found[2]}, in the store {found[1]}"
        elif found := _ADDED_CERTIFICATE.search(event.details.get("command", "")):
            yield f"certutil added {found[1]}"


def _hosts(network: Network) -> Iterator[str]:
    yield from (query.name for query in network.dns)
    yield from (one.host or one.address for one in network.connections if one.port != 53)


def _listed(values: Iterator[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one_line(value, 400) for value in values))[:_MAX_LISTED]


def installation(
    all_events: Sequence[Event], files: Sequence[FileActivity], network: Network, content_of: Callable[[str], bytes]
) -> Installation | None:
    """Summarise what was installed, if anything was, and mark the events that start the product's own programs.

    `content_of` gives a kept file by its digest.
    """
    events = [event for event in all_events if event.result == "ok" and event.program[1:3] == ":\\"]
    left = [one for one in files if {*one.actions} & {*_CHANGES} and "delete" not in one.actions]
    written = {one.path: one.sha256 for one in left if not _NOT_INSTALLED.match(one.path)}
    known_paths = {path.lower() for path in written}
    products = _products(events)
    folders = _folders_of(products)

    def target_of(path: str) -> str:
        is_a_shortcut = path.lower().endswith(".lnk") and written.get(path)
        found = _TARGET_OF_A_SHORTCUT.search(content_of(written[path] or "")) if is_a_shortcut else None
        return found[0].decode() if found else ""

    def is_own(start: _Start) -> bool:
        program = ntpath.normpath(_program_of(start.command)).lower()
        is_in_its_folder = _FOR_PROGRAMS.match(program) or program.startswith(folders)
        return bool(products and program in known_paths and is_in_its_folder)

    entries = defaultdict[str, dict[StartEntry, None]](dict)
    for start in _starts(events, target_of):
        if own := is_own(start):
            start.event.details = start.event.details | {OWN_PRODUCT: start.kind}
        is_a_driver = start.kind == "service" and start.command.lower().rstrip('"').endswith(".sys")
        group = "driver" if is_a_driver else "service" if start.kind == "service" else "start-up"
        name = start.name if start.kind == "service" else f"{start.name} ({start.kind})"
        entries[group][StartEntry(one_line(name, 200), one_line(start.command, 400), own)] = None
    certificates = _listed(_certificates(events))
    if not (products or entries or certificates or any(map(_FOR_PROGRAMS.match, written))):
        return None
    product = products[0] if products else {}
    return Installation(
        product=one_line(product.get("displayname", ""), 200),
        publisher=one_line(product.get("publisher", ""), 200),
        version=one_line(product.get("displayversion", ""), 200),
        files=_listed(iter(sorted(written, key=lambda path: not path.lower().endswith((".exe", ".sys"))))),
        start_up=tuple(entries["start-up"])[:_MAX_LISTED],
        services=tuple(entries["service"])[:_MAX_LISTED],
        drivers=tuple(entries["driver"])[:_MAX_LISTED],
        certificates=certificates,
        hosts=_listed(_hosts(network)),
    )
