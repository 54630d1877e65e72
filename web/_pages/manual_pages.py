"""The manual, and a search of it."""

from apiflask import APIBlueprint
from flask import Response, render_template, request, send_from_directory

from blastcell.model.errors import NotFoundError

from .. import _manual as manual

routes = APIBlueprint("manual", __name__, url_prefix=manual.ROOT, enable_openapi=False)
_FILES = {"png": "image/png", "py": "text/plain"}


@routes.get("/", strict_slashes=False)
def contents() -> str:
    words = request.args.get("q", "").casefold().split()
    found = [
        (page, section)
        for page in manual.pages().values()
        for section in page.sections
        if words and all(word in section.text.casefold() for word in words)
    ]
    return render_template("manual.html", pages=manual.pages().values(), found=found)


@routes.get("/<path:name>")
def page(name: str) -> Response | str:
    if media_type := _FILES.get(name.rpartition(".")[2]):
        return send_from_directory(manual.folder(), name, mimetype=media_type)
    if (shown := manual.pages().get(name.removesuffix(".md"))) is None:
        raise NotFoundError("The manual has no such page.")
    return render_template("manual.html", pages=manual.pages().values(), page=shown)
