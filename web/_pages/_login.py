"""Logging in and out."""

import re

from apiflask import APIBlueprint
from flask import redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from blastcell.model._errors import NotAllowedError, TryLaterError
from blastcell.store._audit import Actor

from .._access import needs
from .._backend import backend

routes = APIBlueprint("login", __name__, enable_openapi=False)
_OWN_PAGE = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")


@routes.get("/login")
@needs(None)
def form() -> str:
    return render_template("login.html")


@routes.post("/login")
@needs(None)
def log_in() -> ResponseReturnValue:
    logins = backend().logins
    who = Actor(request.form.get("name", "").strip()[:100], request.remote_addr or "")
    try:
        account = logins.check_password(who, request.form.get("password", ""))
    except NotAllowedError as error:
        return render_template("login.html", problem=str(error)), 403
    except TryLaterError as error:
        return render_template("login.html", problem=str(error)), 429, {"Retry-After": str(error.seconds)}
    session.clear()
    session["login"] = logins.open(account, who.address)
    wanted = request.args.get("next", "")
    return redirect(wanted if _OWN_PAGE.fullmatch(wanted) else url_for("submit.home"), 303)


@routes.post("/logout")
def log_out() -> ResponseReturnValue:
    backend().logins.close(session["login"])
    session.clear()
    return redirect(url_for(".form"), 303)
