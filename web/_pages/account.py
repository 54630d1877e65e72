"""The page for a user's own password, authenticator and tokens."""

from typing import Any, cast

import pyotp
import zxingcpp
from apiflask import APIBlueprint
from flask import flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from blastcell.model.errors import BadInputError
from blastcell.store.access.accounts import MIN_PASSWORD, ROLES

from .._access import account, actor
from .._backend import backend
from .._once import leads_back_to, show_refusal

routes = APIBlueprint("account", __name__, enable_openapi=False)


@routes.errorhandler(BadInputError)
def _try_again(error: BadInputError) -> ResponseReturnValue:
    show_refusal(str(error))
    return redirect(url_for(".page"), 303)


def _qr_rows(codes: pyotp.TOTP) -> list[list[int]]:
    """List the dark columns in each row of the authenticator's QR code."""
    picture: Any = zxingcpp.create_barcode(codes.provisioning_uri(), zxingcpp.QRCode).to_image(scale=1)
    rows = cast(list[list[int]], memoryview(picture).tolist())
    return [[column for column, shade in enumerate(row) if not shade] for row in rows]


@routes.get("/account")
def page(secret: str | None = None) -> str:
    tokens = backend().store.tokens.all(account().name)
    roles = [role for role in ROLES if account().may(role)]
    pending = backend().store.totp.pending(account().name)
    listed = {"tokens": tokens, "roles": roles, "pending": pending, "qr": _qr_rows(pending) if pending else ()}
    return render_template("account.html", secret=secret, min_password=MIN_PASSWORD, **listed)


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
    """Create a token and show it. There is no redirect, because the token would have to travel in a cookie."""
    leads_back_to(url_for(".page"))
    return page(backend().store.tokens.create(actor(), account().name, request.form["role"], request.form["label"]))


@routes.post("/account/tokens/<int:number>/revoke")
def revoke_token(number: int) -> ResponseReturnValue:
    backend().store.tokens.revoke(actor(), number, account().name)
    flash("The token is revoked.")
    return redirect(url_for(".page"), 303)


@routes.post("/account/totp")
def begin_totp() -> ResponseReturnValue:
    backend().logins.check_password(actor(), request.form["password"])
    backend().store.totp.begin(account().name)
    return redirect(url_for(".page", _anchor="authenticator"), 303)


@routes.post("/account/totp/confirm")
def confirm_totp() -> ResponseReturnValue:
    with backend().logins.attempt(actor(), "code"):
        backend().store.totp.confirm(actor(), request.form["code"])
    flash("Logging in now takes a code from your authenticator.")
    return redirect(url_for(".page"), 303)


@routes.post("/account/totp/remove")
def remove_totp() -> ResponseReturnValue:
    backend().logins.check_password(actor(), request.form["password"])
    backend().store.totp.remove(actor(), account().name)
    flash("Your password is enough again.")
    return redirect(url_for(".page"), 303)
