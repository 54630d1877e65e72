"""A package for Windows Installer."""

from dataclasses import dataclass

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._windows.wine import SYSTEM32, WINE64, MayInstall
from blastcell.platforms.kind import Start


@dataclass(frozen=True, kw_only=True)
class _Msi(MayInstall):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "Windows installer" else None

    def operands(self, path: str, start: Start) -> tuple[str, ...]:
        return (path, "/qn", *start.args)


MSI = _Msi(name="msi", argv=(WINE64, f"{SYSTEM32}\\msiexec.exe", "/i"), suffix=".msi")
