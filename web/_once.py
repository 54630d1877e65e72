"""Making sure that a form which is sent twice, by a double click or a reload, is carried out once.

Each form has a random field, `once`. A repeat is redirected to where the first request led.
"""

import contextlib
import hashlib
import secrets
import time

from flask import Flask, Response, flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from blastcell.model.errors import ApplianceError, DiskFullError
from blastcell.store.forms import SentForms

from ._access import is_api
from ._backend import backend

_WAIT_SECONDS = 60
_LOOK_SECONDS = 0.05


def _digest() -> str:
    """Return a digest of all that was sent. The same form with other content counts as another request."""
    digest = hashlib.sha256(repr((g.account.id, request.full_path, [*request.form.items(multi=True)])).encode())
    for _, file in request.files.items(multi=True):
        digest.update(repr(file.filename).encode())
        while chunk := file.stream.read(1 << 20):
            digest.update(chunk)
        file.stream.seek(0)
    return digest.hexdigest()


def _wait_for_the_first(forms: SentForms, digest: str) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    if backend().waiting_room.acquire(blocking=False):
        try:
            while forms.is_under_way(digest) and time.monotonic() < deadline:
                time.sleep(_LOOK_SECONDS)
        finally:
            backend().waiting_room.release()


def _catch_repeat() -> ResponseReturnValue | None:
    is_a_form = request.method == "POST" and not is_api() and g.get("account") and request.endpoint
    if not (is_a_form and request.form.get("once")):
        return None
    forms = SentForms(backend().store.db)
    digest = _digest()
    with contextlib.suppress(DiskFullError):  # Deleting must still work.
        _wait_for_the_first(forms, digest)
        if forms.claim(digest):
            g.form = digest
            return None
        _wait_for_the_first(forms, digest)
        flash("That form had already been sent, so nothing was done a second time.")
        return redirect(forms.led_to(digest) or url_for("front.page"), 303)
    return None


def leads_back_to(address: str) -> None:
    """Say where a repeat should go, for a route that answers with a page and not with a redirect."""
    g.leads_back_to = address


def _note_outcome(response: Response) -> Response:
    if digest := g.get("form"):
        forms = SentForms(backend().store.db)
        led_to = response.location or g.get("leads_back_to")
        with contextlib.suppress(ApplianceError):
            if led_to and not g.get("has_failed"):
                forms.finish(digest, led_to)
            else:  # It failed, or it only showed something.
                forms.release(digest)
    return response


def show_refusal(problem: str) -> None:
    """Show why a form was refused. It may then be sent again."""
    g.has_failed = True
    flash(problem, "problem")


def install(app: Flask) -> None:
    app.before_request(_catch_repeat)
    app.after_request(_note_outcome)
    app.jinja_env.globals.update(once=secrets.token_urlsafe)
