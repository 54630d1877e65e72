"""Telling whether a package's name imitates that of a popular one."""

import re
from functools import lru_cache
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import OSA

from blastcell.config.packages import package_folder
from blastcell.config.text import decode_text

_WORTH_IMITATING = 3000  # The names further down a list are only known to be real.
_SHORTEST_FOR_A_SLIP = 6
_SHORTEST_FOR_A_SWAP = 4
_LOOKALIKES = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"), ("i", "l"), ("5", "s"))
_FOLDER = "popular"


def _canonical(ecosystem: str, name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower()) if ecosystem == "pypi" else name.lower()


def _look_of(name: str) -> str:
    """Reduce a name to how it looks at a glance: without separators, and with lookalike letters as one."""
    for written, read in _LOOKALIKES:
        name = name.replace(written, read)
    return re.sub(r"[^a-z0-9]", "", name)


def _words_of(name: str) -> str:
    return " ".join(sorted(re.split(r"[-_.]", name)))


@lru_cache(4)
def _listed(ecosystem: str, path: Path, changed_at: int) -> list[str]:
    """Read a list of names. It may be saved as a spreadsheet's first column."""
    lines = (line.strip() for line in decode_text(path.read_bytes()).splitlines())
    return [_canonical(ecosystem, re.split(r"[,;\s]", line)[0].strip('"')) for line in lines if line and line[0] != "#"]


def popular_names(ecosystem: str, rules_folder: Path | None) -> list[str]:
    """Return a registry's popular names, the most used first. The admin's list takes the place of the shipped one."""
    folders = (folder for folder in (rules_folder, package_folder("blastcell.rules")) if folder)
    path = next(path for folder in folders if (path := folder / _FOLDER / f"{ecosystem}.txt").is_file())
    return _listed(ecosystem, path, path.stat().st_mtime_ns)


def _is_a_slip(name: str, popular: str) -> bool:
    """Tell whether two names that are one edit apart differ as a typing slip does, and not by a version or a suffix."""
    if re.sub(r"\d", "", name) == re.sub(r"\d", "", popular) or name.partition("/")[0] == popular.partition("/")[0]:
        return False
    is_a_swap = sorted(name) == sorted(popular)
    return len(popular) >= (_SHORTEST_FOR_A_SWAP if is_a_swap else _SHORTEST_FOR_A_SLIP)


def imitated_by(ecosystem: str, name: str, listed: list[str]) -> str | None:
    """Return the popular name that this one imitates, if any."""
    name = _canonical(ecosystem, name)
    if name in listed:
        return None
    targets = listed[:_WORTH_IMITATING]
    look = _look_of(name)
    words = _words_of(name)
    for popular in targets:
        if len(popular) >= _SHORTEST_FOR_A_SWAP and (_look_of(popular) == look or _words_of(popular) == words):
            return popular
    near = process.extract(name, targets, scorer=OSA.distance, score_cutoff=1)
    return next((popular for popular, _, _ in near if _is_a_slip(name, popular)), None)
