"""Attributes and elements of values."""

from blastcell.model.code import UNKNOWN_TEXT
from blastcell.source._flow import probes
from blastcell.source._flow.folding import length_of, number_of
from blastcell.source._flow.values import FROM_THE_CALLER, Value, element_of

_MAX_API = 120
_GLOBAL_OBJECTS = ("window", "globalThis", "global", "self", "this", "top", "__builtins__", "builtins", "Kernel")


def _element(owner: Value, position: int) -> Value | None:
    if owner.items is not None:
        return owner.items[position] if -len(owner.items) <= position < len(owner.items) else None
    if owner.texts and owner.is_constant and -len(owner.text) <= position < len(owner.text):
        return Value((owner.text[position],), number=float(ord(owner.text[position])))
    return None


def member_of(owner: Value, key: Value) -> Value:
    """Return an attribute or an element of a value."""
    name = key.text
    if owner.fields is not None and name in owner.fields:
        return owner.fields[name]
    if owner.api == "ENV":
        return probes.variable(name) if key.is_constant else Value(origins=FROM_THE_CALLER | key.origins)
    if owner.api and key.is_constant and not owner.probe:
        if name in ("default", "promises") or len(owner.api) > _MAX_API:
            return owner
        found = probes.outside(name if owner.api in _GLOBAL_OBJECTS else f"{owner.api}.{name[:_MAX_API]}")
        return Value(api=found.api, origins=owner.origins) if owner.origins and not found.probe else found
    if owner.probe:
        return Value(origins=owner.origins, probe=probes.part_of(owner.probe, name))
    if owner.is_namespace or owner.function:
        return owner if name in ("prototype", "default") else Value()
    if (position := number_of(key)) is not None and (element := _element(owner, int(position))):
        return element
    if name in ("length", "Length") and (length := length_of([owner])):
        return length
    if name == UNKNOWN_TEXT or key.number is not None:
        element = element_of(owner)
        return Value(element.texts, element.origins | key.origins, function=element.function, fields=element.fields)
    return Value(origins=owner.origins)
