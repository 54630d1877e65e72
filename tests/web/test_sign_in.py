"""LDAP, OpenID Connect and authenticators."""

import re
import time

import httpx
import ldap
import pyotp
import pytest

from tests.serving import Service, csrf_token
from tests.site_servers import BASE, Directory, Provider
from tests.web.conftest import PASSWORD, TESTER, Site, log_in


@pytest.fixture(scope="module")
def directory():
    with Directory() as running:
        running.add_person("analyst1", "pässword", "soc")
        running.add_person("lead1", "other", "soc", "leads")
        running.add_person("guest1", "third")
        yield running


def attempt(site, name, password):
    return log_in(site.app.test_client(), name, password)


@pytest.mark.parametrize("scheme", ["ldap", "ldaps"])
def test_groups_of_the_directory_give_roles(tmp_path, directory, scheme):
    site = Site(tmp_path, directory.settings(scheme))
    assert attempt(site, " ANALYST1 ", "pässword").status_code == 303
    assert attempt(site, "lead1", "other").status_code == 303
    assert "in no group" in attempt(site, "guest1", "third").text
    assert {one.name: one.role for one in site.store.accounts.all()} == {"analyst1": "analyst", "lead1": "admin"}


@pytest.mark.parametrize(
    ("name", "password"),
    [("analyst1", ""), ("analyst1", "wrong"), ("ana*", "pässword"), ("x)(uid=analyst1", "pässword"), ("\0", "\0")],
)
def test_nothing_but_the_name_and_its_password_gets_in(tmp_path, directory, name, password):
    site = Site(tmp_path, directory.settings())
    assert "name or the password is wrong" in attempt(site, name, password).text
    assert site.store.accounts.all() == []


def test_guesses_at_the_directory_are_throttled(tmp_path, directory):
    site = Site(tmp_path, directory.settings())
    assert [attempt(site, "analyst1", "wrong").status_code for _ in range(6)] == [403] * 5 + [429]


@pytest.mark.parametrize("scheme", ["ldap", "ldaps"])
def test_no_password_goes_to_a_server_that_is_not_trusted_and_local_accounts_go_on(tmp_path, directory, scheme):
    site = Site(tmp_path, directory.settings(scheme, trusted=False))
    assert attempt(site, "analyst1", "pässword").status_code == 503
    assert site.browser("admin").get("/admin").status_code == 200


def test_the_directory_cannot_take_a_local_account_or_a_namesakes(tmp_path, directory):
    site = Site(tmp_path, directory.settings())
    site.store.accounts.add(TESTER, "lead1", "viewer", PASSWORD)
    assert attempt(site, "lead1", "other").status_code == 403
    directory.add_person("twice", "first", "soc")
    assert attempt(site, "twice", "first").status_code == 303
    directory.manager.delete_s(f"uid=twice,{BASE}")
    directory.add_person("twice", "second")
    assert "already named twice" in attempt(site, "twice", "second").text


def test_leaving_a_group_ends_logins_and_tokens_and_tokens_need_a_recent_sign_in(tmp_path, directory):
    site = Site(tmp_path, directory.settings())
    directory.add_person("leaver", "secret", "soc", "leads")
    log_in(browser := site.app.test_client(), "leaver", "secret")
    api = site.api("admin", "leaver")
    site.store.db.rows("UPDATE accounts SET vouched_until = 1")
    assert api.get("/api/v1/audit").status_code == 401
    directory.set_member("leads", "leaver", ldap.MOD_DELETE)
    attempt(site, "leaver", "secret")
    assert api.get("/api/v1/audit").status_code == 403
    directory.set_member("soc", "leaver", ldap.MOD_DELETE)
    attempt(site, "leaver", "secret")
    assert api.get("/api/v1/analyses").status_code == 401
    assert browser.get("/inbox").status_code == 302


@pytest.fixture(scope="module")
def provider():
    with Provider() as running:
        yield running


def authorised(provider, browser, subject, name, *groups):
    return provider.sign_in(browser.get("/login/oidc?next=/cases").location, subject, name, groups)


