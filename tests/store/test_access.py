"""Accounts, their authenticators, and the audit log."""

import pytest

from blastcell.model.errors import NotAllowedError
from blastcell.store.access.audit import Actor
from tests.web.conftest import PASSWORD, TESTER

ANALYST = Actor("analyst", "192.0.2.1")


@pytest.fixture(autouse=True)
def _account(store):
    store.accounts.add(TESTER, ANALYST.name, "analyst", PASSWORD)


def test_a_later_account_of_the_same_name_inherits_no_token(store):
    token = store.tokens.create(TESTER, ANALYST.name, "analyst")
    store.accounts.remove(TESTER, ANALYST.name)
    store.accounts.add(TESTER, ANALYST.name, "analyst", PASSWORD)
    assert store.tokens.account(token) is None


def test_an_authenticator_counts_once_confirmed_and_a_code_works_once(store):
    store.totp.begin(ANALYST.name)
    assert not store.accounts.get(ANALYST.name).has_totp
    code = store.totp.pending(ANALYST.name).now()
    store.totp.confirm(ANALYST, code)
    assert store.accounts.get(ANALYST.name).has_totp
    with pytest.raises(NotAllowedError):
        store.totp.check(ANALYST, code)


def test_an_action_that_repeats_is_audited_once(store):
    for _ in range(3):
        store.audit.add_unless_recent(ANALYST, "viewed", "analysis 1")
    assert len(store.audit.page(10, containing="VIEWED").items) == 1


def test_an_action_that_is_rolled_back_is_not_audited(store):
    with pytest.raises(ZeroDivisionError), store.db.transaction():
        store.audit.add(ANALYST, "deleted", "analysis 1")
        raise ZeroDivisionError
    assert not store.audit.page(10, containing="deleted").items
