"""A Python wheel or source package."""

import posixpath
import re
from collections.abc import Set

from blastcell.model.intake import PACKAGE_URL, Identity, Outline
from blastcell.model.steps import Actor, Step
from blastcell.platforms._packages.package import HOME, Package, planner, sets_id_bit

_WHEEL = re.compile(r"(\w[\w.]{0,100})-(\d[\w.+!]{0,60})\.dist-info/WHEEL", re.ASCII)
_BUILD_FOLDER = re.compile(r"/tmp/pip-[\w-]+(/|$)")
_USES = {"read", "script", "map_exec", "chmod", "rename"}


def is_python_project(names: Set[str]) -> bool:
    """Tell whether pip would build a folder that holds these files."""
    return "setup.py" in names or "pyproject.toml" in names


class _Pip(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        if outline.text.startswith("pkg:pypi/") and outline.type == PACKAGE_URL:
            return Identity(PACKAGE_URL, self.name)
        for name in outline.names if outline.archive_suffix == ".zip" else ():
            if wheel := _WHEEL.fullmatch(name):
                # pip reads the name, and would refuse a wheel for another Python before running any of it.
                return Identity("Python wheel", self.name, file_name=f"{wheel[1]}-{wheel[2]}-py3-none-any.whl")
        _, inside = outline.only_folder()
        if is_python_project(inside):
            return Identity("Python source package", self.name, file_name=f"package{outline.archive_suffix}")
        return None

    def file_name(self, name: str, identity: Identity) -> str:
        if identity.file_name:
            return posixpath.join(posixpath.dirname(name), identity.file_name)
        return super().file_name(name, identity)

    def owns(self, actor: Actor, step: Step, origin: str) -> bool:
        """Hide a build's copying within its own folder. Downloads into that folder, and their use, still count."""
        is_in_its_folder = actor.phase in ("install", "dependencies") and _BUILD_FOLDER.match(step.subject)
        if not is_in_its_folder or step.action == "exec" or sets_id_bit(step):
            return False
        if step.action in ("create", "write"):
            return not actor.online
        return origin != "downloaded" or step.action not in _USES


PIP = _Pip(
    name="pip",
    profile="python",
    argv=planner("pip_steps.py"),
    suffix=".tar.gz",
    guest_scripts=("steps.py", "pip_steps.py", "mcp_client.py", "mcp_decoys.py"),
    ecosystems=("pypi",),
    calls_tools=True,
    does_without=("hg",),  # setuptools asks each version control system for the files of any project.
    bookkeeping="/tmp/pip-",
    own_tree=rf"(/usr/local|{HOME}/\.local)/lib/python[\d.]+/(site|dist)-packages/(?!(site|user)customize)",
)
