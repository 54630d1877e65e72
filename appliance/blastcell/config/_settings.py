"""The data folder and its one settings file. Every setting has a working default."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from blastcell.config._text import read_toml

_Positive = Annotated[int, Meta(ge=1)]


class _Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class GuestSettings(_Section, frozen=True):
    accelerator: Literal["auto", "kvm", "tcg"] = "auto"
    vcpus: Annotated[int, Meta(ge=1, le=8)] = 1
    memory_mib: Annotated[int, Meta(ge=256, le=65536)] | None = None
    disk_growth_mib: Annotated[int, Meta(ge=16, le=65536)] = 1024
    mirror: str = ""


class Limits(_Section, frozen=True):
    sample_mib: _Positive = 128
    kept_file_mib: _Positive = 32
    kept_total_mib: _Positive = 256
    kept_files: _Positive = 5000
    capture_mib: _Positive = 256
    output_kib: _Positive = 256
    stage_seconds: _Positive = 120
    stage_memory_mib: Annotated[int, Meta(ge=512)] = 2048
    silence_seconds: Annotated[int, Meta(ge=2)] = 15
    restore_seconds: _Positive = 60


class RuleSettings(_Section, frozen=True):
    built_in: bool = True


class Settings(_Section, frozen=True):
    guest: GuestSettings = GuestSettings()
    limits: Limits = Limits()
    rules: RuleSettings = RuleSettings()


class Home(Struct, frozen=True):
    """Where things are. Only `store`, `rules` and `sockets` are open to the service accounts."""

    path: Path
    images: Path

    @classmethod
    def from_environment(cls) -> "Home":
        path = Path(os.environ.get("BLASTCELL_HOME") or "/var/lib/blastcell").resolve()
        return cls(path, Path(os.environ.get("BLASTCELL_IMAGES") or path / "images").resolve())

    @property
    def store(self) -> Path:
        return self.path / "store"

    @property
    def rules(self) -> Path:
        return self.path / "rules"

    @property
    def sockets(self) -> Path:
        return self.path / "sockets"

    def load_settings(self) -> Settings:
        file = self.path / "settings.toml"
        return read_toml(file, Settings) if file.exists() else Settings()
