"""Listing capa rules and MACO extractors. An extractor is code: here it is only read, and never run."""

import ast
import importlib
import re
import textwrap
from collections.abc import Iterator

import yaml

from blastcell.model.display import one_line
from blastcell.model.rules import BUILT_IN, CAPABILITY, EXTRACTOR, Rule, RuleFile

_EVERYTHING = "rule any_content { condition: true }"


def _id(file: RuleFile, name: str) -> str:
    plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:120]
    return plain if file.set == BUILT_IN else f"{file.set}:{plain}"


def capa_rule(file: RuleFile) -> Rule:
    """Describe a capa rule. Raise ValueError if capa rejects it. Shipped rules are checked by the tests instead."""
    try:
        if file.set != BUILT_IN:
            importlib.import_module("capa.rules").Rule.from_yaml(file.text)
        meta = yaml.load(file.text, yaml.CSafeLoader)["rule"]["meta"]
        name = str(meta["name"])
    except Exception as error:  # capa and the YAML parser raise whatever they run into.
        raise ValueError(" ".join(str(error).split()) or type(error).__name__) from error
    about = one_line(str(meta.get("description", "")), 1000)
    return Rule(_id(file, name), file.label, one_line(name, 160), "content", "info", CAPABILITY, (), about)


def _constants(body: list[ast.stmt]) -> dict[str, ast.expr]:
    found = {}
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            found[ast.unparse(target)] = statement.value
    return found


def extractors(file: RuleFile) -> Iterator[tuple[Rule, str]]:
    """Yield each extractor in a file with the YARA rule that selects its samples. A file with none is a helper."""
    try:
        module = ast.parse(file.text)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno}: {error.msg}") from error
    except (RecursionError, MemoryError) as error:
        raise ValueError("it is nested too deeply") from error
    for node in module.body:
        if not (isinstance(node, ast.ClassDef) and node.bases and "maco" in file.text):
            continue
        constants = _constants(node.body)
        if "family" not in constants:
            continue
        gate = constants.get("yara_rule")
        gate = _constants(module.body).get(gate.id) if isinstance(gate, ast.Name) else gate
        written = gate.value if isinstance(gate, ast.Constant) and isinstance(gate.value, str) else _EVERYTHING
        title = one_line(f"Extracts the configuration of {ast.unparse(constants['family']).strip(chr(39))}", 160)
        about = one_line(ast.get_docstring(node) or "", 1000)
        rule = Rule(_id(file, node.name), f"{file.label}#{node.name}", title, "content", "info", EXTRACTOR, (), about)
        yield rule, textwrap.dedent(written)
