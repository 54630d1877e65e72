"""A WebAssembly module, under Node's WASI."""

from blastcell.model.intake import Identity, Outline
from blastcell.model.steps import Actor, Step
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind

_LOADER = f"{GUEST_SCRIPTS}/run_wasi.js"


class _Wasi(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "WebAssembly module" else None

    def owns(self, actor: Actor, step: Step, origin: str) -> bool:
        """Hide the loader's opening of the root folder, which it passes to the module."""
        return step.action == "list" and step.subject == "/" and _LOADER in actor.argv


WASI = _Wasi(
    name="wasi",
    profile="node",
    argv=("/usr/bin/node", "--no-warnings", _LOADER),
    guest_scripts=("run_wasi.js",),
    sign="read",
    error_codes=(127,),
)
