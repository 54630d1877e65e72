"""An extension for VS Code. Node activates it, against a stand-in for the editor."""

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._packages.package import Package, planner


class _Vsix(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        is_one = (
            outline.archive_suffix == ".zip" and {"extension.vsixmanifest", "extension/package.json"} <= outline.names
        )
        is_also_a_document = "_rels/.rels" in outline.names
        return Identity("VS Code extension", self.name) if is_one and not is_also_a_document else None


VSIX = _Vsix(
    name="vsix",
    profile="node",
    argv=planner("vsix_steps.py"),
    suffix=".vsix",
    guest_scripts=("steps.py", "vsix_steps.py", "editor.js", "editor_api.js"),
    calls_tools=True,
)
