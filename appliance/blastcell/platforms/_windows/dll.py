"""A Windows library. rundll32 calls one of its exports, which the first argument may name."""

from dataclasses import dataclass

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._windows.wine import WINE32, WINE64, UnderWine
from blastcell.platforms.kind import Start

_USUAL_ENTRIES = ("DllRegisterServer", "DllInstall", "ServiceMain")
_MAX_ENTRY = 200


@dataclass(frozen=True, kw_only=True)
class _Dll(UnderWine):
    cpu: str

    def recognise(self, outline: Outline) -> Identity | None:
        binary = outline.binary_of("PE", "library")
        if binary is None or binary.cpu != self.cpu:
            return None
        usual = [name for name in _USUAL_ENTRIES if name in binary.exports]
        entry = next(iter(usual or binary.exports), "")
        return Identity(outline.type, self.name, entry=entry[:_MAX_ENTRY])

    def operands(self, path: str, start: Start) -> tuple[str, ...]:
        entry = start.args[0] if start.args else start.identity.entry or "DllMain"
        return (f"{path},{entry}", *start.args[1:])


DLL = _Dll(name="dll", cpu="x86-64", argv=(WINE64, "C:\\windows\\system32\\rundll32.exe"), suffix=".dll")
DLL32 = _Dll(name="dll32", cpu="i386", argv=(WINE32, "C:\\windows\\syswow64\\rundll32.exe"), suffix=".dll")
