"""The receipts by which a feed submits each item once."""

import sqlite3

import pytest

from blastcell.store.receipts import Receipt


def test_each_feed_has_its_own_receipts(store):
    store.receipts.add(Receipt("inbox", "1"))
    store.receipts.add(Receipt("folder", "1"))
    store.receipts.drop(Receipt("inbox", "1"))
    assert store.receipts.keys("inbox") == set()
    assert store.receipts.keys("folder") == {"1"}


def test_a_second_receipt_rolls_its_transaction_back(store):
    store.receipts.add(Receipt("inbox", "1"))
    with pytest.raises(sqlite3.IntegrityError), store.db.transaction():
        store.receipts.add(Receipt("inbox", "2"))
        store.receipts.add(Receipt("inbox", "1"))
    assert store.receipts.keys("inbox") == {"1"}
