"""Building a release: Blastcell, its Python packages and the Debian userland that they stand on, in one folder.

The folder works wherever it is put, on any x86-64 Linux. Its Python is started by its own dynamic loader, and a jail
shows its userland as /usr, so the host's libraries and programs are never used.
"""

import os
import platform
import shutil
import stat
import sys
from pathlib import Path

from blastcell.config.packages import package_folder
from blastcell.guest.cache import Progress, run_tool
from blastcell.guest.debian.image import MMDEBSTRAP
from blastcell.guest.debian.packages import InstalledPackage, installed_packages
from blastcell.intent import files as model_files
from blastcell.model.errors import BadInputError

TEMPLATES = Path(__file__).parent / "templates"
_SOURCES = (
    "appliance",
    "docs",
    "guest_profiles",
    "rules",
    "web",
    "setup.cfg",
    "pyproject.toml",
    "README.md",
    "LICENSE",
)
_LAUNCHERS = ("blastcell", "python", "in-userland")
_FOR_BUNDLES = ("openssl", "ca-certificates")
_LEFT_OUT = ("man/*", "info/*", "locale/*/*", "doc/*")
_PYTHON = f"python3.{sys.version_info.minor}"


def _checkout() -> Path:
    checkout = package_folder("blastcell.rules").parent
    if not (checkout / "constraints.txt").exists():
        raise BadInputError("A whole bundle is made from a checkout. Run: sudo scripts/run bundle FILE")
    return checkout


def _build_wheels(scratch: Path) -> list[Path]:
    """Build the wheels from a copy of the sources, since a stale build/ folder would add deleted files."""
    source = scratch / "source"
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    source.mkdir()
    for path in (_checkout() / name for name in _SOURCES):
        if path.is_dir():
            shutil.copytree(path, source / path.name, ignore=litter)
        else:
            shutil.copy(path, source)
    pins = _checkout() / "constraints.txt"
    run_tool([sys.executable, "-m", "pip", "wheel", "--use-pep517", "-c", pins, "-w", scratch / "wheels", source])
    return sorted(scratch.glob("wheels/*.whl"))


def _make_movable_and_harmless(root: Path) -> None:
    """Make a userland's links relative, and remove its devices and setuid bits."""
    shutil.rmtree(root / "dev")
    for path in list(root.rglob("*")):
        if not path.is_symlink():
            path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o755)
        elif (target := os.readlink(path)).startswith("/"):
            path.unlink()
            path.symlink_to("../" * (len(path.relative_to(root).parts) - 1) + target.lstrip("/"))


def _build_userland(root: Path, mirror: str) -> list[InstalledPackage]:
    """Build a userland of this machine's version of Debian, which the wheels are compiled against."""
    lines = (_checkout() / "scripts/packages").read_text().splitlines()
    names = [*(line for line in lines if not line.startswith("#")), *_FOR_BUNDLES]
    options = [
        "--variant=essential",
        f"--include={','.join(names)}",
        *(f"--dpkgopt=path-exclude=/usr/share/{files}" for files in _LEFT_OUT),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
    ]
    suite = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    run_tool([*MMDEBSTRAP, *options, suite, root, *([mirror] if mirror else [])])
    if not (root / "usr/bin" / _PYTHON).exists():
        raise BadInputError(f"A bundle is made with Debian's own Python, not {_PYTHON}. Run: sudo scripts/run bundle")
    _make_movable_and_harmless(root)
    customisation = root / "usr/lib" / _PYTHON / "sitecustomize.py"
    customisation.unlink(missing_ok=True)
    shutil.copyfile(TEMPLATES / customisation.name, customisation)
    return installed_packages(root)


def _copy_model(built: Path, target: Path) -> None:
    if not model_files.is_built(built):
        raise BadInputError("A bundle carries the language model, which is missing. Run: sudo scripts/run model build")
    target.mkdir(parents=True)
    for name in model_files.NEEDED_TO_RUN:
        shutil.copyfile(built / name, target / name)


def build_release(
    release: Path, scratch: Path, mirror: str, model: Path, progress: Progress
) -> tuple[list[Path], list[InstalledPackage]]:
    """Return the wheels and the Debian packages that it is made of."""
    _copy_model(model, release / model_files.WITHIN_A_RELEASE)
    progress("Building the wheels")
    wheels = _build_wheels(scratch)
    packages = release / "lib" / _PYTHON / "site-packages"
    run_tool([sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", packages, *wheels])
    shutil.rmtree(packages / "bin")
    progress("Building the userland")
    in_userland = _build_userland(release / "userland", mirror)
    (release / "bin").mkdir()
    for name in _LAUNCHERS:
        shutil.copyfile(TEMPLATES / f"{name}.sh", release / "bin" / name)
        (release / "bin" / name).chmod(0o755)
    return wheels, in_userland
