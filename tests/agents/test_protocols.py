"""The parsers between a guest or an SDK and the web role. No guest is needed."""

import contextlib
import json

from hypothesis import given
from hypothesis import strategies as st

from blastcell.model.errors import BadInputError
from blastcell.model.guest.cells import MARK, Shown
from blastcell.web._e2b._connect import pack, unpack
from blastcell.web._sessions.cells import Errors
from blastcell.web._sessions.hosts import route_by_host

TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\x1e"), max_size=8)


def sorted_in_pieces(data, size):
    errors = Errors()
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    said = [one for piece in pieces for one in errors.feed(piece, is_the_last=False)]
    said += errors.feed(b"", is_the_last=True)
    counts = [one.count for one in said if isinstance(one, Shown)]
    return "".join(one.text for one in said if not isinstance(one, Shown)), counts


@given(st.lists(TEXTS | st.integers(0, 99), max_size=8), st.integers(1, 12))
def test_a_cells_errors_are_sorted_the_same_wherever_they_are_cut(parts, size):
    data = b"".join(one.encode() if isinstance(one, str) else MARK + b'{"count": %d}\n' % one for one in parts)
    text, counts = sorted_in_pieces(data, size)
    assert text == "".join(one for one in parts if isinstance(one, str))
    assert counts == [one for one in parts if isinstance(one, int)]


@given(TEXTS, st.integers(1, 12))
def test_a_mark_that_begins_nothing_stays_text(rest, size):
    data = MARK + b"!" + rest.encode()
    assert sorted_in_pieces(data, size) == (data.decode(), [])


@given(st.lists(TEXTS, max_size=5), st.binary(max_size=12))
def test_a_connect_stream_is_read_whole_or_refused(messages, rest):
    data = b"".join(map(pack, messages))
    assert [json.loads(one) for one in unpack(data)] == messages
    with contextlib.suppress(BadInputError):
        assert sum(5 + len(one) for one in unpack(data + rest)) == len(data + rest)


def test_each_name_under_the_domain_reaches_only_its_own_routes():
    def routed(host):
        environ = {"HTTP_HOST": host, "PATH_INFO": "/admin"}
        route_by_host(environ, "box.example:443")
        return environ["PATH_INFO"]

    assert routed("api.box.example") == "/e2b/admin"
    assert routed("49983-7.box.example:8090") == "/e2b/sandbox/admin"
    assert routed("8000-7.BOX.example.") == "/preview"
    assert routed("8000-7.other.example") == "/admin"
