"""The lock files of npm, Yarn, pnpm and Bun. Where an entry has an address, that decides what is installed."""

import base64
import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import yaml

from blastcell.platforms.pins import Pin, host_of

_NAME = r"(?:@\w[\w.-]*/)?\w[\w.-]*"
_TARBALL = re.compile(
    r"https?://[^/\\?#]+/(?:\w[\w.-]*/)*?(?P<name>(?P<scope>@\w[\w.-]*/)?(?P<base>\w[\w.-]*))/-/"
    r"(?P=scope)?(?P=base)-(?P<version>\d[\w.+-]*)\.tgz(?:#(?P<sha1>\w+))?",
    re.ASCII,
)
_INTEGRITY = re.compile(r"(?<!\S)(sha512|sha384|sha256|sha1)-([A-Za-z0-9+/]+=*)")
_WEAKEST_FIRST = ("sha1", "sha256", "sha384", "sha512")
_ALIAS = re.compile(rf"npm:({_NAME})(?:@(.*))?")
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_YARN_ENTRY = re.compile(r"^([^\s#].*):\n((?:(?:[ #].*)?\n)*+)", re.MULTILINE)
# A checksum is that of Yarn's own zip. A guest can make those zips again that are compressed by zlib, or not at all.
_BERRY_CHECKSUM = re.compile(r"(?P<cache_key>[78](c[0-9])?|10c0)/(?P<digest>[0-9a-f]{128})")
_YARN_FIELD = re.compile(r'^  "?(\w+)"?:? +(.*)', re.MULTILINE)


def _digests(integrity: str) -> tuple[str, ...]:
    """List the digests of the strongest hash method, since the package manager checks only those."""
    found = _INTEGRITY.findall(integrity)
    strongest = max((method for method, _ in found), key=_WEAKEST_FIRST.index, default="")
    return tuple(f"{method}:{base64.b64decode(value).hex()}" for method, value in found if method == strongest)


def _pin(name: str, version: str, address: str, integrity: str) -> Pin:
    """Make the pin of an entry that claims this name and version."""
    if not address:
        return Pin("npm", name, version, _digests(integrity))
    tarball = _TARBALL.fullmatch(re.sub(r"(?i)%(2f|40|2b)", lambda escape: unquote(escape[0]), address))
    if tarball is None:
        return Pin("npm", name)
    of_fragment = (f"sha1:{tarball['sha1']}",) if re.fullmatch(r"[0-9a-f]{40}", tarball["sha1"] or "") else ()
    pin = Pin("npm", tarball["name"], tarball["version"], _digests(integrity) or of_fragment, (host_of(address),))
    return _claimed_as(pin, name, version)


def _claimed_as(pin: Pin, name: str, version: str) -> Pin:
    is_another = name != pin.name or version.partition("+")[0] not in ("", pin.version.partition("+")[0])
    return pin._replace(listed_as=f"{name}@{version}".rstrip("@")) if is_another and pin.is_exact else pin


def _is_in_the_project(path: str) -> bool:
    return not re.match(r"\.\.(/|$)|/|~|\w+:", posixpath.normpath(path.replace("\\", "/")))


def _split(locator: str) -> tuple[str, str]:
    """Split `name@rest`, where the name may begin with an @ too."""
    name, _, rest = locator[1:].partition("@")
    return locator[:1] + name, rest


def _of_old_npm(dependencies: dict[str, Any]) -> Iterator[Pin]:
    for name, facts in dependencies.items():
        version = facts.get("version", "")
        alias = _ALIAS.fullmatch(version)
        real_name, real_version = (alias[1], alias[2] or "") if alias else (name, version)
        is_a_workspace = version.startswith("file:") and _is_in_the_project(version[5:]) and "integrity" not in facts
        if not is_a_workspace:
            yield _pin(real_name, real_version, facts.get("resolved") or "", facts.get("integrity", ""))
        yield from _of_old_npm(facts.get("dependencies", {}))


def _of_new_npm(packages: dict[str, Any]) -> Iterator[Pin]:
    wishes = [pair for facts in packages.values() for key in _DEPENDENCY_KEYS for pair in facts.get(key, {}).items()]
    never_aliased = {name for name, _ in wishes} - {name for name, wanted in wishes if wanted.startswith("npm:")}
    for path, facts in packages.items():
        folder = path.rpartition("node_modules/")[2]
        address = facts.get("resolved") or ""
        if facts.get("link"):
            if not _is_in_the_project(address):
                yield Pin("npm", f"{folder} (a link to {address})")
        elif "node_modules/" in path or address:
            pin = _pin(facts.get("name") or folder, facts.get("version", ""), address, facts.get("integrity", ""))
            yield _claimed_as(pin, folder, pin.version) if folder in never_aliased else pin


def _of_bun(packages: dict[str, Any]) -> Iterator[Pin]:
    for locator, *more in packages.values():
        name, version = _split(locator)
        if not (version.startswith("workspace:") and _is_in_the_project(version.removeprefix("workspace:"))):
            texts = [one for one in more if isinstance(one, str)]
            address, integrity = texts if len(texts) == 2 else ("", "")
            yield _pin(name, version, address, integrity)


