"""Logging in and out."""

import re
import time

from apiflask import APIBlueprint
from flask import g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError

from blastcell.model.errors import ApplianceError, NotAllowedError, TryLaterError
from blastcell.store.access.accounts import Account
from blastcell.store.access.audit import Actor
from blastcell.store.access.directory_accounts import admit

from .._access import needs
from .._backend import backend
from .._errors import respond
from .._sign_in.oidc import from_the_provider, to_the_provider
from .._sign_in.password import by_password

routes = APIBlueprint("login", __name__, enable_openapi=False)
_OWN_PAGE = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")
_CODE_SECONDS = 300
_MAX_KEPT_ADDRESS = 1000


def own_page(wanted: str, otherwise: str) -> str:
    """Return an address that a request names if it is on this site, and otherwise the fallback."""
    return wanted if _OWN_PAGE.fullmatch(wanted) else otherwise


def _form(problem: str | None = None, *, asks_for_code: bool = False) -> str:
    provider = backend().settings.access.oidc
    return render_template(
        "login.html", problem=problem, asks_for_code=asks_for_code, title=provider and provider.title
    )


@routes.errorhandler(NotAllowedError)
@routes.errorhandler(TryLaterError)
@routes.errorhandler(ApplianceError)
def _refused(error: Exception) -> ResponseReturnValue:
    page = _form(str(error), asks_for_code="code" in request.form and "pending_login" in session)
    if isinstance(error, TryLaterError):
        return page, 429, {"Retry-After": str(error.seconds)}
    return page, 403 if isinstance(error, NotAllowedError) else 503


@routes.errorhandler(CSRFError)
def _outdated_form(error: CSRFError) -> ResponseReturnValue:
    """Answer a form from before a login or a logout in another tab."""
    if g.account and request.endpoint == "login.log_in" and "csrf_token" in request.form:
        return redirect(own_page(request.args.get("next", ""), url_for("front.page")), 303)
    if g.account:
        return respond(error)
    return _form("That page was out of date. Give your password again."), 400


def _let_in(account: Account, wanted: str) -> ResponseReturnValue:
    session.clear()
    session["login"] = backend().logins.open(account, request.remote_addr or "")
    return redirect(own_page(wanted, url_for("front.page")), 303)


def _by_code(code: str) -> Account:
    shared = backend()
    awaited = session.get("pending_login", {})
    account = shared.store.accounts.find(awaited.get("name", ""))
    if account is None or account.id != awaited["id"] or time.time() > awaited["until"]:
        session.pop("pending_login", None)
        raise NotAllowedError("That took too long. Give your password again.")
    if awaited["password"] != shared.logins.password_mark(account.name):
        session.pop("pending_login")
        raise NotAllowedError("Your password has been changed meanwhile. Give the new one.")
    who = Actor(account.name, request.remote_addr or "")
    with shared.logins.attempt(who, "code"):
        shared.store.totp.check(who, code)
    return account


@routes.get("/login")
@needs(None)
def form() -> str:
    return _form()


@routes.post("/login")
@needs(None)
def log_in() -> ResponseReturnValue:
    wanted = request.args.get("next", "")
    if "code" in request.form:
        return _let_in(_by_code(request.form["code"]), wanted)
    who = Actor(request.form.get("name", "").strip()[:100], request.remote_addr or "")
    password_mark = backend().logins.password_mark(who.name)
    account = by_password(who, request.form.get("password", ""))
    if account.has_totp:
        until = time.time() + _CODE_SECONDS
        session["pending_login"] = {"name": account.name, "id": account.id, "until": until, "password": password_mark}
        return _form(asks_for_code=True)
    return _let_in(account, wanted)


@routes.get("/login/oidc")
@needs(None)
def begin_oidc() -> ResponseReturnValue:
    if (provider := backend().settings.access.oidc) is None:
        return redirect(url_for(".form"))
    session["next"] = request.args.get("next", "")[:_MAX_KEPT_ADDRESS]
    return to_the_provider(provider, url_for(".finish_oidc", _external=True))


@routes.get("/login/oidc/callback")
@needs(None)
def finish_oidc() -> ResponseReturnValue:
    access = backend().settings.access
    if access.oidc is None:
        return redirect(url_for(".form"))
    person = from_the_provider(access.oidc)
    account = admit(backend().store, person, request.remote_addr or "", access.directory_token_days)
    return _let_in(account, session.get("next", ""))


@routes.post("/logout")
def log_out() -> ResponseReturnValue:
    backend().logins.close(session["login"])
    session.clear()
    return redirect(url_for(".form"), 303)
