"""Telling strings that a script uses from those it only mentions, for rules with `words = "used"`."""

import re
from typing import Any

_MAX_TEXT_BYTES = 1 << 20
_MAX_TEXTS = 64
_ARGUMENTS = rb"""(?:'[^'\n]*'|"[^"\n]*"|\\\n|[^'"|;&\n`)])*"""
# A search ends with its command. The whole of a comment's line is passed over.
_ONLY_MENTIONS = re.compile(
    rb"^[ \t]*(?:#(?!!)|//)[^\n]*"
    rb"|(?<![\w./-])(?:z?[efp]?grep|rg|pidof|locate)[ \t]" + _ARGUMENTS +
    rb"|\bre\.(?:compile|search|match|findall|finditer)\(" + _ARGUMENTS +
    rb"""|(?:'[^'\n]*'|"[^"\n]*")[ \t]+(?:not[ \t]+)?in[ \t]""",
    re.MULTILINE,
)  # fmt: skip


def must_be_used(match: Any) -> bool:
    return bool(match.meta.get("words") == "used")


def only_used(text: bytes) -> bytes:
    """Return a script without its comments and its search patterns."""
    return _ONLY_MENTIONS.sub(b" ", text)


class ScannedTexts:
    """The texts that were scanned. An interpreter's memory repeats their strings without the context."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []

    def take(self, data: bytes) -> bool:
        """Remember the data if it is text, and tell whether it is."""
        is_text = len(data) <= _MAX_TEXT_BYTES and b"\0" not in data
        if is_text:
            self._texts = [*self._texts[1 - _MAX_TEXTS :], data]
        return is_text

    def were_judged(self, match: Any) -> bool:
        """Tell whether a match in memory has only strings that were already judged in one of the texts."""
        if not must_be_used(match):
            return False
        strings = {instance.matched_data for found in match.strings for instance in found.instances[:100]}
        return all(any(string in text for text in self._texts) for string in strings)
