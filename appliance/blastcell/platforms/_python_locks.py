"""Requirements files, and the lock files of Poetry, PDM, uv, Pipenv and the standard."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from blastcell.platforms.pins import Pin, host_of

_DIGEST = re.compile(r"\b(sha256|sha384|sha512)(?:[:=]|': ')([0-9a-fA-F]{64,128})\b")
_OPTION = re.compile(r"(--[\w-]+|-\w)[=\s]*(.*)")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
# None of these changes which file is installed for a pinned version.
_HARMLESS_OPTIONS = ("--trusted-host", "--pre", "--prefer-binary", "--only-binary", "--require-hashes", "--no-index")
_PATH_OR_URL = re.compile(
    r"([a-z]+\+)?\w+://\S+( *;.*)?|(\.{1,2}|\.{0,2}[/\\]\S*|[\w./-]+\.(whl|zip|tar\.gz))(\[.*\])?"
)
_ELSEWHERE = {"git", "hg", "svn", "bzr", "vcs", "path", "url", "file", "directory", "archive"}


def _pin(name: str, version: str, entry: object, indexes: Iterable[str]) -> Pin:
    """Make a pin, with all the digests that appear in its `entry`."""
    digests = dict.fromkeys(f"{method}:{value.lower()}" for method, value in _DIGEST.findall(str(entry)))
    return Pin("pypi", canonicalize_name(name), version, tuple(digests), tuple(dict.fromkeys(map(host_of, indexes))))


def _of_requirement(line: str, indexes: list[str]) -> Pin | None:
    """Return None for a line that pip would refuse."""
    written = re.split(r"\s(--[a-z]|-C)", line)[0].strip()
    if _PATH_OR_URL.fullmatch(written):
        return Pin("pypi", written)
    try:
        requirement = Requirement(written)
    except InvalidRequirement:
        return None
    exact = (one.version for one in requirement.specifier if one.operator in ("==", "===") and "*" not in one.version)
    return _pin(requirement.name, next(exact, ""), line, indexes)


def requirements(text: str) -> Iterator[Pin]:
    joined = re.sub(r"(?m)^(?![ \t]*#)(.*)\\\n", r"\1", text.replace("\xa0", " "))
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in joined.splitlines()]
    options = [found for line in lines if (found := _OPTION.fullmatch(line))]
    indexes = [
        location for found in options if found[1] in _INDEX_OPTIONS for location in re.findall(r"\S*[/.]\S*", found[2])
    ]
    indexes += [found[2] for found in options if found[1] in _INDEX_OPTIONS and not re.search(r"[/.]", found[2])]
    pins = []
    for line in filter(None, lines):
        option = _OPTION.fullmatch(line)
        is_one_known_option = option and option[1] in (*_INDEX_OPTIONS, *_HARMLESS_OPTIONS) and " -" not in line
        if is_one_known_option:
            continue
        pin = Pin("pypi", line) if option else _of_requirement(line, indexes)
        if pin is None:
            return
        pins.append(pin)
    if any(pin.is_exact for pin in pins):
        yield from pins


def _is_the_project(package: dict[str, Any]) -> bool:
    source = package.get("source", {})
    is_here = source in ({"editable": "."}, {"virtual": "."}) or package.get("directory", {}).get("path") == "."
    return is_here or (source.get("type"), source.get("url")) == ("directory", ".")


def _of_toml_package(package: dict[str, Any], listed_files: object) -> Pin:
    source = package.get("source", {})
    is_from_an_index = source.get("type") == "legacy" or "registry" in source
    if not is_from_an_index and (source or not _ELSEWHERE.isdisjoint(package)):
        return Pin("pypi", package["name"])
    files = (*package.get("wheels", ()), package.get("sdist", {}), *package.get("files", ()))
    locations = (source.get("url"), source.get("registry"), package.get("index"))
    of_files = (file.get("url") or file.get("path") for file in files)
    return _pin(
        package["name"], package.get("version", ""), (files, listed_files), filter(None, (*locations, *of_files))
    )


def toml_lock(text: str) -> Iterator[Pin]:
    """Read Poetry's, PDM's, uv's or the standard one. Cargo's has the same tables, and none of these keys."""
    is_for_python = re.search(r"(?m)^(requires.python|python-versions|lock[-_]version) ?=", text)
    lock = tomllib.loads(text) if is_for_python and re.search(r"(?m)^\[\[packages?\]\]", text) else {}
    # Older versions of Poetry and PDM list the digests at the end.
    metadata = lock.get("metadata", {})
    bare = {name: [f"sha256:{digest}" for digest in listed] for name, listed in metadata.get("hashes", {}).items()}
    at_the_end = {canonicalize_name(key.split()[0]): files for key, files in (bare | metadata.get("files", {})).items()}
    for package in lock.get("package") or lock.get("packages", ()):
        if not _is_the_project(package):
            yield _of_toml_package(package, at_the_end.get(canonicalize_name(package["name"])))


def pipenv(text: str) -> Iterator[Pin]:
    lock = json.loads(text) if re.search(r'"pipfile-spec" ?:', text) else {}
    sources = {source.get("name"): source["url"] for source in lock.pop("_meta", {}).get("sources", ())}
    for category in lock.values():
        for name, facts in category.items():
            version = facts.get("version", "").lstrip("=") if _ELSEWHERE.isdisjoint(facts) else ""
            indexes = [sources[facts["index"]]] if facts.get("index") in sources.keys() - {None} else sources.values()
            yield _pin(name, version, facts.get("hashes"), indexes)
