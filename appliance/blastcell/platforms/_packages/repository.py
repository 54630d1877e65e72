"""A source repository, as an archive: what runs on opening it, using git in it, installing it and building it."""

import re

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._packages.package import Package, planner
from blastcell.platforms._packages.pip import is_python_project

_RUNS_UNASKED = re.compile(
    r"\.git/(HEAD|config|hooks/.+)|\.(husky|githooks)/.+|\.envrc|\.devcontainer(\.json|/.+\.json)|[^/]+\.code-workspace"
    r"|\.vscode/(tasks|mcp)\.json|\.mcp\.json|\.(claude|cursor|gemini|windsurf|codex)/[\w.]+\.(json|toml)"
)
_OF_A_PROJECT = re.compile(r"\.git(ignore|attributes|lab-ci\.yml)|\.(github|vscode)/.+|(CLAUDE|AGENTS)\.md")
_BUILD_FILES = {"Makefile", "makefile", "GNUmakefile", "configure", "CMakeLists.txt", "package.json"}


class _Repository(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        """Claim an archive with hooks or build files. A package that was made for an installer is left to its kind."""
        names = outline.at_the_top()
        if not outline.is_a_plain_archive or "PKG-INFO" in names or outline.only_folder()[0] == "package":
            return None
        is_a_package = is_python_project(names) or ("package.json" in names and outline.archive_suffix != ".zip")
        is_built = not (is_a_package or names.isdisjoint(_BUILD_FILES)) and any(map(_OF_A_PROJECT.fullmatch, names))
        runs_something_unasked = any(map(_RUNS_UNASKED.fullmatch, names))
        return Identity("source repository", self.name) if is_built or runs_something_unasked else None


REPOSITORY = _Repository(
    name="repository",
    profile="source",
    argv=planner("repository_steps.py"),
    guest_scripts=("steps.py", "repository_steps.py", "repository_settings.py", "mcp_client.py", "mcp_decoys.py"),
    ecosystems=("pypi", "npm"),
    when_fetching=(("IS_SOURCE", "1"),),
    calls_tools=True,
    else_unpacked=True,
)
