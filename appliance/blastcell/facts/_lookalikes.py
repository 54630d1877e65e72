"""Names that are made to be mistaken for others."""

import unicodedata
from functools import cache
from itertools import zip_longest

from confusable_homoglyphs import categories, confusables

from blastcell.facts._domains import as_read
from blastcell.model.domains.sites import site_of

_ALIKE = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"), ("i", "l"), ("3", "e"), ("5", "s"), ("-", ""))
_TOGETHER_IN_ONE_WRITING = {"HAN", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "LATIN"}
_SHORTEST_IN_A_NAME = 4
_SHORTEST_FOR_A_TYPO = 6


@cache
def _as_latin(character: str) -> str:
    """Return the Latin character that this one can be mistaken for, by Unicode's table of confusables."""
    if character.isascii():
        return character
    alike = (one["c"] for one in confusables.confusables_data.get(character, ()))
    return next((one.lower() for one in alike if one.isascii() and one.isalnum()), character)


@cache
def skeleton(label: str) -> str:
    """Reduce a label to a form that is the same for all labels that look alike."""
    unaccented = (one for one in unicodedata.normalize("NFKD", as_read(label)) if not unicodedata.combining(one))
    text = "".join(map(_as_latin, unaccented))
    for written, read in _ALIKE:
        text = text.replace(written, read)
    return text


def _is_one_slip_apart(one: str, other: str) -> bool:
    """Tell whether two labels differ by one missing, added or changed letter, or by one swap."""
    same = next((at for at, pair in enumerate(zip_longest(one, other)) if pair[0] != pair[1]), len(one))
    one = one[same:]
    other = other[same:]
    is_swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    return one != other and (one[1:] in (other, other[1:]) or one == other[1:] or is_swapped)


def likeness(host: str, genuine: str) -> str | None:
    """Name the way in which a host imitates a genuine site, or return None if it does not."""
    site = site_of(host)
    label = site.partition(".")[0]
    wanted = genuine.partition(".")[0]
    if site == genuine or "." not in site:
        return None
    if label == wanted:
        return "suffix"
    if skeleton(label) == skeleton(wanted):
        return "homoglyph"
    if f".{genuine}." in f".{host}" or f"-{genuine.replace('.', '-')}-" in f"-{label}-":
        return "prefix"
    words = as_read(label).split("-") if len(wanted) >= _SHORTEST_IN_A_NAME else []
    if any(word != as_read(wanted) and skeleton(word) == skeleton(wanted) for word in words):
        return "homoglyph"
    if len(wanted) >= _SHORTEST_FOR_A_TYPO and _is_one_slip_apart(as_read(label), as_read(wanted)):
        return "typo"
    return "word" if f"-{wanted}-" in f"-{label}-" and words else None


def writing(text: str) -> str:
    """Classify a word's script as `mixed`, as an `imitation` of Latin, or as `plain`."""
    scripts = categories.unique_aliases(text) - {"COMMON", "INHERITED"}
    if len(scripts) > 1 and not scripts <= _TOGETHER_IN_ONE_WRITING:
        return "mixed"
    is_foreign = bool(scripts - {"LATIN"})
    return "imitation" if is_foreign and len(text) > 3 and skeleton(text).isascii() else "plain"
