"""An npm package, as a tarball."""

from blastcell.model.intake import PACKAGE_URL, Identity, Outline
from blastcell.platforms._packages.package import HOME, Package
from blastcell.platforms._packages.pip import is_python_project
from blastcell.platforms.kind import GUEST_SCRIPTS


class _Npm(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        if outline.text.startswith("pkg:npm/") and outline.type == PACKAGE_URL:
            return Identity(PACKAGE_URL, self.name)
        top, inside = outline.only_folder()
        if outline.archive_suffix == ".zip" or "package.json" not in inside:
            return None
        was_packed_by_npm = top == "package"
        return Identity("npm package", self.name) if was_packed_by_npm or not is_python_project(inside) else None


NPM = _Npm(
    name="npm",
    profile="node",
    argv=("/usr/bin/node", f"{GUEST_SCRIPTS}/npm_steps.js"),
    guest_scripts=("npm_steps.js", "npm_sources.js", "mcp_client.py", "mcp_decoys.py"),
    ecosystems=("npm",),
    calls_tools=True,
    bookkeeping=rf"{HOME}/\.npm(/|$)",
)