def npm_or_bun(text: str) -> Iterator[Pin]:
    if not re.search(r'"lockfileVersion" ?:', text):
        return
    # Bun leaves a comma after the last item.
    lock = json.loads(re.sub(r'("(?:[^"\\]|\\.)*+")|,(?=\s*[\]}])', r"\1", text))
    packages = lock.get("packages", {})
    if any(isinstance(entry, list) for entry in packages.values()):
        yield from _of_bun(packages)
        return
    yield from _of_new_npm(packages)
    yield from _of_old_npm(lock.get("dependencies", {}))  # npm 6 reads this list, also where the other is there.


def _require_only_keys(text: str) -> None:
    if other := re.search(r"(?m)^(?![ #]|---$|[\w\"@].*:([ \xa0].*)?$).+", text):
        raise ValueError(f"line {len(text[: other.end()].splitlines())} is not an entry")


def _yaml_documents(text: str) -> Iterator[Any]:
    try:
        yield from yaml.load_all(text.replace("\xa0", " "), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


def _wishes(key: str) -> list[tuple[str, str]]:
    """Split the key of one of Yarn's entries into the names and the ranges that lead to it."""
    return [_split(one.strip(' "')) for one in key.split(",")]


def _of_yarn_1(text: str) -> Iterator[Pin]:
    for key, body in _YARN_ENTRY.findall(text):
        fields = {name: value.strip('"') for name, value in _YARN_FIELD.findall(body)}
        for name, wanted in _wishes(key):
            alias = _ALIAS.fullmatch(wanted)
            if "resolved" in fields:
                claimed = alias[1] if alias else name
                yield _pin(claimed, fields.get("version", ""), fields["resolved"], fields.get("integrity", ""))
            else:
                yield Pin("npm", name)


def _berry_checksum(entry: dict[str, Any], cache_key: str) -> str:
    """Return an entry's checksum behind its cache key. Yarn 2 and 3 write that key only once, for the whole file."""
    checksum = str(entry.get("checksum", ""))
    return f"{cache_key}/{checksum}" if checksum and "/" not in checksum else checksum


def _berry_pin(name: str, version: str, checksum: str) -> Pin:
    if found := _BERRY_CHECKSUM.fullmatch(checksum):
        return Pin("npm", name, version, (f"yarn{found['cache_key']}:{found['digest']}",))
    return Pin("npm", name, version, has_unchecked_digest=bool(checksum))


def _of_berry_resolution(resolution: str, checksum: str = "") -> Iterator[Pin]:
    name, reference = _split(resolution)
    protocol, _, rest = reference.partition(":")
    if protocol == "npm":
        version, _, parameters = rest.partition("::")
        address = re.search(r"__archiveUrl=([^&]+)", parameters)
        if address:  # Its host counts, since a Yarn with another kind of cache would not check the digest.
            yield _pin(name, version, unquote(address[1]), "")
        else:
            yield _berry_pin(name, version, checksum)
    elif protocol == "patch":
        patched, _, patches = rest.partition("::")[0].partition("#")
        yield from _of_berry_resolution(unquote(patched))
        if not re.fullmatch(r"(optional!|~)?builtin<[\w/@.-]+>", patches):  # Those come with Yarn itself.
            yield Pin("npm", f"{name} (patched)")
    elif not (protocol in ("workspace", "link", "portal") and _is_in_the_project(rest.partition("::")[0])):
        yield Pin("npm", name)


def _of_berry(lock: dict[str, Any]) -> Iterator[Pin]:
    cache_key = lock.pop("__metadata", {}).get("cacheKey", "")
    for key, entry in lock.items():
        for pin in _of_berry_resolution(entry["resolution"], _berry_checksum(entry, cache_key)):
            for name, wanted in _wishes(key):
                alias = _ALIAS.fullmatch(wanted)
                is_aliased = alias is not None and alias[1] == pin.name
                yield pin if is_aliased else _claimed_as(pin, name, entry.get("version", ""))


def yarn(text: str) -> Iterator[Pin]:
    if re.search(r"(?m)^__metadata:$", text):
        _require_only_keys(text)
        for lock in _yaml_documents(text):
            yield from _of_berry(lock)
    elif re.search(r'(?m)^(# yarn lockfile v1$|  version "[^"\n]*"\n  resolved ")', text):
        _require_only_keys(text)
        yield from _of_yarn_1(text.replace("\xa0", " "))


def _links_of_pnpm(lock: dict[str, Any]) -> Iterator[Pin]:
    for folder, importer in lock.get("importers", {".": lock}).items():
        for name, entry in (pair for key in _DEPENDENCY_KEYS for pair in importer.get(key, {}).items()):
            version = entry["version"] if isinstance(entry, dict) else entry
            if version.startswith("link:") and not _is_in_the_project(posixpath.join(folder, version[5:])):
                yield Pin("npm", f"{name} (a link to {version[5:]})")


def pnpm(text: str) -> Iterator[Pin]:
    if not re.search(r"(?m)^lockfileVersion:", text):
        return
    _require_only_keys(text)
    for lock in filter(None, _yaml_documents(text)):
        yield from _links_of_pnpm(lock)
        for key, entry in (lock.get("packages") or {}).items():
            named = re.fullmatch(rf"/?({_NAME})[@/]([^(_]+).*", key)
            resolution = entry["resolution"]
            if named is None or "type" in resolution:
                yield Pin("npm", key)
            else:
                name, version = entry.get("name", named[1]), entry.get("version", named[2])
                pin = _pin(name, version, resolution.get("tarball", ""), resolution.get("integrity", ""))
                yield _claimed_as(pin, named[1], named[2]) if named[2][0].isdecimal() else pin
