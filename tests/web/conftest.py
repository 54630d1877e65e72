"""The web role by itself, on a real store. Nothing takes work from its queue, so what is submitted stays there."""

import io

import pytest
from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser

from blastcell.config.settings import Home
from blastcell.store.access.audit import Actor
from blastcell.web.app import create_app
from tests.serving import csrf_token

PASSWORD = "a long enough password"
TESTER = Actor("tester", "test")


class Site:
    def __init__(self, folder, settings=""):
        home = Home(folder, folder)
        for path in (home.store, home.rules, home.sockets):
            path.mkdir(exist_ok=True)
        (folder / "settings.toml").write_text(settings)
        self.app = create_app(home, replace(home.load_settings(), access=home.load_access_settings()))
        self.backend = self.app.extensions["blastcell"]
        self.store = self.backend.store

    def api(self, role="analyst", name=None):
        name = name or role
        if not self.store.accounts.find(name):
            self.store.accounts.add(TESTER, name, role, None)
        client = self.app.test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {self.store.tokens.create(TESTER, name, role)}"
        return client

    def browser(self, role="analyst"):
        name = f"{role}-person"
        if not self.store.accounts.find(name):
            self.store.accounts.add(TESTER, name, role, PASSWORD)
        client = self.app.test_client()
        assert log_in(client, name).status_code == 303
        client.environ_base["HTTP_X_CSRFTOKEN"] = csrf_token(client.get("/account"))
        return client


def log_in(client, name, password=PASSWORD, query=""):
    form = {"name": name, "password": password, "csrf_token": csrf_token(client.get("/login"))}
    return client.post(f"/login{query}", data=form)


def submit(client, *contents, path="/api/v1/analyses", name="a.sh", headers=None, **fields):
    files = [(io.BytesIO(content), name) for content in contents or [b"echo"]]
    return client.post(path, data={"file": files, **fields}, headers=headers)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def form_fields(page, action):
    """The hidden fields of the first form that goes there."""
    form = LexborHTMLParser(page.text).css_first(f'form[method=post][action="{action}"]')
    return {field.attributes["name"]: field.attributes.get("value") for field in form.css("input[type=hidden]")}
