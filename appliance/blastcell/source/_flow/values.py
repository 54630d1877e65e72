"""What is known of a value without running the program: its possible texts, where it came from, and what it tests."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Literal, NamedTuple

from blastcell.model.code import UNKNOWN_TEXT, Check, Subject

if TYPE_CHECKING:
    from blastcell.source._flow.scopes import Closure

MAX_TEXT = 4 << 20
_MAX_TEXTS = 8
_MAX_ORIGINS = 24
_SHORTEST_BLOB = 60
_BLOB = re.compile(r"[\w+/=\n-]{60,}\Z|[^ ]*[\x00-\x08\x80-\x9f]")
_WORTH_KEEPING = re.compile(r"://|~|/\.")


class Origin(NamedTuple):
    """Where a part of a value came from. `detail` is the secret's path, or the URL."""

    kind: Literal["secret", "network", "url", "blob", "decoded", "caller", "file"]
    detail: str = ""


class Probe(NamedTuple):
    """The fact about the machine that a value was read from. `name` is as in a Check."""

    subject: Subject
    name: str = ""


FROM_THE_CALLER = frozenset({Origin("caller")})
_FROM_A_BLOB = frozenset({Origin("blob")})


@dataclass(slots=True, eq=False)
class Value:
    """A value. Bytes are held as Latin-1 text. `api` is the dotted name of something from outside the program.

    `if_true` and `if_false` have checks that are enough to make it true, or false.
    """

    texts: tuple[str, ...] = ()
    origins: frozenset[Origin] = frozenset()
    number: float | None = None
    items: list["Value"] | None = None
    fields: dict[str, "Value"] | None = None
    function: "Closure | None" = None
    api: str = ""
    probe: Probe | None = None
    if_true: tuple[Check, ...] = ()
    if_false: tuple[Check, ...] = ()
    is_namespace: bool = False  # It is a module, a class or an instance, whose fields do not taint each other.

    @property
    def text(self) -> str:
        """Return the likeliest text, in which UNKNOWN_TEXT stands for whatever is not known."""
        if self.texts:
            return self.texts[0]
        if self.number is None:
            return UNKNOWN_TEXT
        return str(int(self.number)) if self.number.is_integer() else str(self.number)

    @property
    def is_constant(self) -> bool:
        if self.items is not None:
            return all(item.is_constant for item in self.items)
        return UNKNOWN_TEXT not in self.text

    def details(self, kind: str) -> list[str]:
        """List the details of the value's origins of one kind."""
        return sorted(origin.detail for origin in self.origins if origin.kind == kind)


UNKNOWN = Value()


def of_text(text: str, origins: frozenset[Origin] = frozenset()) -> Value:
    """Make a value of a text. A long one that is no prose is noted as a blob, which may be encoded code."""
    if len(text) >= _SHORTEST_BLOB and _BLOB.match(text[: 4 * _SHORTEST_BLOB]):
        origins |= _FROM_A_BLOB
    return Value((text,) if len(text) <= MAX_TEXT else (), origins)


def of_number(number: float) -> Value:
    return Value(number=float(number))


def of_items(items: list[Value]) -> Value:
    is_a_blob = len(items) >= _SHORTEST_BLOB and items[0].number is not None
    return Value(items=items, origins=origins_of(items) | _FROM_A_BLOB if is_a_blob else origins_of(items))


def origins_of(values: Iterable[Value]) -> frozenset[Origin]:
    """Return the origins of all these values. Of too many, secrets are kept first."""
    found: frozenset[Origin] = frozenset()
    for value in values:
        if value.origins:
            found = found | value.origins if found else value.origins
    if len(found) <= _MAX_ORIGINS:
        return found
    by_kind = [sorted(one for one in found if one.kind == kind) for kind in {one.kind for one in found}]
    return frozenset(one for alike in by_kind for one in alike[: _MAX_ORIGINS // 4])


def mixed(values: Iterable[Value]) -> Value:
    """Return an unknown value that is made of these."""
    return Value(origins=origins_of(values))


def with_origins(value: Value, origins: Iterable[Origin]) -> Value:
    return replace(value, origins=value.origins.union(origins))


def _few(texts: Iterable[str]) -> tuple[str, ...]:
    """Keep the first text and a few others, of which URLs and private paths go first."""
    first, *others = dict.fromkeys(texts)
    if len(others) >= _MAX_TEXTS:
        others.sort(key=lambda text: not _WORTH_KEEPING.search(text, 0, 200))
    return (first, *others[: _MAX_TEXTS - 1])


def concatenated(parts: Sequence[Value], separator: str = "") -> Value:
    if len(parts) == 1:
        return parts[0]
    if all(len(part.texts) <= 1 for part in parts):
        pieces = [part.text for part in parts]
        is_too_long = sum(map(len, pieces)) + len(separator) * len(pieces) > MAX_TEXT
        texts: tuple[str, ...] = (UNKNOWN_TEXT if is_too_long else separator.join(pieces),)
    else:
        texts = parts[0].texts or (parts[0].text,)
        for part in parts[1:]:
            pairs = product(texts, part.texts or (part.text,))
            texts = _few(separator.join(pair) if sum(map(len, pair)) < MAX_TEXT else UNKNOWN_TEXT for pair in pairs)
    probes = [part.probe for part in parts if part.probe]
    is_only_a_probe = len(probes) == 1 and len(texts[0]) <= 2  # as in "x$USER"
    return Value(texts, origins_of(parts), probe=probes[0] if is_only_a_probe else None)


def either(first: Value, second: Value) -> Value:
    """Return a value that may be either of two. Where only one thing can be kept, it is the first's."""
    if first is second:
        return first
    texts = (*(first.texts or (first.text,)), *(second.texts or (second.text,))) if first.texts or second.texts else ()
    return Value(
        texts=_few(texts) if texts else (),
        origins=origins_of((first, second)),
        number=first.number if first.number == second.number else None,
        items=first.items or second.items,
        fields=second.fields if first.fields is None else first.fields,
        function=first.function or second.function,
        api=first.api or second.api,
        probe=first.probe or second.probe,
        if_true=first.if_true or second.if_true,
        if_false=first.if_false or second.if_false,
        is_namespace=first.is_namespace or second.is_namespace,
    )


def any_of(values: Sequence[Value]) -> Value:
    """Return a value that may be any of these."""
    if not values:
        return UNKNOWN
    result = values[0]
    for value in values[1 : 25 * _MAX_TEXTS]:
        result = either(result, value)
    return with_origins(result, origins_of(values)) if len(values) > 1 else result


def element_of(collection: Value) -> Value:
    """Return what any one element of a collection may be."""
    if collection.items:
        return any_of(collection.items)
    if collection.fields and not collection.is_namespace:
        return any_of(list(collection.fields.values()))
    texts = collection.texts if "/" in collection.text else ()  # Listing a folder gives paths beneath it.
    return Value(texts, collection.origins, probe=collection.probe)


def texts_in(values: Iterable[Value], depth: int = 2) -> list[str]:
    """List the possible texts of some values, and of what they hold."""
    found: list[str] = []
    for value in values:
        found += value.texts
        if depth and not value.is_namespace and (held := value.items or value.fields):
            found += texts_in(list(held.values() if isinstance(held, dict) else held)[:50], depth - 1)
    return found
