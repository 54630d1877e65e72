"""Identifying what made a program: its packer or its compiler, with the build details of Go and Rust."""

import itertools
import re
from collections.abc import Iterator

from blastcell.intake._formats import pyinstaller, upx
from blastcell.model.display import one_line, to_text

_MAX_DEPENDENCIES = 200
_UPX_VERSION = re.compile(rb"\$Id: UPX (\d\.\d+(?:\.\d)?) |(\d\.\d\d)\0UPX!")
_GO_VERSION = re.compile(rb"\xff Go buildinf:.{19}(go[\w.]{1,20})|\b(go1\.\d{1,2}(?:\.\d{1,2})?)(?![\d.])", re.DOTALL)
_GO_MARKS = (b"\xff Go buildinf:", b" Go build ID: ", b"runtime.gopanic")
_GO_MODULES = re.compile(rb"path\t[^\n\0]{1,512}\n(?:(?:mod|dep|=>|build)\t[^\n\0]{0,2048}\n){0,2000}")
_RUST_MARK = re.compile(rb"/rustc/([0-9a-f]{40})[/\\]")
_RUST_VERSION = re.compile(rb"rustc version (\d+\.\d+\.\d+)")
_CRATE = re.compile(rb"registry[/\\]src[/\\][\w.-]{1,80}[/\\]([\w-]{1,64})-(\d+\.\d+\.\d+)")
# The first that a program has is taken: most programs also hold start-up code that GCC compiled.
_COMPILERS = {
    "Nuitka": rb"NUITKA_ONEFILE_PARENT|__nuitka_binary_dir",
    "Inno Setup": rb"Inno Setup Setup Data \((\d[\d.]{2,10})",
    "AutoIt": rb"AU3!EA06",
    "NSIS": rb"\xef\xbe\xad\xdeNullsoftInst",
    ".NET": rb"BSJB\x01\0\x01\0\0\0\0\0.\0\0\0v(\d[\d.]{2,12})",
    "Nim": rb"fatal\.nim\0",
    "Zig": rb"\0zig (\d+\.\d+\.\d+)",
    "Free Pascal": rb"FPC (\d\.\d\.\d) \[",
    "Delphi": rb"Embarcadero Delphi for Win|SOFTWARE\\Borland\\Delphi",
    "Clang": rb"clang version (\d+\.\d+\.\d+)",
    "GCC": rb"GCC: \([^\0]{1,80}?\) (\d+(?:\.\d+){0,2})",
    "MinGW": rb"Mingw-w64 runtime failure",
    "Visual C++": rb"\AMZ.{126,1024}?Rich",
}


def _named(name: str, version: bytes | None) -> str:
    return f"{name} {to_text(version)}" if version else name


def _go_build(data: bytes) -> Iterator[tuple[str, str]]:
    listed = _GO_MODULES.search(data)
    lines = [to_text(line).split("\t") for line in listed[0].splitlines()] if listed else []
    for label, key in (("package", "path"), ("module", "mod"), ("dependencies", "dep"), ("settings", "build")):
        if values := [" ".join(words[1:3]) for words in lines if words[0] == key][:_MAX_DEPENDENCIES]:
            yield label, one_line(", ".join(values), 8000)


def _rust_build(data: bytes, commit: bytes) -> Iterator[tuple[str, str]]:
    yield "rustc commit", commit.decode()
    found = itertools.islice(_CRATE.finditer(data), 100 * _MAX_DEPENDENCIES)
    if crates := sorted({f"{crate[1].decode()} {crate[2].decode()}" for crate in found})[:_MAX_DEPENDENCIES]:
        yield "dependencies", ", ".join(crates)


def toolchain(data: bytes) -> tuple[str | None, dict[str, str]]:
    """Return the packer or compiler that an ELF or PE file names, and the details of its build."""
    if python := pyinstaller.python_version(data):
        return "PyInstaller", {"python": python}
    if upx.is_packed(data):
        version = _UPX_VERSION.search(data)
        return _named("UPX", version and (version[1] or version[2])), {}
    if any(mark in data for mark in _GO_MARKS):
        version = _GO_VERSION.match(data, max(0, data.find(_GO_MARKS[0]))) or _GO_VERSION.search(data)
        return _named("Go", version and (version[1] or version[2]).removeprefix(b"go")), dict(_go_build(data))
    if rust := _RUST_MARK.search(data):
        version = _RUST_VERSION.search(data)
        return _named("Rust", version and version[1]), dict(_rust_build(data, rust[1]))
    for name, pattern in _COMPILERS.items():
        if found := re.search(pattern, data, re.DOTALL):
            return _named(name, found[1] if found.lastindex else None), {}
    return None, {}
