"""Identifying what a desktop would take a file for: by its name, and for shortcuts and settings by their text."""

import re

from blastcell.platforms.kinds import LANGUAGES

SHORTCUT = "Internet shortcut"
_LAUNCHER = "desktop launcher"
_CONFIGURATION = "configuration file that fetches or runs something"
_REGISTRY = "Windows registry file"
_QUERY = "spreadsheet that fetches or runs something"

_LANGUAGES_BY_NAME = {name: language.suffixes for name, language in LANGUAGES.items() if language.suffixes}
_TYPES_BY_NAME = {
    SHORTCUT: "url|website|webloc|inetloc|fileloc",
    "Windows shortcut": "lnk|pif|scf",
    _LAUNCHER: "desktop|directory|appref-ms|application|appinstaller|jnlp|rdp|ica|settingcontent-ms|flatpakref|msc",
    _CONFIGURATION: "inf|theme|library-ms|search-ms|searchconnector-ms|diagcab|wsb|ovpn|m3u8?|pls|asx|envrc",
    _REGISTRY: "reg",
    _QUERY: "iqy|oqy|dqy|rqy|slk",
}
TYPES = tuple(_TYPES_BY_NAME)
_RUNNING_KEYS = r"(try)?exec\w*|\w*command|shellexecute|open|run\w*|fsmonitor|\w*hook\w*|icon(file|resource)"
# A spreadsheet drops quotes, blanks and zero bytes before a formula, and takes full-width signs for the usual ones.
_FORMULA_SIGN = r"[=+@\-\uff1d\uff0b\uff20\uff0d]"
DDE_IN_A_CELL = r"[\w.\\]{1,80}[|\uff5c][ \0]{0,200}'"
_FORMULA_IN_A_CELL = (
    rf"(^|[,;\t])[\" \0]{{0,200}}{_FORMULA_SIGN}"
    rf"(([^\n,;\t]{{0,200}}?[+*/&(=@ -])??{DDE_IN_A_CELL}[^\n]{{0,2000}}!|{DDE_IN_A_CELL}|(HYPERLINK|WEBSERVICE|DDE)\()"
)
_TYPES_BY_TEXT = {
    kind: re.compile(pattern, re.MULTILINE | re.IGNORECASE)
    for kind, pattern in {
        SHORTCUT: r"^[ \t]*\[InternetShortcut(\.[AW])?\]",
        _LAUNCHER: r"^[ \t]*\[(Desktop Entry|KDE Desktop Entry|Flatpak Ref|WFClient)\]|^full address:s:"
        r"|\A\S{1,2000}\.application#",
        _REGISTRY: r"^(Windows Registry Editor Version|REGEDIT4)",
        _QUERY: r"\A(WEB\s+1\s|ID;P)|" + _FORMULA_IN_A_CELL,
        _CONFIGURATION: r"^[ \t]*\[(autorun|DefaultInstall[\w.]*|playlist)\]|\A#EXTM3U|\"runOn\"\s*:\s*\"folderOpen\""
        r"|^[ \t]*[\w.]{1,80}[ \t]*=[ \t]*\"?(\\\\\w|(file|smb|search-ms|ms-\w+):)",
    }.items()
}
_SECTION_FIRST = re.compile(r"(?:[ \t]*(?:[#;][^\n]*)?\n)*+[ \t]*\[[\w{.][^\]\n]*\][ \t]*$", re.MULTILINE)
_RUNNING_KEY = re.compile(rf"^[ \t]*({_RUNNING_KEYS})[ \t]*=", re.MULTILINE | re.IGNORECASE)
# Windows drops dots and spaces at the end of a name, and a second member of one name has a number after it.
_AFTER_SUFFIX = r"[. ]*( \(\d+\)\+*)?\Z"


def _by_name(name: str, table: dict[str, str]) -> str | None:
    fitting = (key for key, suffixes in table.items() if re.search(rf"\.({suffixes}){_AFTER_SUFFIX}", name, re.I))
    return next(fitting, None)


def language_by_name(name: str) -> str | None:
    return _by_name(name, _LANGUAGES_BY_NAME)


def launcher_type_by_name(name: str) -> str | None:
    return _by_name(name, _TYPES_BY_NAME)


def begins_as_configuration(text: str) -> bool:
    return bool(_SECTION_FIRST.match(text))


def launcher_type_by_text(text: str) -> str | None:
    if kind := next((kind for kind, signs in _TYPES_BY_TEXT.items() if signs.search(text)), None):
        return kind
    return _CONFIGURATION if begins_as_configuration(text) and _RUNNING_KEY.search(text) else None
