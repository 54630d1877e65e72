"""The API's documentation, rendered from its specification."""

from collections import defaultdict
from typing import Any

from apiflask import APIBlueprint
from flask import Response, current_app, render_template

from .._answers import answer

routes = APIBlueprint("docs", __name__, enable_openapi=False)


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
