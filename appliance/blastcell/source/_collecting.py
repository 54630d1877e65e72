"""Sorting what a sample brings into source, compiled programs and other text."""

import hashlib
import json
import posixpath
import re
from urllib.parse import unquote

from blastcell.intake.contents import as_it_runs, launcher_by_content, launcher_by_shebang
from blastcell.model.code import SourceFile

_MAX_DATA_FILE = 1 << 20
_MAX_DATA = 64 << 20
_SUFFIXES = {
    "python": ".py .pyw .pth",
    "javascript": ".js .cjs .mjs .jsx",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "shell": ".sh .bash .zsh .ksh",
    "perl": ".pl .pm",
    "ruby": ".rb .rake .gemspec",
    "php": ".php .phtml",
    "powershell": ".ps1 .psm1",
}
_BY_SUFFIX = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BY_NAME = {"package.json": "package.json", ".envrc": "shell", "Rakefile": "ruby"}
_BY_LAUNCHER = {
    **dict.fromkeys(("sh", "bash", "ash"), "shell"),
    **dict.fromkeys(("python", "mcp-python"), "python"),
    **dict.fromkeys(("node", "node-module", "mcp-node"), "javascript"),
    **{name: name for name in ("perl", "ruby", "php", "powershell")},
    "page": "html",
}
_ONLY_TYPES = (".d.ts", ".d.mts", ".d.cts")
_COMPILED_STARTS = (b"\x7fELF", b"MZ\x90", b"MZx", b"\xca\xfe\xba\xbe")
_PYTHON_METADATA = re.compile(r"[^/]+(\.dist-info/METADATA|/PKG-INFO)")


def language_by_name(path: str) -> str | None:
    """Return the language that a file's name gives it, if that is one that is read."""
    if path.endswith(_ONLY_TYPES):
        return None
    return _BY_NAME.get(posixpath.basename(path)) or _BY_SUFFIX.get(posixpath.splitext(path)[1].lower())


def _package_named_in(path: str, content: bytes) -> tuple[str, str] | None:
    if _PYTHON_METADATA.fullmatch(path) and (field := re.search(rb"(?m)^Name: *([\w.-]{1,200})", content)):
        return "pypi", field[1].decode()
    if re.fullmatch(r"[^/]+/package\.json", path):
        try:
            return "npm", json.loads(content)["name"][:214].encode(errors="replace").decode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
    return None


class Collected:
    """The files that are read together. `data` has the small ones that are no source, which code may load."""

    def __init__(self, room: int) -> None:
        self.sources: list[SourceFile] = []
        self.programs: list[tuple[str, bytes]] = []
        self.data: dict[str, bytes] = {}
        self.left_out: list[str] = []
        self.package: tuple[str, str] | None = None
        self._room = room
        self._data_room = _MAX_DATA
        self._paths: set[str] = set()
        self.digests: set[str] = set()

    def _language(self, path: str, script: bytes, launcher: str) -> str | None:
        if language := _BY_LAUNCHER.get(launcher) or _BY_LAUNCHER.get(launcher_by_shebang(script) or ""):
            return language_by_name(path) if language == "javascript" and path.endswith("ts") else language
        is_without_a_suffix = "." not in posixpath.basename(path) and path.startswith("/")  # The run wrote it.
        if is_without_a_suffix and b"\0" not in script[:4096]:
            return _BY_LAUNCHER.get(launcher_by_content(script, path) or "")
        return language_by_name(path)

    def add(self, path: str, content: bytes, launcher: str = "") -> None:
        """Add a file. With a `launcher`, it is taken for what that would run."""
        digest = hashlib.sha256(content).hexdigest()
        self.digests.add(digest)
        self.package = self.package or _package_named_in(path, content)
        if content.startswith(_COMPILED_STARTS):
            self.programs.append((path, content))
            return
        language = self._language(path, as_it_runs(content[:65536]), launcher)
        if language:
            self.add_source(SourceFile(path, language, digest, as_it_runs(content)))
        elif launcher:  # It is run, and no parser knows its language. Its strings are read as a program's are.
            self.programs.append((path, re.sub(rb"[\"\r\n]", b"\0", content)))
        elif len(content) <= min(_MAX_DATA_FILE, self._data_room):
            self._data_room -= len(content)
            self.data[path] = content

    def add_source(self, file: SourceFile) -> None:
        if len(file.content) > self._room:
            self.left_out.append(file.path)
            return
        self._room -= len(file.content)
        path = file.path
        while path in self._paths:  # An archive may have two files of one name, and a run may write a file twice.
            path += "+"
        self._paths.add(path)
        self.sources.append(SourceFile(path, file.language, file.sha256, file.content))

    def add_package_url(self, content: bytes) -> None:
        """Note the package's name, if the sample is a package URL."""
        if named := re.match(
            r"pkg:(pypi|npm)/(.{1,250})@", as_it_runs(content[:1000]).decode(errors="replace").strip()
        ):
            self.package = (named[1], unquote(named[2]))