@pytest.mark.full
def test_a_provider_signs_people_in_by_subject(tmp_path, provider):
    site = Site(tmp_path, provider.settings())
    browser = site.app.test_client()
    assert "Log in with single sign-on" in browser.get("/login").text
    assert browser.get(authorised(provider, browser, "s1", "Analyst Ü", "other", "soc")).location == "/cases"
    assert browser.get("/inbox").status_code == 200
    browser.get(authorised(provider, browser, "s1", "renamed", "leads"))
    assert [(one.name, one.role) for one in site.store.accounts.all()] == [("Analyst-Ü", "admin")]
    assert "already named" in browser.get(authorised(provider, browser, "s2", "Analyst Ü", "soc")).text
    assert "in no group" in browser.get(authorised(provider, browser, "s3", "third")).text


@pytest.mark.full
def test_a_code_is_good_only_once_and_only_in_the_browser_that_asked(tmp_path, provider):
    site = Site(tmp_path, provider.settings())
    browser = site.app.test_client()
    back = authorised(provider, browser, "s4", "fourth", "soc")
    assert site.app.test_client().get(back).status_code == 403
    assert browser.get(back).status_code == 303
    assert browser.get(back).status_code == 403
    assert browser.get("/login/oidc/callback?error=access_denied").status_code == 403


@pytest.mark.full
@pytest.mark.parametrize("fault", ["not trusted", "under another name"])
def test_a_provider_that_is_not_as_configured_is_not_used(tmp_path, provider, fault):
    change = (provider.authority, "") if fault == "not trusted" else ("127.0.0.1", "localhost")
    site = Site(tmp_path, provider.settings().replace(*change))
    answer = site.app.test_client().get("/login/oidc")
    assert answer.location is None
    assert 'role="alert"' in answer.text


@pytest.mark.full
@pytest.mark.guest
def test_the_web_role_reaches_the_provider_from_its_jail(appliance, provider):
    appliance.configure(provider.settings() + 'redirect_url = "http://localhost/login/oidc/callback"')
    with Service(appliance, slots=1) as service, httpx.Client(base_url=service.url, trust_env=False) as browser:
        back = provider.sign_in(browser.get("/login/oidc").headers["location"], "s5", "fifth", ["leads"])
        browser.get(back.removeprefix("http://localhost"))
        assert "through oidc" in browser.get("/admin/audit").text


def give_code(browser, code):
    return browser.post("/login", data={"code": code, "csrf_token": csrf_token(browser.get("/login"))})


def with_authenticator(site):
    browser = site.browser()
    browser.post("/account/totp", data={"password": PASSWORD})
    codes = pyotp.TOTP(re.search(r'id="totp-key">(\w+)', browser.get("/account").text)[1])
    assert attempt(site, "analyst-person", PASSWORD).status_code == 303, "in force before the app had it"
    first = codes.now()
    browser.post("/account/totp/confirm", data={"code": first})
    return codes, first


def test_an_authenticator_is_asked_for_and_each_code_works_once(site):
    codes, first = with_authenticator(site)
    later = codes.at(time.time() + 30)
    browser = site.app.test_client()
    assert give_code(browser, later).status_code == 403, "no password was given"
    assert "authenticator" in log_in(browser, "analyst-person").text
    assert browser.get("/inbox").status_code == 302
    assert give_code(browser, first).status_code == 403
    assert give_code(browser, f"{later[:3]} {later[3:]}").status_code == 303
    assert browser.get("/inbox").status_code == 200
    refused = browser.post("/apiv2/api-token-auth/", data={"username": "analyst-person", "password": PASSWORD})
    assert "second factor" in refused.text
    site.browser("admin").post("/admin/accounts/analyst-person/totp/remove")
    assert attempt(site, "analyst-person", PASSWORD).status_code == 303


def test_the_right_password_does_not_buy_more_guesses_at_the_code(site):
    with_authenticator(site)
    browser = site.app.test_client()
    statuses = []
    for _ in range(6):
        log_in(browser, "analyst-person")
        statuses.append(give_code(browser, "no").status_code)
    assert statuses == [403] * 5 + [429]
