"""The names and tactics of ATT&CK's techniques, which ship with the rules."""

from functools import cache

from msgspec import Struct

from blastcell.config.packages import package_folder

# In ATT&CK's order. Reconnaissance and resource development happen before a sample reaches a host.
TACTICS = (
    *("initial-access", "execution", "persistence", "privilege-escalation", "stealth", "defense-impairment"),
    *("credential-access", "discovery", "lateral-movement", "collection", "command-and-control", "exfiltration"),
    "impact",
)


class Technique(Struct, frozen=True):
    name: str
    tactics: tuple[str, ...]


@cache
def techniques() -> dict[str, Technique]:
    """Return ATT&CK's techniques by id."""
    lines = (package_folder("blastcell.rules") / "attack.tsv").read_text().splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {key: Technique(name, tuple(tactics.replace(",", " ").split())) for key, name, tactics in rows}


def technique_name(key: str) -> str:
    """Return a technique's name, after its parent's if it has one. An unknown id gives an empty string."""
    parts = dict.fromkeys((key.partition(".")[0], key))
    return ": ".join(techniques()[part].name for part in parts) if key in techniques() else ""
