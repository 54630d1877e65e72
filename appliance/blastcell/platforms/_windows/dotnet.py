"""A .NET program. Wine hands it to Mono."""

from dataclasses import dataclass

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._windows.wine import WINE64, MayInstall


@dataclass(frozen=True, kw_only=True)
class _DotNet(MayInstall):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.binary_of("PE", ".NET") else None


DOTNET = _DotNet(
    name="dotnet",
    argv=(WINE64,),
    suffix=".exe",
    caveat="It ran under Mono and Wine, which are not Windows: much Windows malware fails or hides there.",
)
