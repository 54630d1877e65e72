"""An npm package, as a tarball."""

from blastcell.model._intake import Identity, Outline
from blastcell.platforms._kind import CHORES
from blastcell.platforms.packages._package import HOME, Package
from blastcell.platforms.packages._pip import is_python_project


class _Npm(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        top, inside = outline.only_folder()
        if outline.archive_suffix == ".zip" or "package.json" not in inside:
            return None
        was_packed_by_npm = top == "package"
        return Identity("npm package", self.name) if was_packed_by_npm or not is_python_project(inside) else None


NPM = _Npm(
    name="npm",
    profile="node",
    argv=("/usr/bin/node", f"{CHORES}/npm_steps.js"),
    chore="npm_steps.js",
    bookkeeping=rf"{HOME}/\.npm(/|$)",
)
