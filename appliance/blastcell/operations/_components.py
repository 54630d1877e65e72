"""A bundle's list of components and their licences, as CycloneDX."""

import email
import json
import posixpath
import time
import uuid
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from blastcell.config.profiles import Download
from blastcell.guest.debian.packages import InstalledPackage
from blastcell.guest.integrity import digest_of
from blastcell.intent.files import NAME as MODEL
from blastcell.model.display import timestamp

Component = dict[str, object]
_SHIPPED = {"@xterm/xterm": "5.5.0", "@xterm/addon-fit": "0.10.0"}  # unchanged, in web/static/xterm/


def _component(kind: str, name: str, version: str, licences: Iterable[str], purl: str) -> Component:
    named = [{"license": {"name": licence}} for licence in licences]
    return {"type": kind, "name": name, "version": version, "purl": f"{purl}@{quote(version)}", "licenses": named}


def _wheel(path: Path) -> Component:
    with zipfile.ZipFile(path) as wheel:
        name = min((name for name in wheel.namelist() if name.endswith(".dist-info/METADATA")), key=len)
        facts = email.message_from_string(wheel.read(name).decode())
    classified = [line.rpartition(" :: ")[2] for line in facts.get_all("Classifier", []) if line.startswith("License")]
    stated = (facts["License-Expression"] or facts["License"] or "").strip()
    licences = [stated] if 0 < len(stated) < 100 else classified or ["See its licence file"]
    component = _component("library", facts["Name"], facts["Version"], licences, f"pkg:pypi/{facts['Name'].lower()}")
    return component | {"hashes": [{"alg": "SHA-256", "content": digest_of(path)}]}


def _debian(package: InstalledPackage) -> Component:
    return _component(
        "library", package.name, package.version, package.licences, f"pkg:deb/debian/{quote(package.name)}"
    )


def _each_once(packages: Iterable[InstalledPackage]) -> list[Component]:
    """List each package once. One can be installed for two architectures, and CycloneDX allows no duplicates."""
    distinct = {(package.name, package.version): package for package in packages}
    return [*map(_debian, distinct.values())]


def _download(download: Download) -> Component:
    return {
        "type": "file",
        "name": posixpath.basename(download.url),
        "hashes": [{"alg": "SHA-256", "content": download.sha256}],
        "licenses": [{"license": {"name": download.licence or "See its licence file"}}],
    }


def cyclonedx(
    version: str,
    wheels: Iterable[Path],
    host: Iterable[InstalledPackage],
    images: Mapping[str, list[InstalledPackage]],
    downloads: Iterable[Download] = (),
) -> str:
    guests = [
        {"type": "operating-system", "name": name, "components": _each_once(packages)}
        for name, packages in images.items()
    ]
    shipped = [
        _component("library", name, number, ["MIT"], f"pkg:npm/{quote(name)}") for name, number in _SHIPPED.items()
    ]
    ours = _component("application", "blastcell", version, ["MIT"], "pkg:generic/blastcell")
    model = _component("machine-learning-model", MODEL, "main", ["Apache-2.0"], f"pkg:huggingface/{MODEL}")
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {"timestamp": timestamp(time.time()), "component": ours},
        "components": [
            *map(_wheel, sorted(wheels)),
            *_each_once(host),
            *guests,
            *map(_download, downloads),
            *shipped,
            model,
        ],
    }
    return json.dumps(document, indent=1)
