"""Reading Sigma rules with pySigma."""

import fnmatch
import glob
import posixpath
import re
from typing import Any

from sigma import conditions, types
from sigma.collection import SigmaCollection
from sigma.rule import SigmaRule as ParsedRule

from blastcell.config._attack import TACTICS
from blastcell.model._display import one_line
from blastcell.model._report import SEVERITIES
from blastcell.model._rules import Rule, RuleFile
from blastcell.scoring._sigma_conditions import FIELDS, Category, Condition, SigmaRule

_WILDCARDS = {types.SpecialChars.WILDCARD_MULTI: "*", types.SpecialChars.WILDCARD_SINGLE: "?"}
_FLAGS = {"IGNORECASE": "i", "MULTILINE": "m", "DOTALL": "s"}


def _test(field: str, value: Any) -> Condition:
    match value:
        case types.SigmaExpansion():
            return Condition("or", tuple(_test(field, one) for one in value.values))
        case types.SigmaString() if not value.contains_placeholder():
            pattern = "".join(glob.escape(part) if isinstance(part, str) else _WILDCARDS[part] for part in value.s)  # type: ignore[index]
            case = "" if isinstance(value, types.SigmaCasedString) else "(?i)"
            regex = case + r"\A" + fnmatch.translate(pattern if field else f"*{pattern}*")
        case types.SigmaRegularExpression():
            regex = "".join(f"(?{_FLAGS[flag.name]})" for flag in value.flags) + value.regexp.to_plain_regex()
        case types.SigmaNumber() | types.SigmaBool():
            regex = rf"(?i)\A{re.escape(str(value))}\Z"
        case types.SigmaCIDRExpression():
            return Condition("network", (), field, str(value.network))
        case types.SigmaExists() if value:
            return Condition("exists", (), field)
        case types.SigmaExists() | types.SigmaNull():
            return Condition("not", (Condition("exists", (), field),))
        case _:
            raise ValueError(f"the test on {field} is of a kind that is not supported")
    return Condition("match", (), field, re.compile(regex).pattern)


def _condition(node: Any, category: Category) -> Condition:
    if isinstance(node, conditions.ConditionValueExpression):
        return _test("", node.value)
    if isinstance(node, conditions.ConditionFieldEqualsValueExpression):
        if node.field not in FIELDS[category]:
            raise ValueError(f"Blastcell's events have no field {node.field}")
        return _test(node.field, node.value)
    parts = tuple(_condition(part, category) for part in node.args)
    if isinstance(node, conditions.ConditionNOT):
        return Condition("not", parts)
    return Condition("and" if isinstance(node, conditions.ConditionAND) else "or", parts)


def _convert(file: RuleFile, name: str, parsed: ParsedRule) -> SigmaRule:
    product = (parsed.logsource.product or "linux").lower()
    stated = (parsed.logsource.category or "no category").lower()
    category = next((known for known in FIELDS if known == stated), None)
    if category is None or product != "linux":
        raise ValueError(f"it is not for Linux process, file or network events, but for {product}, {stated}")
    tags = [tag.name.replace("_", "-").replace("defense-evasion", "stealth") for tag in parsed.tags]
    level = parsed.level.name.lower() if parsed.level else None
    rule = Rule(
        id=f"{file.set}:{name}",
        file=file.label,
        title=one_line(parsed.title, 160),
        target="behaviour",
        severity=next((one for one in SEVERITIES if level and level.startswith(one)), None),
        tactic=next((tag for tag in tags if tag in TACTICS), "signature"),
        attack=tuple(tag.upper() for tag in tags if re.fullmatch(r"t\d{4}(\.\d{3})?", tag)),
        description=one_line(" ".join((parsed.description or "").split()), 1000),
    )
    alternatives = tuple(_condition(one.parsed, category) for one in parsed.detection.parsed_condition)
    return SigmaRule(rule, category, Condition("or", alternatives))


def read_sigma(file: RuleFile) -> list[SigmaRule]:
    """Raises ValueError, with the reason, unless every rule in the file can be used."""
    stem = re.sub(r"\W", "_", posixpath.splitext(posixpath.basename(file.path))[0])
    try:
        parsed = SigmaCollection.from_yaml(file.text).rules
        if not parsed or not all(isinstance(one, ParsedRule) for one in parsed):
            raise ValueError("it holds no rule, or a correlation")
        names = [stem, *(f"{stem}_{number}" for number in range(2, len(parsed) + 1))]
        return [_convert(file, name, one) for name, one in zip(names, parsed, strict=True)]  # type: ignore[arg-type]
    except Exception as error:  # pySigma and the YAML parser raise whatever they run into.
        raise ValueError(" ".join(str(error).split()) or type(error).__name__) from error
