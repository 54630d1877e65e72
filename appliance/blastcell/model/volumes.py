"""Telling the volumes of a split archive by their names. web/static/upload.js has the same pattern."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

Scheme = Literal["cut", "zip", "rar"]
_SUFFIXES: dict[Scheme, str] = {
    "cut": r"(?:\.(?:7z|zip|rar|tar|t?gz|t?bz2|t?xz|zst|iso|wim|cab))\.(?:\d{2,4}|(?:part-?)?a[a-z])",
    "zip": r"\.(?:z\d{2,3}|zip)",
    "rar": r"\.(?:part\d{1,4}\.rar|r\d\d|rar)",
}
_UNNUMBERED = (".zip", ".rar")


class Volume(NamedTuple):
    name: str
    scheme: Scheme
    stem: str
    suffix: str


def _as_volume(name: str) -> Volume | None:
    for scheme, suffix in _SUFFIXES.items():
        if found := re.fullmatch(f"(.+?)({suffix})", name, re.IGNORECASE | re.ASCII):
            return Volume(name, scheme, found[1], found[2].lower())
    return None


def is_numbered_volume(name: str) -> bool:
    """Tell whether the name alone shows that the archive has other volumes."""
    volume = _as_volume(name)
    return volume is not None and volume.suffix not in _UNNUMBERED


def _order(volume: Volume) -> tuple[int, str]:
    return 0 if volume.suffix in _UNNUMBERED else len(volume.suffix), volume.suffix


def volume_sets(names: Iterable[str]) -> list[list[Volume]]:
    """Group names into split archives. Each group begins with the volume that a program would open."""
    sets = defaultdict[tuple[str, str], list[Volume]](list)
    for volume in filter(None, map(_as_volume, dict.fromkeys(names))):
        sets[volume.scheme, volume.stem].append(volume)
    return [sorted(volumes, key=_order) for volumes in sets.values() if len(volumes) > 1]


def fellow_volumes(name: str, others: Iterable[str]) -> list[str]:
    """Return those of `others` that are volumes of the same archive as `name`."""
    for volumes in volume_sets((name, *others)):
        names = [volume.name for volume in volumes]
        if name in names:
            return [other for other in names if other != name]
    return []
