"""A package for Windows Installer."""

from dataclasses import dataclass

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._windows.substitutes import SYSTEM32, OnTheDesktop
from blastcell.platforms._windows.wine import WINE64
from blastcell.platforms.kind import Start


@dataclass(frozen=True, kw_only=True)
class _Msi(OnTheDesktop):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "Windows installer" else None

    def operands(self, path: str, start: Start) -> tuple[str, ...]:
        return (path, "/qn", *start.args)


MSI = _Msi(name="msi", argv=(WINE64, f"{SYSTEM32}\\msiexec.exe", "/i"), suffix=".msi")
