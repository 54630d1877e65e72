"""Changing the analyst's own rule sets."""

import re
import shutil
from collections.abc import Sequence

from blastcell.config.settings import Home
from blastcell.evidence.durable import write_whole
from blastcell.evidence.locks import locked
from blastcell.model.display import one_line
from blastcell.model.errors import BadInputError, NotFoundError
from blastcell.model.rules import BUILT_IN, RuleFile, suffix_for
from blastcell.rule_sets import policy

LOCAL = "local"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

_SUFFIXES = re.compile(r"(\.(yara?|rules?|ya?ml|py|txt|zip|7z|rar|tar|t?gz|t?bz2|t?xz|zst))+\Z", re.IGNORECASE)


def _without_suffixes(file_name: str) -> str:
    return _SUFFIXES.sub("", file_name)


def set_name(given: str, file_name: str) -> str:
    """Return the name of a new set: the given one, or else one made from the imported file's name."""
    name = given or re.sub(r"[^A-Za-z0-9_.-]+", "-", _without_suffixes(file_name)).strip("-_.")[:64] or "rules"
    if not _NAME.fullmatch(name) or name in (BUILT_IN, LOCAL):
        rule = f"Give one of up to 64 letters, digits or . _ -, other than {BUILT_IN} and {LOCAL}."
        raise BadInputError(f"{one_line(name, 80)} cannot be the name of a set. {rule}")
    return name


def install_set(home: Home, name: str, files: Sequence[RuleFile]) -> None:
    """Write a rule set, replacing any set of that name. The files' paths must already be safe."""
    with locked(home.rules):
        new = home.rules / ".new"
        old = home.rules / ".old"
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)
        for file in files:
            (new / file.path).parent.mkdir(parents=True, exist_ok=True)
            (new / file.path).write_text(file.text, "utf-8")
        if (home.rules / name).exists():
            (home.rules / name).rename(old)
        new.rename(home.rules / name)
        shutil.rmtree(old, ignore_errors=True)


def remove_set(home: Home, name: str) -> None:
    """Remove an imported set and its policy. Raise NotFoundError if there is no such set."""
    with locked(home.rules):
        if not _NAME.fullmatch(name) or not (home.rules / name).is_dir():
            raise NotFoundError(f"There is no imported set named {one_line(name, 80)}.")
        shutil.rmtree(home.rules / name)
    policy.set_level(home, name, None)
    policy.switch(home, "set", name, on=True)
    policy.forget_rules(home, name, remaining=())


def local_file_name(given: str, text: str) -> str:
    """Return the file name under which rules that were typed in are saved."""
    name = _without_suffixes(given.strip())
    if not _NAME.fullmatch(name):
        raise BadInputError("Give the file a name of up to 64 letters, digits or . _ -.")
    return name + suffix_for(text)


def write_rule_file(home: Home, file: RuleFile) -> None:
    """Write a rule file into its set, or remove the file if it has no text. Its path must already be safe."""
    path = home.rules / file.path if file.set == LOCAL else home.rules / file.set / file.path
    with locked(home.rules):
        if file.text:
            write_whole(path, file.text.encode())
        else:
            path.unlink(missing_ok=True)
