"""npm's registry API, as far as installing needs it.

A version's scripts are left out. npm would run those of the index, while it is the tarball that has been analysed.
So are its dependencies on a URL or on git, until an analyst allows it. npm would fetch those before it asks for the
tarball, so refusing the tarball would come too late.
"""

import base64
import binascii
import contextlib
import re
from typing import Any
from urllib.parse import urljoin

import msgspec
import semver

from blastcell.model.results.report import Report
from blastcell.service.gates._registry import Discouraged, Index, Release, seconds_of

_NAME = r"(?:@\w[\w.-]{0,100}/)?\w[\w.-]{0,200}"
_ROUTE = re.compile(rf"(?P<name>{_NAME})(/-/(?:@[\w.-]+/)?(?P<file>\w[\w.+-]{{0,300}}\.tgz))?", re.ASCII)
_PASSED_ON = (
    *("peerDependenciesMeta", "bundleDependencies", "_hasShrinkwrap"),
    *("bin", "directories", "engines", "os", "cpu", "libc", "deprecated", "license", "funding"),
)
_DEPENDENCY_KINDS = ("dependencies", "optionalDependencies", "peerDependencies")
_RANGE_TAG_OR_ALIAS = re.compile(rf"(npm:{_NAME}@?|workspace:|catalog:)?(?!\.)[\w .*^~<>=|+-]*", re.ASCII)
_TARBALL_SUFFIXES = (".tgz", ".tar", ".tar.gz")
_INSTALL_SCRIPTS = {"preinstall", "install", "postinstall"}


def _digest(dist: dict[str, Any]) -> str:
    for integrity in str(dist.get("integrity") or "").split():
        with contextlib.suppress(binascii.Error):
            if integrity.startswith("sha512-"):
                return f"sha512:{base64.b64decode(integrity.removeprefix('sha512-')).hex()}"
    return ""


def _is_from_the_registry(name: str, wanted: object) -> bool:
    is_plain = re.fullmatch(_NAME, name, re.ASCII) and _RANGE_TAG_OR_ALIAS.fullmatch(str(wanted))
    return bool(is_plain) and not str(wanted).lower().endswith(_TARBALL_SUFFIXES)


def _dependencies_in(facts: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {kind: facts[kind] for kind in _DEPENDENCY_KINDS if isinstance(facts.get(kind), dict)}


def _outside_dependencies(facts: dict[str, Any]) -> tuple[str, ...]:
    pairs = (pair for table in _dependencies_in(facts).values() for pair in table.items())
    return tuple(dict.fromkeys(name for name, wanted in pairs if not _is_from_the_registry(name, wanted)))


def _without_outside_dependencies(release: Release) -> dict[str, Any]:
    tables = {
        kind: {name: wanted for name, wanted in table.items() if name not in release.outside_dependencies}
        for kind, table in _dependencies_in(release.facts).items()
    }
    return release.facts | tables


def _release(name: str, version: str, manifest: dict[str, Any], address: str, time: object) -> Release:
    dist = manifest["dist"]
    facts = {key: manifest[key] for key in _PASSED_ON if key in manifest} | _dependencies_in(manifest)
    facts["dist"] = {key: dist[key] for key in ("integrity", "shasum") if key in dist}
    if manifest.get("hasInstallScript") or _INSTALL_SCRIPTS.intersection(manifest.get("scripts") or ()):
        facts["hasInstallScript"] = True
    file_name = f"{name.rpartition('/')[2]}-{version}.tgz"
    url = urljoin(address, dist["tarball"])
    return Release(file_name, version, url, _digest(dist), seconds_of(time), facts, _outside_dependencies(facts))


def _in_place_of(tagged: str, fit: list[str]) -> str:
    """Return the version that a tag should name: its own if that is fit, and else the nearest earlier release."""
    if tagged in fit or not semver.Version.is_valid(tagged):
        return tagged
    earlier = [one for one in map(semver.Version.parse, fit) if one < tagged and not one.prerelease]
    return str(max(earlier, default=tagged))


class Npm:
    ecosystem = "npm"
    launcher = "npm"

    def route(self, path: str) -> tuple[str, str] | None:
        found = _ROUTE.fullmatch(path)
        return (found["name"], found["file"] or "") if found else None

    def request(self, mirror: str, name: str, *, needs_dates: bool) -> tuple[str, str]:
        short = "application/vnd.npm.install-v1+json, application/json;q=0.8"
        return f"{mirror}/{name.replace('/', '%2f')}", "application/json" if needs_dates else short

    def read(self, name: str, address: str, body: bytes) -> Index:
        document = msgspec.json.decode(body)
        times = document.get("time") or {}
        versions = {
            version: one
            for version, one in (document.get("versions") or {}).items()
            if semver.Version.is_valid(version)
        }
        releases = (_release(name, version, one, address, times.get(version)) for version, one in versions.items())
        facts = {key: document[key] for key in ("dist-tags", "time") if isinstance(document.get(key), dict)}
        return Index(name, {one.file_name: one for one in releases}, facts)

    def write(self, index: Index, own_url: str, accept: str, discouraged: Discouraged) -> tuple[str, bytes]:
        versions = {}
        fit = []
        for release in index.releases.values():
            dist = release.facts["dist"] | {"tarball": f"{own_url}/{index.name}/-/{release.file_name}"}
            if why := discouraged(release):
                manifest = _without_outside_dependencies(release) | {"deprecated": why}
            else:
                manifest = release.facts
                fit.append(release.version)
            versions[release.version] = manifest | {"name": index.name, "version": release.version, "dist": dist}
        tags = dict(index.facts.get("dist-tags", {}))
        if "latest" in tags:
            tags["latest"] = _in_place_of(str(tags["latest"]), fit)
        return "application/json", msgspec.json.encode(
            index.facts | {"name": index.name, "dist-tags": tags, "versions": versions}
        )

    def misfit(self, release: Release, report: Report) -> str:
        return ""
