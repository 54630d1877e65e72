"""Addresses in headers. They are often malformed on purpose, which makes Python's parser give nothing."""

import re
from typing import NamedTuple

ADDRESS = r"[^\s<>()\[\]\",;:@]{1,200}@[\w-]+(?:\.[\w-]+)*"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_QUOTED_OR_COMMENT = re.compile(rf"{_QUOTED}|\([^()]*\)")
_IN_BRACKETS = re.compile(rf"<\s*((?:\"[^\"]*\"@[\w.-]+)|{ADDRESS})\.?\s*>")


class Mailbox(NamedTuple):
    name: str
    address: str


def _masked(value: str) -> str:
    """Blank out a header's quoted text and comments."""
    return _QUOTED_OR_COMMENT.sub(lambda found: " " * len(found[0]), value)


def addresses(value: str) -> list[str]:
    """List the addresses in a header, without those that appear only in display names."""
    found = []
    for one in re.split(r"[,;]", _masked(value)):
        found += _IN_BRACKETS.findall(one)[-1:] or re.findall(ADDRESS, one)[-1:]
    return [address.lower() for address in dict.fromkeys(found)]


def mailbox(value: str) -> Mailbox:
    """Split a header into display name and address. The last address in angle brackets is the real one."""
    masked = _masked(value)
    found = (
        [*_IN_BRACKETS.finditer(masked)] or [*re.finditer(f"({ADDRESS})", masked)] or [*_IN_BRACKETS.finditer(value)]
    )
    if not found:
        return Mailbox(value.strip('" <>'), "")
    name = value[: found[-1].start()] + value[found[-1].end() :]
    return Mailbox(re.sub(r"\\(.)", r"\1", name).strip("\"' ()"), found[-1][1].lower())
