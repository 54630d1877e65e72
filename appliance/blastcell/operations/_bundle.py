"""Making a bundle: one file that carries Blastcell, or only rules, across an air gap.

It is a short shell script followed by a gzipped tar. Its second line holds the SHA-256 of all that follows.
"""

import contextlib
import hashlib
import importlib.metadata
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from blastcell.config._packages import package_folder
from blastcell.config._profiles import profile_folders
from blastcell.config._settings import Home, Settings
from blastcell.guest._agent_build import ensure_agent
from blastcell.guest._cache import Progress, run_tool
from blastcell.guest._debian_packages import InstalledPackage, package
from blastcell.guest._image import ensure_image
from blastcell.guest._integrity import digest_of
from blastcell.model._errors import ApplianceError, BadInputError
from blastcell.model._rules import BUILT_IN
from blastcell.operations._components import cyclonedx

_TEMPLATES = Path(__file__).parent / "templates"
_SOURCES = ("appliance", "guest_profiles", "rules", "web", "setup.cfg", "pyproject.toml", "README.md", "LICENSE")
_FIRST_LINES = "#!/bin/sh\nwhole={}\n"


def _checkout() -> Path:
    checkout = package_folder("blastcell.rules").parent
    if not (checkout / "constraints.txt").exists():
        raise BadInputError("A whole bundle is made from a checkout. Run: sudo scripts/run bundle FILE")
    return checkout


def _add_wheels(tree: Path, scratch: Path) -> None:
    """From a copy of the sources: a stale build/ folder would put deleted files into the wheel."""
    source = scratch / "source"
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    source.mkdir()
    for path in (_checkout() / name for name in _SOURCES):
        if path.is_dir():
            shutil.copytree(path, source / path.name, ignore=litter)
        else:
            shutil.copy(path, source)
    pins = _checkout() / "constraints.txt"
    run_tool([sys.executable, "-m", "pip", "wheel", "--use-pep517", "-c", pins, "-w", tree / "wheels", source])


def _add_debian_packages(tree: Path, scratch: Path) -> list[InstalledPackage]:
    """With every dependency, as for a system that has nothing, and an index for apt."""
    names = [line for line in (_checkout() / "scripts/packages").read_text().splitlines() if not line.startswith("#")]
    debs = tree / "debs"
    unpacked = scratch / "unpacked"
    entries = []
    for folder in (debs / "partial", scratch / "lists/partial"):
        folder.mkdir(parents=True)
    (scratch / "status").touch()
    places = {"State::status": scratch / "status", "State::lists": scratch / "lists", "Cache::archives": debs}
    apt = ["apt-get", "-qy", "-oAPT::Sandbox::User=root", *(f"-oDir::{key}={path}" for key, path in places.items())]
    with contextlib.suppress(ApplianceError):  # One unreachable source need not matter.
        run_tool([*apt, "update"])
    run_tool([*apt, "install", "--download-only", "--no-install-recommends", *names])
    (debs / "partial").rmdir()
    (debs / "lock").unlink()
    for downloaded in sorted(debs.iterdir()):
        deb = downloaded.rename(debs / downloaded.name.replace("%", "_"))
        run_tool(["dpkg-deb", "--extract", deb, unpacked])
        place = f"Filename: ./{deb.name}\nSize: {deb.stat().st_size}\nSHA256: {digest_of(deb)}\n"
        entries.append(run_tool(["dpkg-deb", "--field", deb]) + place)
    (debs / "Packages").write_text("\n".join(entries))
    (tree / "packages").write_text("\n".join(names))
    return [package(entry, unpacked) for entry in entries]


def _add_guests(tree: Path, home: Home, settings: Settings, profiles: Sequence[str], progress: Progress) -> list[Path]:
    images = [ensure_image(home, name, settings.guest.mirror, progress) for name in profiles]
    (tree / "images").mkdir()
    run_tool(["cp", "-r", "--sparse=always", *images, ensure_agent(home.images, progress), tree / "images"])
    for folder in {folder for name in profiles for folder in profile_folders(home, name)}:
        if folder.is_relative_to(home.profiles):
            shutil.copytree(folder, tree / "profiles" / folder.name, symlinks=True)
    return images


def _links(folder: str, names: list[str]) -> list[str]:
    """The service can write the rules' folder, and this runs as root."""
    return [name for name in names if Path(folder, name).is_symlink()]


def _add_rules(tree: Path, home: Home, *, built_in: bool) -> None:
    (tree / "rules").mkdir()
    for folder in home.rules.glob("[!.]*/"):
        if folder.is_dir() and not folder.is_symlink() and folder.name != BUILT_IN:
            shutil.copytree(folder, tree / "rules" / folder.name, ignore=_links)
    if built_in:
        (tree / "rules" / BUILT_IN).mkdir()
        for path in package_folder("blastcell.rules").glob("*.yar"):
            shutil.copy(path, tree / "rules" / BUILT_IN)


def _pack(tree: Path, output: Path) -> None:
    files = [path for path in sorted(tree.rglob("*")) if path.is_file() and not path.is_symlink()]
    (tree / "MANIFEST").write_text("".join(f"{digest_of(path)}  {path.relative_to(tree)}\n" for path in files))
    room_kib = sum(path.stat().st_blocks for path in files)  # Twice its size: it is unpacked, then installed.
    script = (_TEMPLATES / "unpack.sh").read_text().replace("@ROOM_KIB@", str(room_kib))
    partial = output.with_name(f"{output.name}.partial")
    try:
        with partial.open("w+b", buffering=0) as file:
            start = file.write(_FIRST_LINES.format("0" * 64).encode())
            file.write(script.encode())
            tar = ["tar", "--create", "--sparse", "--use-compress-program=gzip -3", "--directory", str(tree), "."]
            if subprocess.run(tar, stdout=file, check=False).returncode:
                raise ApplianceError(f"Could not write {output}.")
            file.seek(start)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            file.write(_FIRST_LINES.format(digest).encode())
        partial.rename(output)
    finally:
        partial.unlink(missing_ok=True)


def make_bundle(home: Home, settings: Settings, output: Path, profiles: Sequence[str], progress: Progress) -> None:
    """With no profiles, it holds only rules."""
    if not output.parent.is_dir() or output.is_dir():
        raise BadInputError(f"Cannot write {output}: give a file in a folder that exists.")
    with tempfile.TemporaryDirectory(prefix=".bundle-", dir=output.parent) as name:
        scratch = Path(name)
        tree = Path(name) / "tree"
        tree.mkdir()
        _add_rules(tree, home, built_in=not profiles)
        if profiles:
            progress("Building the wheels")
            _add_wheels(tree, scratch)
            progress("Fetching the Debian packages")
            for_host = _add_debian_packages(tree, scratch)
            in_guests = {
                image.name: msgspec.json.decode((image / "packages.json").read_bytes(), type=list[InstalledPackage])
                for image in _add_guests(tree, home, settings, profiles, progress)
            }
            components = cyclonedx(importlib.metadata.version("blastcell"), tree.glob("wheels/*"), for_host, in_guests)
            (tree / "components.cdx.json").write_text(components)
            shutil.copy(_TEMPLATES / "install.sh", tree)
        progress("Packing")
        _pack(tree, output)
