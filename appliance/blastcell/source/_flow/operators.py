"""Operators. Comparing a fact about the machine with a constant gives the checks that make it true or false."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from blastcell.model.code import Check, Operator
from blastcell.source._flow import probes
from blastcell.source._flow.folding import as_path, fold, formatted, number_of
from blastcell.source._flow.values import Probe, Value, concatenated, either, mixed, of_items, of_number, origins_of

_MAX_VALUE = 200
_OPPOSITE: dict[Operator, Operator] = {"==": "!=", "<": ">=", ">": "<=", "contains": "lacks", "set": "unset"}
_OPPOSITE |= {second: first for first, second in _OPPOSITE.items()}
_MIRRORED: dict[str, Operator] = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_ON_NUMBERS: dict[str, Callable[[int, int], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "<<": lambda left, right: left << min(right, 64),
    ">>": operator.rshift,
    "**": lambda left, right: left ** min(abs(right), 64),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PATTERN_SIGNS = re.compile(r"^\(\?\w+\)|[\^$*\\()]|\.\*|\|.*")


def checks_for(value: Value, *, truth: bool) -> tuple[Check, ...]:
    """Return checks that are enough to make a value true, or false."""
    if value.if_true or value.if_false or value.probe is None:
        return value.if_true if truth else value.if_false
    return (Check(*value.probe, "set" if truth else "unset"),)


def negated(value: Value) -> Value:
    return Value(if_true=checks_for(value, truth=False), if_false=checks_for(value, truth=True))


def _tested(probe: Probe, comparison: Operator, constant: str) -> Value:
    if constant == "" and comparison in ("==", "!="):
        comparison = "unset" if comparison == "==" else "set"
    check = Check(*probe, comparison, constant[:_MAX_VALUE])
    return Value(if_true=(check,), if_false=(Check(*probe, _OPPOSITE[comparison], check.value),))


def _compared(comparison: Operator, left: Value, right: Value) -> Value:
    if right.probe and not left.probe:
        return _compared(_MIRRORED[comparison], right, left)
    if left.probe and left.probe.subject == "main":
        return _tested(left.probe, comparison, "main")
    if left.probe and right.is_constant and right.items is None:
        is_a_pattern = comparison == "==" and "*" in right.text
        return matching(left, right) if is_a_pattern else _tested(left.probe, comparison, right.text)
    if not (left.if_true or left.if_false) or not right.is_constant:
        return Value()
    # A flag that was set under a condition, or the position at which something was found.
    means_false = right.text in ("0", "-1", "", "false", "no")
    holds_if_true = (comparison in ("!=", ">", ">=")) == means_false
    flag = Value(if_true=left.if_true, if_false=left.if_false)
    return flag if holds_if_true else negated(flag)


def matching(subject: Value, pattern: Value) -> Value:
    """Return whether a value has a text in it, matches a pattern, or is among a list's items."""
    pattern = pattern.items[0] if pattern.items else pattern
    if not (subject.probe and pattern.is_constant):
        return _compared("==", subject, pattern)
    is_for_a_number = subject.probe.subject in ("date", "processors", "random") and number_of(pattern) is not None
    return _tested(subject.probe, "==" if is_for_a_number else "contains", _PATTERN_SIGNS.sub("", pattern.text))


def _contained(item: Value, collection: Value) -> Value:
    if collection.api == "ENV" and item.is_constant:
        return probes.variable(item.text)
    if collection.items and item.probe:
        return _compared("==", item, collection.items[0])
    return matching(collection, item) if collection.probe else Value()


def _calculated(sign: str, left: Value, right: Value) -> Value | None:
    first = number_of(left) if sign != "+" else left.number
    second = number_of(right) if sign != "+" else right.number
    if first is None or second is None or sign not in _ON_NUMBERS:
        return None
    if not (first.is_integer() and second.is_integer()):
        return None
    try:
        return Value(origins=origins_of((left, right)), number=float(_ON_NUMBERS[sign](int(first), int(second))))
    except (ArithmeticError, ValueError):
        return None


def _scaled(sign: str, left: Value, right: Value) -> Value:
    """Do arithmetic on a probed value. A change of unit keeps the probe, and a difference between dates does not."""
    probed, other = (left, right) if left.probe else (right, left)
    result = mixed((left, right))
    amount = number_of(other)
    if probed.probe is None or amount is None:
        return result
    if probed.probe.subject == "random" and sign in ("*", "%"):
        return replace(result, probe=Probe("random", f"0 {amount:g}"))
    if probed.probe == Probe("date", "%_m") and sign == "+":
        return replace(result, probe=Probe("date", "%m"))
    return result if probed.probe == probes.NOW and sign in "+-%" else replace(result, probe=probed.probe)


def _binary(sign: str, left: Value, right: Value) -> Value:
    if not (left.probe or right.probe or left.if_true or left.if_false) and (result := _calculated(sign, left, right)):
        return result
    if sign in _MIRRORED:
        return _compared(_MIRRORED[_MIRRORED[sign]], left, right)
    if sign in ("in", "not in", "=~", "!~"):
        found = _contained(left, right) if sign.endswith("in") else matching(left, right)
        return found if sign in ("in", "=~") else negated(found)
    if sign == "+" and left.items is not None and right.items is not None:
        return (
            of_items(left.items + right.items) if len(left.items) + len(right.items) < 100_000 else mixed((left, right))
        )
    if sign == "+" and (left.texts or right.texts):
        return concatenated((left, right))
    if sign == "/" and (left.texts or right.texts):
        return as_path((left, right))
    if sign == "%" and left.texts:
        return formatted((left, right)) or mixed((left, right))
    return _scaled(sign, left, right)


def apply(sign: str, operands: Sequence[Value]) -> Value:
    """Return the result of an operator."""
    if not operands:
        return of_number(1) if sign == "status" else Value()
    first = operands[0]
    match sign:
        case "concat":
            return concatenated(operands)
        case "not":
            return negated(first)
        case "either":
            return either(operands[-1], first)
        case "output":
            return replace(first, texts=tuple(text.rstrip("\n") for text in first.texts), if_true=(), if_false=())
        case "status":  # A shell takes 0 for success.
            return of_number(first.text == "0")
        case "matches":
            return matching(first, operands[1]) if "*" in operands[1].text else _compared("==", first, operands[1])
        case "slice":
            return fold("slice", operands) or Value(origins=first.origins, probe=first.probe)
    return _binary(sign, *operands) if len(operands) == 2 and sign != "mix" else mixed(operands)
