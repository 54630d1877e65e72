"""Finding the file that an import names, among those that are read together."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping

from blastcell.model.code import SourceFile

# The table of library calls knows these better than their source would tell, so a copy of one is not followed into.
_KNOWN = (
    "os", "sys", "subprocess", "socket", "urllib", "urllib3", "http", "requests", "httpx", "aiohttp", "base64", "zlib",
    "codecs", "platform", "time", "datetime", "random", "pathlib", "shutil", "json", "re",
)  # fmt: skip
_SUFFIXES = ("", ".js", ".cjs", ".mjs", ".ts", "/index.js", "/index.ts", ".rb", ".pm", ".pl")


class Modules:
    def __init__(self, files: Iterable[SourceFile], data: Mapping[str, bytes]) -> None:
        self._data = data
        self._data_by_name = {posixpath.basename(path): path for path in data}
        self._by_path: dict[str, SourceFile] = {}
        self._by_name = defaultdict[str, list[SourceFile]](list)
        for file in files:
            self._by_path[file.path] = file
            folder, name = posixpath.split(file.path)
            self._by_name[posixpath.basename(folder) if name == "__init__.py" else name.rpartition(".")[0]].append(file)

    def _python(self, name: str, importer: str) -> SourceFile | None:
        relative = name.lstrip(".").replace(".", "/")
        if dots := len(name) - len(name.lstrip(".")):
            base = posixpath.normpath(posixpath.join(importer, *[".."] * dots, relative))
            return self._by_path.get(f"{base}.py") or self._by_path.get(posixpath.normpath(f"{base}/__init__.py"))
        if name.partition(".")[0] in _KNOWN:
            return None
        for file in self._by_name.get(name.rpartition(".")[2], ())[:50]:
            for ending in (f"/{relative}.py", f"/{relative}/__init__.py"):
                root = f"/{file.path}".removesuffix(ending)
                # A package's own modules are not found by their bare names.
                if f"/{file.path}".endswith(ending) and f"{root}/__init__.py"[1:] not in self._by_path:
                    return file
        return None

    def find(self, name: str, importer: SourceFile) -> SourceFile | None:
        """Return the file for a module's name, or None if the module comes from outside."""
        if importer.language == "python":
            return self._python(name, importer.path)
        is_javascript = importer.language in ("javascript", "typescript", "tsx", "html")
        if is_javascript and not name.startswith("."):
            return None
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(importer.path), name))
        stems = (beside, beside.removesuffix(".js"))
        candidates = (self._by_path.get(stem + suffix) for stem in stems for suffix in _SUFFIXES)
        found = next(filter(None, candidates), None)
        if found is None and beside in self._data and not beside.endswith((".json", ".css", ".node", ".svg")):
            return SourceFile(
                beside, importer.language, "", self._data[beside]
            )  # A name does not keep it from running.
        if found or is_javascript:
            return found
        last = posixpath.basename(name)
        alike = self._by_name.get(last.rpartition(".")[0] or last, ())
        return next((file for file in alike if file.language == importer.language), None)

    def data_named(self, name: str) -> bytes | None:
        """Return the content of a file with this name that is no source."""
        return self._data[self._data_by_name[name]] if name in self._data_by_name else None

    def submodule(self, package: SourceFile, name: str) -> SourceFile | None:
        """Return the module of this name in a Python package."""
        return self._python(f".{name}", package.path) if package.path.endswith("__init__.py") else None
