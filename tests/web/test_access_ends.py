"""Access ends when it should, and does not end when it should not."""

import http.server
import json
import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from blastcell.network.internet.authority import Certificates, new_authority
from tests.serving import csrf_token
from tests.web.conftest import PASSWORD, TESTER, Site, log_in, submit
from tests.web.test_sign_in import give_code, with_authenticator


def test_a_new_password_ends_a_login_that_waits_for_its_code_and_lifts_its_lockout(site):
    codes, _ = with_authenticator(site)
    browser = site.app.test_client()
    log_in(browser, "analyst-person")
    assert [give_code(browser, "000000").status_code for _ in range(6)][-1] == 429
    assert "locked out" in site.browser("admin").get("/admin").text
    site.store.accounts.set_password(TESTER, "analyst-person", "another long password")
    assert "locked out" not in site.browser("admin").get("/admin").text
    assert "has been changed" in give_code(browser, codes.at(time.time() + 30)).text
    log_in(browser, "analyst-person", "another long password")
    assert give_code(browser, codes.at(time.time() + 30)).status_code == 303


def test_a_namesake_does_not_see_the_old_uploads_as_its_own(site):
    submit(site.browser(), path="/analyses", name="earlier.sh")
    assert "earlier.sh" in site.browser().get("/").text
    site.store.accounts.remove(TESTER, "analyst-person")
    assert "earlier.sh" not in site.browser().get("/").text


def test_a_second_login_tab_leads_in_or_keeps_the_name(site):
    site.store.accounts.add(TESTER, "someone", "analyst", PASSWORD)
    browser = site.app.test_client()
    second_tab = {"name": "someone", "password": PASSWORD, "csrf_token": csrf_token(browser.get("/login"))}
    log_in(browser, "someone")
    assert browser.post("/login?next=/inbox", data=second_tab).location == "/inbox"
    assert 'value="someone"' in site.app.test_client().post("/login", data=second_tab).text


class _Answers(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        content = json.dumps(self.server.answer(self.path)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class DocumentedProvider(http.server.ThreadingHTTPServer):
    """Gives tokens in the shapes that Entra ID and Keycloak document. Its further endpoints are on another name."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answers)
        self.authority = new_authority()
        self.socket = Certificates(self.authority).context_for("127.0.0.1").wrap_socket(self.socket, server_side=True)
        self.issuer = f"https://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, auto_kid=True)
        self.of_id_token = {}
        self.of_access_token = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def _token(self, claims):
        usual = {"iss": self.issuer, "sub": "7", "aud": "a", "iat": int(time.time()), "exp": int(time.time()) + 600}
        return jwt.encode({"alg": "RS256", "kid": self.key.kid}, usual | claims, self.key)

    def answer(self, path):
        endpoints = {"authorization_endpoint": "/in", "token_endpoint": "/token", "jwks_uri": "/keys"}
        discovery = {name: self.issuer + place for name, place in endpoints.items()}
        discovery |= {"issuer": self.issuer, "userinfo_endpoint": f"https://localhost:{self.server_port}/oidc/userinfo"}
        tokens = {"id_token": self._token(self.of_id_token), "access_token": self._token(self.of_access_token)}
        return {
            "/keys": KeySet([self.key]).as_dict(),
            "/token": tokens | {"token_type": "Bearer"},
            "/v1.0/me/getMemberObjects": {"value": ["soc"]},
        }.get(path, discovery)

    def site(self, folder, more=""):
        own = f'issuer = "{self.issuer}"\nauthority = """{self.authority.certificate}"""\n{more}'
        return Site(folder, f'[access.oidc]\nclient_id = "a"\nclient_secret = "b"\nroles.analyst = ["soc"]\n{own}')

    def sign_in(self, site, **claims):
        browser = site.app.test_client()
        asked = parse_qs(urlsplit(browser.get("/login/oidc").location).query)
        self.of_id_token = {"nonce": asked["nonce"][0], "preferred_username": "someone", **claims}
        return browser.get("/login/oidc/callback", query_string={"code": "c", "state": asked["state"][0]})


@pytest.fixture
def provider():
    with DocumentedProvider() as running:
        yield running
        running.shutdown()


def test_with_entra_no_groups_claim_means_no_group_and_ends_the_tokens(provider, tmp_path):
    site = provider.site(tmp_path)
    assert provider.sign_in(site, groups=["soc"]).status_code == 303
    api = site.api(name="someone")
    assert provider.sign_in(site).status_code == 403
    assert api.get("/api/v1/analyses").status_code == 401


def test_with_entra_the_groups_of_someone_in_very_many_come_from_graph(provider, tmp_path):
    overage = {"_claim_names": {"groups": "src1"}}
    assert "access.oidc.other_hosts" in provider.sign_in(provider.site(tmp_path), **overage).text
    assert provider.sign_in(provider.site(tmp_path, 'other_hosts = ["localhost"]'), **overage).status_code == 303


def test_keycloaks_roles_are_read_from_the_access_token(provider, tmp_path):
    provider.of_access_token = {"realm_access": {"roles": ["offline_access", "soc"]}}
    assert provider.sign_in(provider.site(tmp_path, 'groups_claim = "realm_access.roles"')).status_code == 303
