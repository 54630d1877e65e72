"""Splitting a text into the sentences that the model reads."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.intent.sentences import sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello Pat,\nplease call. Thanks a lot!", ["Hello Pat,", "please call.", "Thanks a lot!"]),
        ("> Our bank details\n> have changed.", ["Our bank details have changed."]),
        ("First heading\nSecond heading", ["First heading", "Second heading"]),
        ("Sign in at https://a.example/x?y today", ["Sign in at today"]),
        ("Our b\u200bank\u00a0has \uff43hanged", ["Our bank has changed"]),
        ("账户已变更。请汇入新账户。", ["账户已变更。", "请汇入新账户。"]),
        ("12 345.00 | 7", []),
    ],
)
def test_a_text_is_split_as_a_reader_would(text, expected):
    assert list(sentences(text)) == expected


@given(before=st.integers(0, 300), after=st.integers(0, 300))
def test_a_request_among_endless_words_lies_whole_in_one_piece(before, after):
    request = "send me your password by return of mail"
    pieces = list(sentences(f"{'word ' * before}{request}{' word' * after}"))
    assert any(request in piece for piece in pieces)


@given(st.text())
def test_any_text_gives_short_pieces_of_one_line(text):
    assert all(0 < len(piece) <= 240 and "\n" not in piece for piece in sentences(text))
