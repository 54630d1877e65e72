"""Accounts, everyone's tokens, and the audit log."""

from apiflask import APIBlueprint
from flask import flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blastcell.model.errors import BadInputError
from blastcell.store.access.accounts import ROLES, new_password

from .. import _inputs as inputs
from .._access import account, actor, needs
from .._backend import backend
from .._errors import respond
from .._once import leads_back_to, show_refusal

routes = APIBlueprint("admin", __name__, url_prefix="/admin", enable_openapi=False)


def _back(message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(url_for(".accounts"), 303)


@routes.errorhandler(BadInputError)
def _try_again(error: BadInputError) -> ResponseReturnValue:
    if request.method == "GET" or not account().may("admin"):
        return respond(error)
    if request.endpoint == "admin.add":
        g.has_failed = True
        g.problem_of_new_account = str(error)
        return accounts()
    show_refusal(str(error))
    return redirect(url_for(".accounts"), 303)


@routes.get("")
@needs("admin")
def accounts(secret: str | None = None, secret_is: str = "") -> str:
    store = backend().store
    leads_back_to(url_for(".accounts"))
    listed = {"accounts": store.accounts.all(), "tokens": store.tokens.all(), "roles": ROLES}
    locked_out = backend().logins.locked_out()
    return render_template("admin.html", secret=secret, secret_is=secret_is, locked_out=locked_out, **listed)


@routes.post("/accounts")
@needs("admin")
def add() -> str:
    store = backend().store
    name = request.form["name"].strip()
    role = request.form["role"]
    if request.form.get("kind") == "token":
        store.accounts.add(actor(), name, role, None)
        return accounts(store.tokens.create(actor(), name, role), f"The token of {name}")
    store.accounts.add(actor(), name, role, password := new_password())
    return accounts(password, f"The password of {name}")


@routes.post("/accounts/<name>/role")
@needs("admin")
def set_role(name: str) -> ResponseReturnValue:
    backend().store.accounts.set_role(actor(), name, request.form["role"])
    return _back(f"{name} now has the {request.form['role']} role.")


@routes.post("/accounts/<name>/password")
@needs("admin")
def reset_password(name: str) -> str:
    backend().store.accounts.set_password(actor(), name, password := new_password())
    return accounts(password, f"The new password of {name}")


@routes.post("/accounts/<name>/token")
@needs("admin")
def create_token(name: str) -> str:
    store = backend().store
    return accounts(store.tokens.create(actor(), name, store.accounts.get(name).role), f"The new token of {name}")


@routes.post("/accounts/<name>/totp/remove")
@needs("admin")
def remove_totp(name: str) -> ResponseReturnValue:
    backend().store.totp.remove(actor(), name)
    return _back(f"{name} now logs in with a password alone.")


@routes.post("/accounts/<name>/remove")
@needs("admin")
def remove(name: str) -> ResponseReturnValue:
    backend().store.accounts.remove(actor(), name)
    return _back(f"{name} is removed.")


@routes.post("/tokens/<int:number>/revoke")
@needs("admin")
def revoke_token(number: int) -> ResponseReturnValue:
    backend().store.tokens.revoke(actor(), number)
    return _back("The token is revoked.")


@routes.get("/audit")
@needs("admin")
def audit() -> str:
    query = inputs.load(inputs.AuditQuery, request.args)
    return render_template(
        "audit.html", page=backend().store.audit.page(query["limit"], query.get("after"), query["q"])
    )
