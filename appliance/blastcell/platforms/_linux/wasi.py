"""A WebAssembly module, under Node's WASI."""

from blastcell.model.intake import Identity, Outline
from blastcell.model.steps import Doer, Step
from blastcell.platforms.kind import CHORES, Kind

_LOADER = f"{CHORES}/run_wasi.js"


class _Wasi(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "WebAssembly module" else None

    def owns(self, doer: Doer, step: Step, origin: str) -> bool:
        """The loader opens the root folder to hand it to the module."""
        return step.action == "list" and step.subject == "/" and _LOADER in doer.argv


WASI = _Wasi(
    name="wasi",
    profile="node",
    argv=("/usr/bin/node", "--no-warnings", _LOADER),
    chores=("run_wasi.js",),
    sign="read",
    error_codes=(127,),
)
