"""One's own password and tokens."""

from apiflask import APIBlueprint
from flask import flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from blastcell.model._errors import BadInputError
from blastcell.store._accounts import MIN_PASSWORD, ROLES

from .._access import account, actor
from .._backend import backend

routes = APIBlueprint("account", __name__, enable_openapi=False)


@routes.errorhandler(BadInputError)
def _try_again(error: BadInputError) -> ResponseReturnValue:
    flash(str(error), "problem")
    return redirect(url_for(".page"), 303)


@routes.get("/account")
def page(secret: str | None = None) -> str:
    tokens = backend().store.tokens.all(account().name)
    roles = [role for role in ROLES if account().may(role)]
    return render_template("account.html", tokens=tokens, roles=roles, secret=secret, min_password=MIN_PASSWORD)


@routes.post("/account/password")
def change_password() -> ResponseReturnValue:
    shared = backend()
    shared.logins.check_password(actor(), request.form["current"])
    if request.form["new"] != request.form["again"]:
        raise BadInputError("The two new passwords differ.")
    shared.store.accounts.set_password(actor(), account().name, request.form["new"])
    session["login"] = shared.logins.open(account(), actor().address)
    flash("Your password is changed, and your other browsers are logged out.")
    return redirect(url_for(".page"), 303)


@routes.post("/account/tokens")
def create_token() -> str:
    """No redirect: the token would have to travel in a cookie."""
    return page(backend().store.tokens.create(actor(), account().name, request.form["role"], request.form["label"]))


@routes.post("/account/tokens/<int:number>/revoke")
def revoke_token(number: int) -> ResponseReturnValue:
    backend().store.tokens.revoke(actor(), number, account().name)
    flash("The token is revoked.")
    return redirect(url_for(".page"), 303)
