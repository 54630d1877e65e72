"""The admins' policy on rules: which are switched off, their severities, and their suppressions."""

import time
from collections.abc import Callable, Collection

import msgspec
from msgspec.structs import replace

from blastcell.config.settings import Home
from blastcell.evidence.durable import write_whole
from blastcell.evidence.locks import locked
from blastcell.model.errors import ApplianceError, ConflictError
from blastcell.model.policy.suppressions import Suppression
from blastcell.model.results.report import Severity
from blastcell.model.rules import Policy, Switched, set_of

MAX_EXCEPTIONS = 2000


def read_policy(home: Home) -> Policy:
    """Read the policy, without the suppressions that have expired."""
    try:
        stored = msgspec.json.decode((home.rules / "policy.json").read_bytes(), type=Policy)
    except FileNotFoundError:
        return Policy()
    except msgspec.DecodeError as error:
        raise ApplianceError(
            f"{home.rules / 'policy.json'} is damaged: {error}. Correct or delete the file."
        ) from error
    return replace(stored, exceptions=tuple(one for one in stored.exceptions if one.expires_at > time.time()))


def _change(home: Home, change: Callable[[Policy], Policy]) -> None:
    with locked(home.rules):
        write_whole(home.rules / "policy.json", msgspec.json.encode(change(read_policy(home))))


def _with_off(policy: Policy, name: str, kinds: set[Switched]) -> Policy:
    off = {*policy.off} | {name} if kinds else {*policy.off} - {name}
    only = {other: kind for other, kind in policy.off_only.items() if other != name}
    if len(kinds) == 1:
        (only[name],) = kinds
    return replace(policy, off=tuple(sorted(off)), off_only=only)


def switch(home: Home, kind: Switched, name: str, *, on: bool, has_namesake: bool = False) -> None:
    """Switch a rule or a whole set on or off. `has_namesake` says that both a rule and a set have that name."""
    other: Switched = "set" if kind == "rule" else "rule"

    def change(policy: Policy) -> Policy:
        kinds = set() if on else {kind}
        if policy.has_off(other, name) and (has_namesake or name in policy.off_only):
            kinds.add(other)
        return _with_off(policy, name, kinds)

    _change(home, change)


def forget_rules(home: Home, set_name: str, remaining: Collection[str]) -> None:
    """Drop the switches and suppressions of a set's deleted rules, so that none applies if the rules come back."""

    def is_gone(rule: str) -> bool:
        return set_of(rule) == set_name and rule not in remaining

    def change(policy: Policy) -> Policy:
        for rule in filter(is_gone, policy.off):
            policy = _with_off(policy, rule, set())
        return replace(policy, exceptions=tuple(one for one in policy.exceptions if not is_gone(one.rule)))

    _change(home, change)


def set_level(home: Home, name: str, level: Severity | None) -> None:
    """Give every rule of a set one severity. With None, each rule has its own again."""

    def change(policy: Policy) -> Policy:
        return replace(policy, levels={key: kept for key, kept in {**policy.levels, name: level}.items() if kept})

    _change(home, change)


def add_suppression(home: Home, suppression: Suppression) -> None:
    """Add a suppression, which applies to whatever is judged from now on."""

    def change(policy: Policy) -> Policy:
        if len(policy.exceptions) >= MAX_EXCEPTIONS:
            raise ConflictError(f"There are {MAX_EXCEPTIONS:,} exceptions. Withdraw some, or correct their rules.")
        return replace(policy, exceptions=(*policy.exceptions, suppression))

    _change(home, change)


def withdraw_suppression(home: Home, suppression: Suppression) -> None:
    """Remove a suppression. Reports that it has changed stay as they are until they are rescored."""
    _change(home, lambda old: replace(old, exceptions=tuple(one for one in old.exceptions if one.id != suppression.id)))
