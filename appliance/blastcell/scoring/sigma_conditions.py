"""Sigma rules, once pySigma has parsed them, and matching them against events."""

import ipaddress
import re
from functools import cache
from typing import Literal

from msgspec import Struct

from blastcell.model.rules import Rule
from blastcell.scoring._sigma_events import Record

_pattern = cache(re.compile)


class Condition(Struct, frozen=True, omit_defaults=True):
    """A Sigma condition. `match`, `network` and `exists` test a field, or any field if none is named.

    `and`, `or` and `not` combine the conditions in `parts`.
    """

    kind: Literal["and", "or", "not", "match", "network", "exists"]
    parts: tuple["Condition", ...] = ()
    field: str = ""
    value: str = ""

    def holds(self, record: Record) -> bool:
        if self.kind in ("and", "or", "not"):
            results = (part.holds(record) for part in self.parts)
            return all(results) if self.kind == "and" else any(results) == (self.kind == "or")
        values = record.get(self.field, ()) if self.field else [one for many in record.values() for one in many]
        if self.kind == "network":
            return any(_is_in(value, self.value) for value in values)
        return bool(values) if self.kind == "exists" else any(map(_pattern(self.value).search, values))


class SigmaRule(Struct, frozen=True):
    rule: Rule
    category: str  # a key of FIELDS
    condition: Condition


def _is_in(address: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(address) in ipaddress.ip_network(network)
    except ValueError:
        return False
