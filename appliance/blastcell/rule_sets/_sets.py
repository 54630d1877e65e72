"""Changing the analyst's own rule sets, and the policy on which rules count and for how much."""

import re
import shutil
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from blastcell.config._settings import Home
from blastcell.evidence._durable import write_whole
from blastcell.evidence._locks import locked
from blastcell.model._display import one_line
from blastcell.model._errors import ApplianceError, BadInputError, NotFoundError
from blastcell.model._report import Severity
from blastcell.model._rules import BUILT_IN, Policy, RuleFile

LOCAL = "local"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


def set_name(given: str, file_name: str) -> str:
    """The name that was given, or else one made from the name of what is imported."""
    name = given or re.sub(r"[^A-Za-z0-9_-]+", "-", file_name.lstrip(".").partition(".")[0]).strip("-_")[:64] or "rules"
    if not _NAME.fullmatch(name) or name in (BUILT_IN, LOCAL):
        rule = f"Give one of up to 64 letters, digits or . _ -, other than {BUILT_IN} and {LOCAL}."
        raise BadInputError(f"{one_line(name, 80)} cannot be the name of a set. {rule}")
    return name


def install_set(home: Home, name: str, files: Sequence[RuleFile]) -> None:
    """It replaces any set of that name. The files' paths must already be safe."""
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
    """Raises NotFoundError unless it is an imported set."""
    with locked(home.rules):
        if not _NAME.fullmatch(name) or not (home.rules / name).is_dir():
            raise NotFoundError(f"There is no imported set named {one_line(name, 80)}.")
        shutil.rmtree(home.rules / name)
    set_level(home, name, None)
    switch(home, name, on=True)


def read_policy(home: Home) -> Policy:
    try:
        return msgspec.json.decode((home.rules / "policy.json").read_bytes(), type=Policy)
    except FileNotFoundError:
        return Policy()
    except msgspec.DecodeError as error:
        raise ApplianceError(f"{home.rules / 'policy.json'} is damaged: {error}. Mend it or delete it.") from error


def _change_policy(home: Home, change: Callable[[Policy], Policy]) -> None:
    with locked(home.rules):
        write_whole(home.rules / "policy.json", msgspec.json.encode(change(read_policy(home))))


def switch(home: Home, rule_or_set: str, *, on: bool) -> None:
    """Switch a rule, by its id, or a whole set on or off."""
    off = set() if on else {rule_or_set}
    _change_policy(home, lambda policy: replace(policy, off=tuple(sorted({*policy.off} - {rule_or_set} | off))))


def set_level(home: Home, name: str, level: Severity | None) -> None:
    """None goes back to each rule's own severity."""

    def change(policy: Policy) -> Policy:
        return replace(policy, levels={key: kept for key, kept in {**policy.levels, name: level}.items() if kept})

    _change_policy(home, change)
