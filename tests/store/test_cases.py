"""Cases, which group analyses."""

import pytest

from blastcell.model.errors import NotFoundError
from tests.history import add_reported
from tests.web.conftest import TESTER


def test_an_analysis_is_in_a_case_once_and_outlives_it(store):
    analysis = add_reported(store)
    case = store.cases.create(TESTER, 1, "Invoice wave", [analysis])
    store.cases.add(TESTER, case, [analysis])
    assert store.cases.holding(analysis) == [case]
    store.cases.delete(TESTER, case)
    assert store.cases.holding(store.analyses.get(analysis.id)) == []
    with pytest.raises(NotFoundError):
        store.cases.get(case.id)


def test_a_name_finds_the_newest_case_whatever_its_capitals(store):
    store.cases.create(TESTER, 1, "Invoice wave", [])
    newest = store.cases.create(TESTER, 1, "Invoice wave", [])
    assert store.cases.named("INVOICE wave") == newest
