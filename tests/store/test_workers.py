"""The list of workers that may join."""

import pytest

from blastcell.model.errors import NotFoundError
from tests.web.conftest import TESTER


def test_a_new_invitation_replaces_the_old_password(store):
    store.workers.add(TESTER, "rack-2", "first")
    store.workers.add(TESTER, "rack-2", "second")
    assert store.workers.digests() == {"rack-2": "second"}


def test_only_a_listed_worker_can_be_removed(store):
    store.workers.add(TESTER, "rack-2", "first")
    store.workers.remove(TESTER, "rack-2")
    with pytest.raises(NotFoundError):
        store.workers.remove(TESTER, "rack-2")
