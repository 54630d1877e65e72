"""Splitting a text into the sentences that the model reads."""

import re
import unicodedata
from collections.abc import Iterator

_ADDRESS = re.compile(r"<?(?:https?://|www\.|mailto:|cid:)\S+|\S{0,64}@[\w.-]+>?|[!-~]{40,}")
_QUOTING = re.compile(r"^[> \t]+", re.MULTILINE)
_ENDING = re.compile(r"(?<=[.!?\u061f])\s+|(?<=[\u3002\uff01\uff1f])")
_MARKS = ".!?:\u3002"
_WRAPPED_FROM = 55  # A line of this many characters may have been broken by the mail program.
_WRAPPED_TO = 100
_FEWEST_LETTERS = 8
_LONGEST = 240  # characters
_OVERLAP = 80


def _continues(previous: str, line: str) -> bool:
    """Tell whether a line carries on the sentence of the line before it."""
    if not previous or not line or previous[-1] in _MARKS:
        return False
    is_a_greeting = previous.endswith(",") and len(previous) < _WRAPPED_FROM // 2
    return not is_a_greeting and (line[0].islower() or _WRAPPED_FROM <= len(previous) <= _WRAPPED_TO)


def _unwrapped(text: str) -> list[str]:
    blocks: list[list[str]] = []
    previous = ""
    for line in map(str.strip, _QUOTING.sub("", text).split("\n")):
        if not _continues(previous, line):
            blocks.append([])
        blocks[-1].append(line)
        previous = line
    return [" ".join(block) for block in blocks]


def _windows(sentence: str) -> Iterator[str]:
    """Cut a long sentence into pieces that overlap, so that a request cannot be drowned in other words."""
    for start in range(0, max(len(sentence) - _OVERLAP, 1), _LONGEST - _OVERLAP):
        yield sentence[start : start + _LONGEST].strip()


def _has_words(sentence: str) -> bool:
    """Tell whether a sentence is long enough to ask for anything. A Chinese character counts as two letters."""
    widths = (2 if unicodedata.east_asian_width(one) == "W" else 1 for one in sentence if one.isalpha())
    return sum(widths) >= _FEWEST_LETTERS


def sentences(text: str) -> Iterator[str]:
    """Yield the sentences of a text, without addresses and invisible characters."""
    visible = "".join(one for one in unicodedata.normalize("NFKC", text) if unicodedata.category(one) != "Cf")
    for block in _unwrapped(visible):
        for sentence in _ENDING.split(" ".join(_ADDRESS.sub(" ", block).split())):
            yield from filter(_has_words, _windows(sentence))
