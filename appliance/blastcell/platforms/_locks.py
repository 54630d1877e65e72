"""Lock files: the packages that one pins, each as a package URL."""

import base64
import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]{0,200}", re.ASCII)
_VERSION = re.compile(r"\d[\w.+!-]{0,80}", re.ASCII)
_REQUIREMENT = re.compile(
    r"(\w[\w.-]*+) ?(?:\[[\w, .-]*\])? ?(?:(===?) ?([^\s;,]++)|[<>~!=]=? ?\d[\w.*,<>=!~ ]*+|@ ?\S++)?"
    r"\s*+(;.*|--hash.*)?"
)
_SHA256 = re.compile(r"sha256[:=]([0-9a-f]{64})")
_INTEGRITY = re.compile(r"\b(sha512|sha256|sha1)-([A-Za-z0-9+/]+=*)")
_ELSEWHERE = {"git", "vcs", "path", "url", "directory", "archive"}
_OF_A_REGISTRY = re.compile(r"https?://\S+/-/\S+\.tgz(#\w+)?")


class DamagedLockError(Exception):
    """The text says that it is a lock file, and cannot be read as one."""


class Pin(NamedTuple):
    """It has no version if it is not pinned, or does not come from a registry."""

    ecosystem: str
    name: str
    version: str = ""
    digests: tuple[str, ...] = ()

    @property
    def is_exact(self) -> bool:
        return bool(_NAME.fullmatch(self.name) and _VERSION.fullmatch(self.version))

    def url(self) -> str:
        checksums = f"?checksum={','.join(self.digests)}" if self.digests else ""
        return f"pkg:{self.ecosystem}/{quote(self.name)}@{quote(self.version)}{checksums}"


def _for_python(name: str, version: str, said: object) -> Pin:
    """Its digests are anywhere in what is `said` of it."""
    digests = tuple(f"sha256:{digest}" for digest in _SHA256.findall(str(said)))
    return Pin("pypi", re.sub(r"[-_.]+", "-", name).lower(), version, digests)


def _for_node(name: str, version: str, said: str) -> Pin:
    digests = tuple(f"{method}:{base64.b64decode(value).hex()}" for method, value in _INTEGRITY.findall(said))
    return Pin("npm", name, version, digests)


def _requirements(text: str) -> Iterator[Pin]:
    lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in re.sub(r"\\\n", " ", text).splitlines()]
    wanted = [line for line in lines if line and not re.match(r"--(?!editable|requirement)|-[if] ", line)]
    found = [_REQUIREMENT.fullmatch(line) for line in wanted]
    is_elsewhere = [bool(re.match(r"-[erc] |--|(git\+)?\w+://|\.{0,2}/\S*$", line)) for line in wanted]
    is_only_that = all(one or other for one, other in zip(found, is_elsewhere, strict=True))
    if is_only_that and any(one and one[2] and _VERSION.fullmatch(one[3]) for one in found):
        for line, one in zip(wanted, found, strict=True):
            yield _for_python(one[1], one[3] or "", line) if one else Pin("pypi", line)


def _is_from_an_index(package: dict[str, Any]) -> bool:
    source = package.get("source", {})
    is_from_elsewhere = not _ELSEWHERE.isdisjoint(package) or (source and "registry" not in source)
    return source.get("type") == "legacy" or not is_from_elsewhere


def _toml(text: str) -> Iterator[Pin]:
    """Poetry's, PDM's, uv's and the standard one. Cargo's has the same tables, and none of these keys."""
    is_for_python = re.search(r"(?m)^(requires.python|python-versions|lock-version) ?=", text)
    lock = tomllib.loads(text) if is_for_python and re.search(r"(?m)^\[\[packages?\]\]", text) else {}
    for package in lock.get("package") or lock.get("packages", ()):
        places = (*package.get("source", {}).values(), package.get("directory", {}).get("path"))
        if "." not in places:  # That is the project itself.
            version = package.get("version", "") if _is_from_an_index(package) else ""
            yield _for_python(package["name"], version, str(package).replace("'sha256': '", "sha256:"))


def _of_old_npm(dependencies: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, facts in dependencies.items():
        yield f"node_modules/{name}", facts
        yield from _of_old_npm(facts.get("dependencies", {}))


def _json(text: str) -> Iterator[Pin]:
    """npm's and Pipenv's."""
    lock = json.loads(text) if re.search(r'"(lockfileVersion|pipfile-spec)" ?:', text) else {}
    for name, facts in (*lock.get("default", {}).items(), *lock.get("develop", {}).items()):
        yield _for_python(name, facts.get("version", "").removeprefix("=="), facts)
    for place, facts in lock.get("packages", {}).items() or _of_old_npm(lock.get("dependencies", {})):
        if "node_modules/" in place and not (facts.get("link") or facts.get("inBundle") or facts.get("bundled")):
            is_elsewhere = "resolved" in facts and not _OF_A_REGISTRY.fullmatch(facts["resolved"])
            name = facts.get("name") or place.rpartition("node_modules/")[2]
            yield _for_node(name, "" if is_elsewhere else facts.get("version", ""), facts.get("integrity", ""))


def _require_only_keys(text: str) -> None:
    if other := re.search(r"(?m)^(?![ #]|---$|[\w\"@].*:([ \xa0].*)?$).+", text):
        raise ValueError(f"line {len(text[: other.end()].splitlines())} is not an entry")


def _yarn(text: str) -> Iterator[Pin]:
    if not re.search(r"(?m)^(# yarn lockfile v1|__metadata:)$", text):
        return
    _require_only_keys(text)
    for name, wanted, said in re.findall(r'(?m)^"?(@?[^@\s"]+)@(.*):\n((?:  .*\n?)+)', text):
        version = re.search(r'(?m)^  version:? "?([^"\s]+)', said)
        resolved = re.search(r'(?m)^  resolved "(.*)"', said)
        real = re.search(r'(?m)^  resolution: "(.+)@npm:', said) or re.match(r"npm:(@?[^@]+)@", wanted)
        is_from_a_registry = _OF_A_REGISTRY.fullmatch(resolved[1]) if resolved else real
        if "@workspace:" not in said:
            yield _for_node(real[1] if real else name, version[1] if version and is_from_a_registry else "", said)


def _pnpm(text: str) -> Iterator[Pin]:
    if not re.search(r"(?m)^lockfileVersion:", text):
        return
    _require_only_keys(text)
    listed = "".join(re.findall(r"(?m)^packages:\n((?:(?: .*)?\n)*+)", text))
    for key, said in re.findall(r"(?m)^  '?/?(\S.*?)'?:\n((?:    .*\n?)*)", listed):
        named = re.fullmatch(r"((?:@[^/]+/)?[^@/]+)[@/]([^(_]+).*", key)
        yield _for_node(named[1], "" if "tarball:" in said else named[2], said) if named else Pin("npm", key)


_READERS: tuple[Callable[[str], Iterable[Pin]], ...] = (_json, _toml, _yarn, _pnpm, _requirements)


def pins_in(text: str) -> list[Pin]:
    """Each package once, in order. Empty for text that is no lock file. Raises DamagedLockError for a broken one."""
    trimmed = "".join(f"{line.rstrip()}\n" for line in text.split("\n"))
    for reader in _READERS:
        try:
            pins = list(reader(trimmed))
        except ValueError as error:
            raise DamagedLockError(str(error)) from error
        except (KeyError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedLockError("an entry is not as its tool writes them") from error
        if pins:
            return list(dict.fromkeys(pins))
    return []
