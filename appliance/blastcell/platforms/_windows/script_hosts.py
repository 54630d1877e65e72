"""Scripts that only Windows runs. Without a guest for Windows they are recognised, so that no other kind gets them."""

from dataclasses import dataclass

from blastcell.model.intake import FileInfo, Identity
from blastcell.platforms._desktop.page import MARKUP
from blastcell.platforms._windows.wine import SYSTEM32, WINE64, UnderWine
from blastcell.platforms.kind import Language

_POWERSHELL = Language(
    type="PowerShell script",
    suffixes="ps1|psm1|psd1|ps1xml",
    signs=r"(\$\w+ ?= ?)?\(?((Invoke|New|Get|Set|Start|Write|Add|Remove)-[A-Z]\w+"
    r"|(?i:iex|iwr|irm)\b|\[System\.)"
    r"|\$\w+ ?= ?[\"'][^\n]{0,500}[\"'][ \t]*$|[^\n]{0,200}\$env:\w",
    is_for_windows=True,
)
_WSH = Language(
    type="Windows Script Host script",
    suffixes="vbs|vbe|jse|wsf|wsh|wsc|sct|hta",
    signs=r"(?i:[^\n]{0,200}\b(CreateObject|ActiveXObject) ?\(|WScript\.|On Error Resume)",
    is_for_windows=True,
)
# They are read first, and only then given to a kind.
READ_FIRST = {
    "powershell": _POWERSHELL,
    "wsh": _WSH,
    "markup": Language(type=MARKUP, suffixes="html?|xhtml|shtml|mht(ml)?|svg", is_for_windows=True),
}
_OF_THE_HOST = (".js", ".jse", ".vbs", ".vbe", ".wsf", ".wsc", ".sct")
_SIGNS_OF_BASIC = ("dim ", "set ", "end sub", "end if", "on error resume", "createobject(")


@dataclass(frozen=True, kw_only=True)
class _PowerShell(UnderWine):
    def opens(self, file_info: FileInfo) -> Identity | None:
        is_one = file_info.suffix == ".ps1" or (
            file_info.type == _POWERSHELL.type and file_info.suffix not in _OF_THE_HOST
        )
        return Identity(file_info.type, self.name) if is_one else None


@dataclass(frozen=True, kw_only=True)
class _Hta(UnderWine):
    def opens(self, file_info: FileInfo) -> Identity | None:
        has_hta_tag = "<hta:application" in file_info.head and file_info.suffix not in (".html", ".htm")
        return Identity(file_info.type, self.name) if file_info.suffix == ".hta" or has_hta_tag else None


def _suffix_by_text(head: str) -> str:
    if head.lstrip().startswith("<"):
        return ".wsf"
    is_basic = "activexobject" not in head and "var " not in head and any(sign in head for sign in _SIGNS_OF_BASIC)
    return ".vbs" if is_basic else ".js"


@dataclass(frozen=True, kw_only=True)
class _Wsh(UnderWine):
    """A script for Windows Script Host, which goes by the suffix. JavaScript in a mail runs here, and not in Node."""

    def opens(self, file_info: FileInfo) -> Identity | None:
        is_named_so = file_info.suffix in _OF_THE_HOST and (file_info.suffix != ".js" or file_info.is_in_mail)
        is_a_job = file_info.type == MARKUP and any(root in file_info.head for root in ("<job", "<scriptlet"))
        if not (is_named_so or is_a_job or file_info.type == _WSH.type):
            return None
        suffix = file_info.suffix if file_info.suffix in _OF_THE_HOST else _suffix_by_text(file_info.head)
        return Identity(file_info.type, self.name, file_name=f"script{suffix}")

    def file_name(self, name: str, identity: Identity) -> str:
        return (
            name if name.lower().endswith(_OF_THE_HOST) else name + (identity.file_name.removeprefix("script") or ".js")
        )


POWERSHELL = _PowerShell(
    name="powershell",
    argv=(WINE64, f"{SYSTEM32}\\WindowsPowerShell\\v1.0\\powershell.exe", "-File"),
    suffix=".ps1",
    caveat="It ran under PowerShell 7 and Wine, which are not Windows: much Windows malware fails or hides there.",
)
HTA = _Hta(name="hta", argv=(WINE64, f"{SYSTEM32}\\mshta.exe"), suffix=".hta")
WSH = _Wsh(name="wsh", argv=(WINE64, f"{SYSTEM32}\\wscript.exe"))
