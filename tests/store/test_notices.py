"""The queue of notices for webhooks and syslog."""

import pytest

from blastcell.store.notices import Notices
from tests.history import add_reported


@pytest.fixture
def notices(store):
    analysis = add_reported(store)
    notices = Notices(store.db)
    notices.set_receivers(["siem", "chat"])
    notices.add_for_review(analysis.id, None)
    return notices


def test_each_receiver_has_its_own_notice(notices):
    notices.drop(notices.next_due("siem"))
    assert notices.next_due("siem") is None
    assert notices.next_due("chat").receiver == "chat"


def test_a_notice_that_is_put_off_waits_and_is_not_lost(notices):
    notices.put_off(notices.next_due("siem"), 600)
    assert notices.next_due("siem") is None
    assert notices.waiting() == 2


def test_a_receiver_that_is_removed_loses_its_notices(notices):
    notices.set_receivers(["chat"])
    assert notices.waiting() == 1
