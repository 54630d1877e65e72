"""Finding what a program can do, with capa's rules."""

from collections.abc import Sequence
from pathlib import Path

import capa.loader
from capa.capabilities.common import find_capabilities, find_file_capabilities
from capa.features.common import FORMAT_DOTNET, OS_AUTO
from capa.helpers import get_auto_format
from capa.rules import Rule, RuleSet, Scope

from blastcell.model.display import one_line
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.model.rules import RuleFile

_MAX_LISTED = 1000


def _usable(files: Sequence[RuleFile]) -> list[Rule]:
    """Drop duplicate rules and those that need a missing rule, since capa would refuse the whole set for either."""
    rules = {rule.name: rule for rule in (Rule.from_yaml(file.text) for file in files)}
    while True:
        namespaces = capa.rules.index_rules_by_namespace(list(rules.values()))
        unmet = [name for name, rule in rules.items() if not rule.get_dependencies(namespaces) <= rules.keys()]
        if not unmet:
            return list(rules.values())
        for name in unmet:
            del rules[name]


def _needs_the_code(rules: RuleSet) -> bool:
    return any(rules.rules_by_scope[scope] for scope in (Scope.FUNCTION, Scope.BASIC_BLOCK, Scope.INSTRUCTION))


def capabilities(program: Path, files: Sequence[RuleFile], most_bytes: int) -> tuple[list[str], list[Gap]]:
    """Return the names of the rules that match. Disassembly is slow, so only programs up to `most_bytes` get it."""
    rules = RuleSet(_usable(files))
    form = get_auto_format(program)
    found_gaps = []
    if _needs_the_code(rules) and program.stat().st_size <= most_bytes:
        backend = capa.loader.BACKEND_DOTNET if form == FORMAT_DOTNET else capa.loader.BACKEND_VIV
        extractor = capa.loader.get_extractor(program, form, OS_AUTO, backend, [], disable_progress=True)
        matched = set(find_capabilities(rules, extractor, disable_progress=True).matches)
    else:
        extractors = capa.loader.get_file_extractors(program, form)
        matched = {name for one in extractors for name in find_file_capabilities(rules, one, {}).matches}
        if _needs_the_code(rules):
            found_gaps.append(gaps.NOT_RECOGNISED.gap("It is too large to disassemble (limits.disassembly_kib)."))
    shown = (rules[name] for name in matched if name in rules)
    names = sorted(one_line(rule.name, 160) for rule in shown if not (rule.is_subscope_rule() or rule.meta.get("lib")))
    return names[:_MAX_LISTED], found_gaps
