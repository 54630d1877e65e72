"""Guest profiles: a folder with profile.toml, setup.sh and files/."""

import hashlib
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from blastcell.config._packages import package_folder
from blastcell.config._text import read_toml
from blastcell.model._errors import BadInputError

PROFILES = package_folder("blastcell.guest_profiles")
USER_ID = 1000

_Word = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9.+:_-]*\Z")]


class Profile(Struct, frozen=True, forbid_unknown_fields=True):
    description: str
    suite: _Word
    hostname: _Word
    user: _Word
    memory_mib: Annotated[int, Meta(ge=256)]
    disk_mib: Annotated[int, Meta(ge=1024)]
    packages: tuple[_Word, ...]
    background: tuple[str, ...] = ()
    interpreters: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()


def profile_names() -> list[str]:
    return sorted(path.parent.name for path in PROFILES.glob("*/profile.toml"))


def profile_folder(name: str) -> Path:
    if name not in profile_names():
        raise BadInputError(f"There is no profile named {name!r}. Choose one of: {', '.join(profile_names())}.")
    return PROFILES / name


def load_profile(name: str) -> Profile:
    return read_toml(profile_folder(name) / "profile.toml", Profile)


def content_key(*parts: Path | str) -> str:
    """A short digest of strings, files and folders, by which built things are cached."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            digest.update(part.encode() + b"\0")
            continue
        for path in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if path.is_file():
                digest.update(bytes(path.relative_to(part.parent)) + b"\0" + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]
