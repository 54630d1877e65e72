"""Following a whole program without running it: its files, its imports and its calls.

Each function is followed once with unknown arguments, which gives its summary. It is followed again only for a call
whose arguments could change what it does, and only so often. So the work grows in step with the source.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from blastcell.model.code import UNKNOWN_TEXT, SourceFile
from blastcell.source import syntax
from blastcell.source._flow import probes
from blastcell.source._flow.calls import Calls
from blastcell.source._flow.modules import Modules
from blastcell.source._flow.scopes import Scope
from blastcell.source._flow.state import Frame
from blastcell.source._flow.values import Value, mixed
from blastcell.source._languages.parsing import translate

_MAX_IMPORT_DEPTH = 30
_MAX_TEXT_DEPTH = 12
_FUEL_OF_A_FILE = 20_000
_FUEL_OF_A_BYTE = 4
_PLACEHOLDER = "unknown_part"
_SHOWS_A_PAYLOAD = re.compile(rb"\.ssh\b|\.aws\b|\.npmrc|/dev/tcp/|(curl|wget) [^\n]{0,200}\| *(ba)?sh\b")
_TOO_DEEP = "it is nested too deeply"


class Interpreter(Calls):
    def __init__(self, files: Sequence[SourceFile], data: Mapping[str, bytes]) -> None:
        super().__init__()
        self._modules = Modules(files, data)
        self.files: dict[str, SourceFile] = {}  # those that have been followed
        self._loaded: dict[str, Value] = {}
        self._file_of: dict[int, SourceFile] = {}  # by the id of a module's fields
        self._import_depth = 0
        self._text_depth = 0
        self.handlers |= {syntax.Import: self._import, syntax.Embedded: self._embedded}

    def data_named(self, name: str) -> bytes | None:
        return self._modules.data_named(name)

    def load(self, file: SourceFile) -> Value:
        """Follow a file, unless that has been done, and return what it exports."""
        if file.path not in self._loaded:
            self.files[file.path] = file
            names: dict[str, Value] = {}
            exports = Value(fields=names, is_namespace=True)
            self._loaded[file.path] = Value(fields={"exports": exports}, is_namespace=True)
            self._file_of[id(names)] = file
            if file.language in ("javascript", "typescript", "tsx"):
                names |= {"module": self._loaded[file.path], "exports": exports}
            self._follow_file(Frame(file, "javascript" if file.language == "html" else file.language, Scope(names)))
        return (self._loaded[file.path].fields or {})["exports"]

    def _follow_file(self, frame: Frame) -> None:
        file = frame.file
        fuel = self.fuel
        self.fuel = _FUEL_OF_A_FILE + _FUEL_OF_A_BYTE * len(file.content)
        self._import_depth += 1
        with self.entered(frame):
            try:
                self._follow_source(file.language, file.content)
                self.finish_file(self.load(file))
            except RecursionError:
                self.note_unreadable(_TOO_DEEP)
            self.findings.add(frame.summary.operations, file.path)
        self._import_depth -= 1
        self.fuel = fuel

    def _follow_source(self, language: str, source: bytes) -> Value:
        root, errors = translate(language, source)
        for line, text in errors:
            if _SHOWS_A_PAYLOAD.search(text) and not self._text_depth:
                self.frame.line = line
                self.note_unreadable("the parser could not follow a part that names secrets or runs a download")
        return self.evaluate(root)

    @contextlib.contextmanager
    def _inside(self, language: str, **position: int) -> Iterator[None]:
        """Follow code that lies inside the file's own. In another language it has variables of its own."""
        outer = self.frame
        scope = outer.scope if language == outer.language else Scope()
        inner = replace(outer, language=language, scope=scope, guards=outer.guards.copy(), is_embedded=True)
        inner.pinned_line = position.get("pinned_line", outer.pinned_line)
        inner.line_offset = position.get("line_offset", outer.line_offset)
        with self.entered(inner):
            yield

    def _embedded(self, node: syntax.Embedded) -> Value:
        with self._inside(node.language, line_offset=node.line - 1):
            return self._follow_source(node.language, node.code)

    def evaluate_text(self, language: str, code: Value, text: str) -> Value:
        if self._text_depth >= _MAX_TEXT_DEPTH:
            self.note_unreadable("it has too many layers of code inside code")
            return Value()
        if self._text_depth and not self.has_fuel_for(len(text) // 100):
            self.note_unreadable("it runs too much text as code")
            return Value()
        is_shell = language in ("shell", "powershell")
        name = f"${_PLACEHOLDER}" if is_shell or language in ("perl", "php") else _PLACEHOLDER
        source = text.replace(UNKNOWN_TEXT, f"${{{_PLACEHOLDER}}}" if is_shell else name)
        self._text_depth += 1
        try:
            with self._inside(language, pinned_line=self.frame.place(self.frame.line)):
                self.frame.scope.names[name] = mixed([code])
                prefix = "<?php " if language == "php" else ""
                result = self._follow_source(language, (prefix + source).encode(errors="replace"))
                return replace(result)  # An exit in there does not end the program that started it.
        finally:
            self._text_depth -= 1

    def import_module(self, name: Value) -> Value:
        if not name.is_constant:
            self.effects.run_file(name)
            if name.details("decoded") and not name.details("caller"):
                self.note_unreadable("it loads a module whose name is encoded in a way that could not be undone")
        file = self._modules.find(name.text[:1000], self.frame.file) if name.texts else None
        if file is None:
            if "/" in name.text:
                self.effects.run_file(name)
            return (
                probes.outside(name.text[:200].removeprefix("node:").replace("/", ".")) if name.is_constant else Value()
            )
        return self.load(file) if self._import_depth < _MAX_IMPORT_DEPTH or file.path in self._loaded else Value()

    def _import(self, node: syntax.Import) -> Value:
        module = self.import_module(self.evaluate(node.module))
        if node.into_scope and module.fields:
            names = self.frame.scope.names
            names |= {name: value for name, value in module.fields.items() if name not in names}
        return module

    def member(self, owner: Value, key: Value) -> Value:
        package = self._file_of.get(id(owner.fields)) if owner.is_namespace else None
        if package and owner.fields is not None and key.text not in owner.fields:
            module = self._modules.submodule(package, key.text[:200])
            if module and (self._import_depth < _MAX_IMPORT_DEPTH or module.path in self._loaded):
                return self.load(module)
        return super().member(owner, key)
