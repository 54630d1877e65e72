"""A package for Windows Installer."""

from dataclasses import dataclass

from blastcell.model._intake import Identity, Outline
from blastcell.platforms._kind import Start
from blastcell.platforms.windows._stand_ins import SYSTEM32, OnTheDesktop
from blastcell.platforms.windows._wine import WINE64


@dataclass(frozen=True, kw_only=True)
class _Msi(OnTheDesktop):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "Windows installer" else None

    def operands(self, path: str, start: Start) -> tuple[str, ...]:
        return (path, "/qn", *start.args)


MSI = _Msi(name="msi", argv=(WINE64, f"{SYSTEM32}\\msiexec.exe", "/i"), suffix=".msi")
