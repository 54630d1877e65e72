"""Reading the rules and the API's documentation."""

import re
from collections import defaultdict
from typing import Any

from apiflask import APIBlueprint
from flask import Response, current_app, render_template, request

from blastcell.config._attack import TACTICS, technique_name
from blastcell.model._errors import NotFoundError
from blastcell.model._report import SEVERITIES
from blastcell.model._rules import Rule

from .. import _appliance as appliance
from .._answers import answer
from .._backend import backend
from ._report import part

routes = APIBlueprint("reference", __name__, enable_openapi=False)
_RULE_START = r"^[ \t]*(?:(?:private|global)\s+)*rule\s+"


def _place(rule: Rule) -> tuple[int, int]:
    tactic = TACTICS.index(rule.tactic) if rule.tactic in TACTICS else len(TACTICS)
    return tactic, -SEVERITIES.index(rule.severity or "info")


@routes.get("/rules")
def rules() -> str:
    listed, words = appliance.rules(), request.args.get("q", "").casefold().replace("-", " ").split()

    def wanted(rule: Rule) -> bool:
        names = (rule.id, rule.title, rule.tactic, rule.severity or "", *rule.attack, *map(technique_name, rule.attack))
        return all(word in " ".join(names).casefold() for word in words)

    return render_template("rules.html", rules=listed, rows=part(sorted(filter(wanted, listed.items), key=_place)))


@routes.get("/rules/<path:name>")
def rule(name: str) -> str:
    found = next((rule for rule in appliance.rules().items if rule.id == name), None)
    if found is None:
        raise NotFoundError("No rule in force has that name. It may have been removed since the report was made.")
    text = next((file.text for file in backend().rule_files.current()[0] if file.label == found.file), "")
    own = rf"{_RULE_START}{re.escape(name.rpartition(':')[2])}\b.*?(?={_RULE_START}|\Z)"
    source = re.search(own, text, re.MULTILINE | re.DOTALL)
    return render_template("rule.html", rule=found, source=(source[0] if source else text).strip())


@routes.get("/docs")
def api() -> str:
    specification: dict[str, Any] = current_app.spec  # type: ignore[attr-defined]
    by_tag = defaultdict(list)
    for path, methods in specification["paths"].items():
        for method, operation in methods.items():
            by_tag[operation["tags"][0]].append((method, path, operation))
    return render_template("docs.html", specification=specification, by_tag=by_tag)


@routes.get("/docs/openapi.json")
def specification_file() -> Response:
    return answer(current_app.spec)  # type: ignore[attr-defined]
