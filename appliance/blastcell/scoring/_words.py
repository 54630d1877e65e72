"""Telling words that a script uses from those that it searches for or speaks of, for rules with `words = "used"`."""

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
    """Without its comments, and without what it searches for."""
    return _ONLY_MENTIONS.sub(b" ", text)


class Words:
    """The texts that have been scanned. An interpreter's memory holds their words again, out of their context."""

    def __init__(self) -> None:
        self._texts: list[bytes] = []

    def take(self, data: bytes) -> bool:
        """Whether it is a text."""
        is_text = len(data) <= _MAX_TEXT_BYTES and b"\0" not in data
        if is_text:
            self._texts = [*self._texts[1 - _MAX_TEXTS :], data]
        return is_text

    def were_judged(self, match: Any) -> bool:
        """Whether a match in memory has only words that one of the texts has too."""
        if not must_be_used(match):
            return False
        words = {instance.matched_data for string in match.strings for instance in string.instances[:100]}
        return all(any(word in text for text in self._texts) for word in words)
