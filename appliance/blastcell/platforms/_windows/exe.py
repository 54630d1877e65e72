"""A Windows program."""

from dataclasses import dataclass

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._windows.wine import WINE32, WINE64, MayInstall


@dataclass(frozen=True, kw_only=True)
class _Exe(MayInstall):
    cpu: str

    def recognise(self, outline: Outline) -> Identity | None:
        binary = outline.binary_of("PE", "program")
        if binary and not binary.is_x86:
            return Identity(outline.type, reason="it is not for x86")
        return Identity(outline.type, self.name) if binary and binary.cpu == self.cpu else None


EXE = _Exe(name="exe", cpu="x86-64", argv=(WINE64,), suffix=".exe")
EXE32 = _Exe(name="exe32", cpu="i386", argv=(WINE32,), suffix=".exe")
